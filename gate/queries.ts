import type { DecisionEvent } from '../core/event.ts';
import type { Decision } from '../policy/policy.ts';
import type { Answer } from '../resolver/answer.ts';
import { MAX_QUERIES_IN_FLIGHT, type Resolver } from '../resolver/resolver.ts';
import type { Eventually, QueryAttempt, RequestContext } from './attempt.ts';
import type { DecisionLog, Denial } from './decision-log.ts';

/** The stub may take only half of the resolver's capacity, so that a flood of queries cannot starve the proxy. */
const MAX_WAITING = MAX_QUERIES_IN_FLIGHT / 2;

/** An allowed query has no answer where the upstream resolver failed. */
export type QueryAuthorization = { answer: Answer | undefined } | Denial;

/** Answers the DNS queries that the gate lets through. Each is recorded before the resolver is asked. */
export class Queries {
  readonly #resolver: Resolver;
  readonly #log: DecisionLog;
  #waiting = 0;

  constructor(resolver: Resolver, log: DecisionLog) {
    this.#resolver = resolver;
    this.#log = log;
  }

  answer(context: RequestContext<QueryAttempt>, decision: Decision): Eventually<QueryAuthorization> {
    const { attempt } = context;
    const name = attempt.host.text;
    const known = this.#resolver.known(name, attempt.type);
    if (known) {
      this.#log.record(context, decision);
      this.#resolver.gave(name, known);
      return { answer: known };
    }
    if (this.#waiting >= MAX_WAITING) {
      const detail = `${MAX_WAITING} DNS queries are already waiting for the upstream resolver`;
      return this.#log.deny(context, { verdict: 'deny', reason: 'limit', detail });
    }
    // Under a wildcard the name itself can carry data out.
    attempt.bytesSent = name.length;
    return this.#askUpstream(attempt, this.#log.record(context, decision));
  }

  async #askUpstream({ host, type }: QueryAttempt, event: DecisionEvent): Promise<QueryAuthorization> {
    const startedAt = performance.now();
    this.#waiting++;
    const answer = await this.#resolver.answer(host.text, type);
    this.#waiting--;
    if (answer) this.#resolver.gave(host.text, answer);
    else {
      const durationMs = Math.round(performance.now() - startedAt);
      const bytesSent = host.text.length;
      this.#log.sink.closed(event, { ended: 'resolver-failed', bytesSent, bytesReceived: 0, durationMs });
    }
    return { answer };
  }
}
