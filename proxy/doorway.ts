import type { LinkedList, ListNode } from '../core/linked-list.ts';
import type { Caller } from '../gate/attempt.ts';
import { type Connection, type ConnectionHandler, NOBODY } from '../net/connection.ts';
import type { Limits } from './limits.ts';
import type { Services } from './services.ts';
import type { Parser } from './wire/parsed.ts';

const NO_BYTES = Buffer.alloc(0);
// How long a refused client that is still sending gets to read its reply. Closing on unread bytes would reset it.
const LINGER_MS = 1000;

/** Why no request could be read. `status` is for the ways in that speak HTTP. */
export interface Trouble {
  reason: 'malformed' | 'limit';
  detail: string;
  status?: number;
}

export const TOO_MANY_CONNECTIONS: Trouble = { reason: 'limit', detail: 'too many open connections' };
export const TOO_SLOW: Trouble = { reason: 'limit', detail: 'the request took too long', status: 408 };
const CUT_SHORT: Trouble = { reason: 'malformed', detail: 'the request was cut short' };

export function headTooLarge({ headBytes }: Limits): Trouble {
  return { reason: 'limit', detail: `a request head of more than ${headBytes} bytes`, status: 431 };
}

/** Owns a client's link, and gathers its bytes, until it is refused or handed on. */
export class Doorway implements ConnectionHandler {
  readonly link: Connection;
  /** Set by whichever way in is reading, to refuse in its own protocol. */
  onTrouble: ((trouble: Trouble) => void) | undefined;
  /** Told first when the client has ended its stream, or is gone. */
  onSilenced: (() => void) | undefined;
  /** It came in over the connection limit, and is read only so that the refusal can name its destination. */
  isOverLimit = false;

  readonly #services: Services;
  readonly #waiting: LinkedList<Doorway>;
  #node: ListNode<Doorway> | undefined;
  #caller: Caller | (() => Caller);
  #bytes: Buffer = NO_BYTES;
  #step: (() => void) | undefined;
  #timer: NodeJS.Timeout | undefined;

  /** It is in `waiting` for as long as its request is incomplete. */
  constructor(services: Services, waiting: LinkedList<Doorway>, link: Connection, caller: Caller | (() => Caller)) {
    this.link = link;
    this.#services = services;
    this.#waiting = waiting;
    this.#caller = caller;
    link.owner = this;
    link.resume();
  }

  /** Found on first use: a health probe is not worth a process look-up. */
  get caller(): Caller {
    if (typeof this.#caller === 'function') this.#caller = this.#caller();
    return this.#caller;
  }

  get bytes(): Buffer {
    return this.#bytes;
  }

  /** Reads one message. The time limit spans all the messages that are expected one after another. */
  expect<Message>(parse: Parser<Message>, onMessage: (message: Message) => void): void {
    const { limits } = this.#services;
    this.#step = () => {
      const parsed = parse(this.#bytes);
      if (parsed.status === 'malformed') this.turnAway({ reason: 'malformed', detail: parsed.cause });
      else if ((parsed.status === 'complete' ? parsed.length : this.#bytes.length) > limits.headBytes) {
        this.turnAway(headTooLarge(limits));
      } else if (parsed.status === 'complete') {
        this.#bytes = parsed.length === this.#bytes.length ? NO_BYTES : this.#bytes.subarray(parsed.length);
        this.#step = undefined;
        onMessage(parsed.message);
        if (!this.#step) this.stopWaiting();
      } else if (this.link.hasEnded) this.#giveUp(CUT_SHORT);
    };
    this.#node ??= this.#waiting.add(this);
    this.#timer ??= setTimeout(() => this.#giveUp(TOO_SLOW), limits.headMs);
    if (this.#bytes.length > 0) this.#step();
  }

  stopWaiting(): void {
    this.#step = undefined;
    this.#waiting.remove(this.#node);
    this.#node = undefined;
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  turnAway(trouble: Trouble): void {
    this.stopWaiting();
    this.guarded(() => (this.onTrouble ? this.onTrouble(trouble) : this.link.destroy()));
  }

  /** Bytes that an earlier owner of the connection had already read. */
  putBack(bytes: Buffer): void {
    this.#bytes = Buffer.concat([bytes, this.#bytes]);
  }

  /** Hands the link on, with the bytes that no message has taken. */
  release(): Buffer {
    this.stopWaiting();
    this.link.owner = NOBODY;
    return this.#bytes;
  }

  closeWith(reply: Buffer): void {
    const { link } = this;
    const isStillSending = this.release().length > 0 && !link.hasEnded;
    link.send(reply);
    if (isStillSending) {
      link.resume();
      link.end();
      setTimeout(() => link.destroy(), LINGER_MS).unref();
    } else link.close();
  }

  /** An internal error drops the connection: it never lets it through, and never ends the process. */
  guarded(action: () => void): void {
    try {
      action();
    } catch (error) {
      this.fail(error);
    }
  }

  fail(error: unknown): void {
    this.stopWaiting();
    this.link.abort();
    this.#services.onFault(error);
  }

  onData(chunk: Buffer): void {
    this.#bytes = Buffer.concat([this.#bytes, chunk]);
    if (this.#step) this.guarded(this.#step);
    else if (this.#bytes.length > this.#services.limits.headBytes) this.link.pause();
  }

  onEnd(): void {
    this.onSilenced?.();
    this.#giveUp(CUT_SHORT);
  }

  onClose(): void {
    this.onEnd();
  }

  #giveUp(trouble: Trouble): void {
    if (!this.#step) return;
    if (this.#bytes.length > 0) this.turnAway(trouble);
    else {
      this.stopWaiting();
      this.link.destroy();
    }
  }
}
