import { DNS_PORT } from '../../core/endpoint.ts';
import type { DecisionEvent } from '../../core/event.ts';
import type { RefusalReason } from '../../core/vocabulary.ts';
import type { Host } from '../../policy/host.ts';
import type { Decision } from '../../policy/policy.ts';
import type { Answer } from '../../resolver/answer.ts';
import { MAX_QUERIES_IN_FLIGHT, type Resolver } from '../../resolver/resolver.ts';
import { typeName } from '../../resolver/wire.ts';
import type { Caller } from '../caller.ts';
import type { Attempt, Case, Desk } from '../desk.ts';
import { SearchTries } from './search-tries.ts';

const MAX_WAITING = MAX_QUERIES_IN_FLIGHT / 2;

/** Where a look-up comes from. */
export interface Asker {
  caller: Caller;
  protocol: 'udp' | 'tcp';
  /** The address it was sent to, where that is not outgate's. */
  outsideServer: string | undefined;
}

export type Ruling = Answer | RefusalReason | 'resolver-failed';

/** The path of a look-up: who is asking, the decision, the record, and only then the resolver. */
export class Lookups {
  readonly #desk: Desk;
  readonly #resolver: Resolver;
  readonly #searchTries: SearchTries;
  #waiting = 0;

  constructor(desk: Desk, resolver: Resolver) {
    this.#desk = desk;
    this.#resolver = resolver;
    this.#searchTries = new SearchTries(desk, () => resolver.searchList);
  }

  /** Immediate unless an upstream server must be asked. */
  lookUp(asker: Asker, host: Host, type: number): Ruling | Promise<Ruling> {
    const desk = this.#desk;
    const name = host.text;
    const opened = desk.open(asker.caller, attemptOf(asker, host, typeName(type)));
    const client = opened.standing.admitted ? opened.standing.client : undefined;
    const decision = opened.standing.admitted
      ? this.#decide(asker, name, client)
      : desk.policy.refusal('unauthenticated');

    if (decision.verdict === 'deny') {
      this.#record(opened, decision, name, client);
      return decision.reason as RefusalReason;
    }

    const known = this.#resolver.known(name, type);
    if (!known && this.#waiting >= MAX_WAITING) {
      opened.attempt.detail = `${MAX_WAITING} look-ups are already waiting for the upstream resolver`;
      desk.record(opened, desk.policy.refusal('limit'));
      return 'limit';
    }
    const recorded = this.#record(opened, decision, name, client);
    if (!known) return this.#askUpstream(name, type, recorded);
    this.#resolver.gave(name, known);
    return known;
  }

  /** Records what cannot be decided by name, and returns the reason to give. */
  refuse(asker: Asker, cause: 'malformed' | 'limit', detail: string): RefusalReason {
    const opened = this.#desk.open(asker.caller, { ...attemptOf(asker), detail });
    const reason = opened.standing.admitted ? cause : 'unauthenticated';
    this.#desk.record(opened, this.#desk.policy.refusal(reason));
    return reason;
  }

  /** Writes the records that are being held back. */
  flush(): void {
    this.#searchTries.flush();
  }

  #decide({ outsideServer }: Asker, name: string, client: string | undefined): Decision {
    const { policy } = this.#desk;
    const stray = outsideServer === undefined ? undefined : policy.refusal('outside-resolver');
    if (stray?.verdict === 'deny') return stray;
    const decision = policy.decideLookup(name, client);
    return stray && decision.verdict !== 'deny' ? stray : decision;
  }

  #record(opened: Case, decision: Decision, name: string, client: string | undefined): () => DecisionEvent {
    if (decision.reason === 'unlisted' || decision.reason === 'deny-rule') {
      return this.#searchTries.record(opened, decision, name, client);
    }
    if (decision.verdict === 'allow') this.#searchTries.explainBy(opened, name);
    const event = this.#desk.record(opened, decision);
    return () => event;
  }

  async #askUpstream(name: string, type: number, recorded: () => DecisionEvent): Promise<Ruling> {
    this.#waiting++;
    const answer = await this.#resolver.answer(name, type);
    this.#waiting--;
    if (answer) {
      this.#resolver.gave(name, answer);
      return answer;
    }
    const event = recorded();
    const durationMs = Date.now() - event.time;
    this.#desk.sink.closed(event, { ended: 'resolver-failed', bytesSent: 0, bytesReceived: 0, durationMs });
    return 'resolver-failed';
  }
}

function attemptOf({ protocol, outsideServer }: Asker, host?: Host, queryType?: string): Attempt {
  const port = outsideServer === undefined ? undefined : DNS_PORT;
  return { channel: 'dns', host, port, address: outsideServer, protocol, queryType };
}
