import { errorMessage } from '../core/errors.ts';
import type { Asker, Lookups, Ruling } from '../gate/lookups/lookups.ts';
import { RCODE } from '../resolver/wire.ts';
import { parseQuery, type Query } from './query.ts';
import { answerReply, troubleReply } from './reply.ts';

/** From the bytes of a query to the bytes of its reply, whatever carried them. */
export class Responder {
  readonly #lookups: Lookups;
  readonly #now: () => number;

  constructor(lookups: Lookups, now: () => number) {
    this.#lookups = lookups;
    this.#now = now;
  }

  /**
   * Immediate unless an upstream server must be asked. Nothing where the message must not be answered.
   * Keeps no reference to it.
   */
  respond(message: Buffer, asker: Asker): Buffer | Promise<Buffer> | undefined {
    const query = parseQuery(message);
    if (query.fault !== undefined) {
      const reason = this.#lookups.refuse(asker, 'malformed', query.fault);
      if (query.rcode === undefined) return undefined;
      return troubleReply(message, query, reason, reason === 'malformed' ? query.rcode : undefined);
    }
    try {
      const ruling = this.#lookups.lookUp(asker, query.host, query.type);
      if (!(ruling instanceof Promise)) return this.#encode(message, query, asker, ruling);
      const kept = Buffer.from(message);
      return ruling.then((late) => this.#encode(kept, query, asker, late));
    } catch (error) {
      const reason = this.#lookups.refuse(asker, 'malformed', `internal error: ${errorMessage(error)}`);
      return troubleReply(message, query, reason, RCODE.serverFailure);
    }
  }

  #encode(message: Buffer, query: Query, asker: Asker, ruling: Ruling): Buffer {
    if (typeof ruling === 'string') return troubleReply(message, query, ruling);
    return answerReply(message, query, ruling, this.#now(), asker.protocol === 'tcp');
  }
}
