import { isIP } from 'node:net';
import type { DecisionEvent, Outcome } from '../core/event.ts';
import type { Finding } from '../core/finding.ts';
import { ORIGINS, type Origin, perOrigin } from '../core/vocabulary.ts';
import { builtInCatalog, type CatalogEntry } from '../policy/catalog.ts';
import type { KnownBehaviour, KnownBehaviours } from './known-behaviours.ts';
import type { ModelHosts } from './model-hosts.ts';

/** An agent can invent subjects without end. Subjects beyond this number share one finding. */
const MAX_SUBJECTS_PER_ORIGIN = 16;
export const OTHERS = 'others';

/** What all detectors know about the run. Each takes it as its constructor's only argument. */
export interface RunContext {
  readonly behaviours: KnownBehaviours;
  readonly models: ModelHosts;
  /** How often the command has been started. */
  starts: number;
}

export interface Detector {
  /**
   * Returns true to claim the event, which later detectors then do not see. `behaviour` is what the runtime's profile
   * says that it does toward the event's host.
   */
  see(event: DecisionEvent, behaviour: KnownBehaviour | undefined): boolean;
  closed?(event: DecisionEvent, outcome: Outcome): void;
  findings(): Finding[];
}

/** A detector's state, with one entry for each origin and subject. */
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

  /** Leaves out the subjects of which `describe` makes no finding. */
  findings(describe: (state: State, subject: string) => Finding[] | Finding | undefined): Finding[] {
    return ORIGINS.flatMap((origin) =>
      [...this.#states[origin]].flatMap(([subject, state]) => describe(state, subject) ?? []),
    );
  }
}

/** Who runs a host, by the built-in catalogue. */
export function operatorOf(host: string, category: CatalogEntry['category'], port?: number): string | undefined {
  const entry = builtInCatalog().find({ kind: isIP(host) ? 'address' : 'name', text: host }, port);
  return entry?.category === category ? entry.operator : undefined;
}
