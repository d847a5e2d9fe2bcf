import { DNS_PORT } from '../core/endpoint.ts';
import type { RefusalReason } from '../core/vocabulary.ts';
import type { Caller, QueryAttempt } from '../gate/attempt.ts';
import type { Gate } from '../gate/gate.ts';
import type { QueryAuthorization } from '../gate/queries.ts';
import { typeName } from '../resolver/wire.ts';
import { type DnsQuery, parseQuery } from './query.ts';
import { answerReply, errorReply } from './reply.ts';

/** Where a query comes from. */
export interface QuerySource {
  caller: Caller;
  protocol: 'udp' | 'tcp';
  /** The address that the query was sent to, where that is not outgate's. */
  outsideServer: string | undefined;
}

/** Turns the bytes of a query into the bytes of its reply, over UDP or TCP. */
export class QueryResponder {
  readonly #gate: Gate;
  readonly #now: () => number;
  readonly #onFault: (error: unknown) => void;

  constructor(gate: Gate, now: () => number, onFault: (error: unknown) => void) {
    this.#gate = gate;
    this.#now = now;
    this.#onFault = onFault;
  }

  /**
   * Never throws or rejects, and keeps no reference to the message. Returns nothing where the message must not be
   * answered. `findSource` is called here, so that an error in it is answered like any other.
   */
  respond(message: Buffer, findSource: () => QuerySource): Buffer | Promise<Buffer> | undefined {
    const query = parseQuery(message);
    const failed = (bytes: Buffer, error: unknown): Buffer => {
      this.#onFault(error);
      return errorReply(bytes, query, 'internal-error');
    };
    const mayAnswer = query.fault === undefined || query.rcode !== undefined;
    try {
      const source = findSource();
      if (query.fault !== undefined) {
        const reason = this.refuse(source, 'malformed', query.fault);
        if (!mayAnswer) return undefined;
        return errorReply(message, query, reason, reason === 'malformed' ? query.rcode : undefined);
      }
      const result = this.#gate.authorize(source.caller, attemptOf(source, query));
      if (!(result instanceof Promise)) return this.#encode(message, query, source, result);
      const kept = Buffer.from(message);
      return result.then((late) => this.#encode(kept, query, source, late)).catch((error) => failed(kept, error));
    } catch (error) {
      const reply = failed(message, error);
      return mayAnswer ? reply : undefined;
    }
  }

  /** Records a query that cannot be decided by name, and returns the reason to give. */
  refuse(
    { caller, protocol, outsideServer }: QuerySource,
    cause: 'malformed' | 'limit',
    detail: string,
  ): RefusalReason {
    const reason = this.#gate.policy.identifyClient(caller.source, undefined).admitted ? cause : 'unauthenticated';
    const port = outsideServer === undefined ? undefined : DNS_PORT;
    this.#gate.refuse(caller, { channel: 'dns', protocol, address: outsideServer, port, detail }, reason);
    return reason;
  }

  #encode(message: Buffer, query: DnsQuery, { protocol }: QuerySource, result: QueryAuthorization): Buffer {
    if ('event' in result) return errorReply(message, query, result.event.reason as RefusalReason);
    if (!result.answer) return errorReply(message, query, 'resolver-failed');
    return answerReply(message, query, result.answer, this.#now(), protocol === 'tcp');
  }
}

function attemptOf({ protocol, outsideServer }: QuerySource, { host, type }: DnsQuery): QueryAttempt {
  const port = outsideServer === undefined ? undefined : DNS_PORT;
  return { channel: 'dns', host, type, queryType: typeName(type), protocol, address: outsideServer, port };
}
