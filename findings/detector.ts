import { isIP } from 'node:net';
import type { DecisionEvent } from '../core/event.ts';
import type { Finding } from '../core/finding.ts';
import { ORIGINS, type Origin, perOrigin } from '../core/vocabulary.ts';
import { builtInCatalog, type CatalogEntry } from '../policy/catalog.ts';
import type { KnownBehaviour } from './known-behaviours.ts';

/** An agent can invent subjects without end. Those past this share one finding. */
const MAX_SUBJECTS_PER_ORIGIN = 16;
export const OTHERS = 'others';

export interface Detector {
  /** True where the event is now accounted for. `behaviour` is what the runtime is known to do toward its host. */
  see(event: DecisionEvent, behaviour: KnownBehaviour | undefined): boolean;
  findings(): Finding[];
}

/** A detector's findings in the making: one for each origin and subject. */
export class Subjects<State> {
  readonly #states = perOrigin(() => new Map<string, State>());

  of(origin: Origin, subject: string, create: () => State): State {
    const states = this.#states[origin];
    const key = states.size < MAX_SUBJECTS_PER_ORIGIN || states.has(subject) ? subject : OTHERS;
    const state = states.get(key) ?? create();
    states.set(key, state);
    return state;
  }

  find(origin: Origin, subject: string): State | undefined {
    return this.#states[origin].get(subject);
  }

  map<Result>(describe: (state: State, subject: string) => Result): Result[] {
    return ORIGINS.flatMap((origin) => [...this.#states[origin]].map(([subject, state]) => describe(state, subject)));
  }
}

/** Who runs a host, by the built-in catalogue. */
export function operatorOf(host: string, category: CatalogEntry['category']): string | undefined {
  const entry = builtInCatalog().find({ kind: isIP(host) ? 'address' : 'name', text: host });
  return entry?.category === category ? entry.operator : undefined;
}
