import type { DecisionEvent } from '../core/event.ts';
import type { RequestContext } from './attempt.ts';

/** A client answers a challenge by itself, within a round trip or two. */
const RETRY_WITHIN_MS = 2000;
/** Past this a refusal is recorded at once, so strangers cannot fill the memory. */
const MAX_HELD = 1024;

function keyOf({ caller, process, attempt }: RequestContext): string {
  return [caller.source, process?.pid, attempt.channel, attempt.host?.text, attempt.port].join(' ');
}

/**
 * git, Java and browsers send their token only after a 407. That first try is part of logging in, so it is recorded as
 * a refusal only if the same client does not come back with a good token.
 */
export class Challenges {
  readonly #record: (event: DecisionEvent) => void;
  /** Oldest first. */
  readonly #held = new Map<DecisionEvent, { key: string; deadline: NodeJS.Timeout }>();

  constructor(record: (event: DecisionEvent) => void) {
    this.#record = record;
  }

  hold(context: RequestContext, event: DecisionEvent): void {
    if (this.#held.size >= MAX_HELD) this.#record(event);
    else
      this.#held.set(event, { key: keyOf(context), deadline: setTimeout(() => this.#expire(event), RETRY_WITHIN_MS) });
  }

  /** An attempt with a good token answers one challenge, so that it cannot hide other tries. */
  answer(context: RequestContext): void {
    if (this.#held.size === 0) return;
    const wanted = keyOf(context);
    const [event, held] = [...this.#held].findLast(([, { key }]) => key === wanted) ?? [];
    clearTimeout(held?.deadline);
    if (event) this.#held.delete(event);
  }

  close(): void {
    for (const event of this.#held.keys()) this.#expire(event);
  }

  #expire(event: DecisionEvent): void {
    clearTimeout(this.#held.get(event)?.deadline);
    this.#held.delete(event);
    this.#record(event);
  }
}
