import { LinkedList, type ListNode } from '../core/linked-list.ts';
import type { Caller } from '../gate/attempt.ts';
import type { Connection } from '../net/connection.ts';
import type { Limits } from './limits.ts';
import type { Parser } from './wire/parsed.ts';

/** How long a client that is still sending gets to read its last response. Closing on unread bytes would reset it. */
const LINGER = { silenceMs: 1000, totalMs: 30_000 };

/** Why no message could be read. `status` is for clients that speak HTTP. */
export class ReadFailure {
  readonly reason: 'malformed' | 'limit';
  readonly detail: string;
  readonly status: number | undefined;

  constructor(reason: ReadFailure['reason'], detail: string, status?: number) {
    this.reason = reason;
    this.detail = detail;
    this.status = status;
  }
}

/** The client left, or let its time pass, without beginning a message. That is no attempt, and gets no event. */
export const SILENT = new ReadFailure('limit', 'nothing was sent');
export const TOO_MANY_CONNECTIONS = new ReadFailure('limit', 'too many open connections');
export const TRUNCATED = new ReadFailure('malformed', 'the request was cut short');
export const TOO_SLOW = new ReadFailure('limit', 'the request took too long', 408);

export interface ReadOptions {
  /** How long the client may take to begin. A client that may take for ever is never evicted. */
  silenceMs?: number;
  /** The number of unread bytes that an earlier read has parsed already. */
  seenBytes?: number;
  onDrain?(): void;
}

interface WaitedFor {
  client: Client;
  evict(): void;
}

type Identify = (heardAt: number | undefined) => Caller;

/** All client connections, held to the connection limit. */
export class Clients {
  readonly limits: Limits;
  /** The clients that are being waited for, the slowest first. Evicting one makes its read fail. */
  readonly waiting = new LinkedList<WaitedFor>();
  /** Open HTTP/2 streams, which count as connections. */
  streams = 0;
  readonly #open = new LinkedList<Connection>();

  constructor(limits: Limits) {
    this.limits = limits;
  }

  get size(): number {
    return this.#open.size;
  }

  get isOverLimit(): boolean {
    return this.#open.size + this.streams > this.limits.connections;
  }

  add(connection: Connection, identify: Identify): Client {
    const node = this.#open.add(connection);
    connection.onceClosed(() => this.#open.remove(node));
    const client = new Client(this, connection, identify);
    if (this.isOverLimit) {
      // The slowest client makes room, so that idle connections cannot lock real ones out.
      const slowest = this.waiting.oldest;
      client.isOverLimit = !slowest || slowest.client.isOverLimit;
      slowest?.evict();
    }
    return client;
  }

  /** Settles when all have closed. */
  async destroyAll(): Promise<void> {
    const connections = this.#open.items();
    for (const connection of connections) connection.destroy();
    await Promise.all(connections.map((connection) => new Promise<void>((resolve) => connection.onceClosed(resolve))));
  }
}

/** A client's connection, from which whole messages are read within the limits. */
export class Client {
  readonly connection: Connection;
  /** There is no room for this client. It is read only so that its refusal can name its destination. */
  isOverLimit = false;
  readonly #clients: Clients;
  readonly #identify: Identify;
  #caller: Caller | undefined;
  #heardAt: number | undefined;

  constructor(clients: Clients, connection: Connection, identify: Identify) {
    this.connection = connection;
    this.#clients = clients;
    this.#identify = identify;
  }

  /** It is identified on first use, since a health probe is not worth finding its process. */
  get caller(): Caller {
    this.#caller ??= this.#identify(this.#heardAt);
    return this.#caller;
  }

  /** Reads one message, and leaves what follows it unread. */
  read<Message>(parse: Parser<Message>, options: ReadOptions = {}): Promise<Message | ReadFailure> {
    const { connection } = this;
    const { waiting, limits } = this.#clients;
    const { silenceMs = limits.headMs, seenBytes = 0, onDrain } = options;
    return new Promise((resolve) => {
      let isSettled = false;
      let hasBegun = false;
      let timer: NodeJS.Timeout | undefined;
      let node: ListNode<WaitedFor> | undefined;
      const settle = (result: Message | ReadFailure): void => {
        isSettled = true;
        this.#heardAt = performance.now();
        clearTimeout(timer);
        waiting.remove(node);
        resolve(result);
      };
      const onData = (bytes: Buffer): number => {
        if (isSettled || bytes.length <= seenBytes) return 0;
        const parsed = parse(bytes);
        if (parsed.status === 'malformed') settle(new ReadFailure('malformed', parsed.cause));
        else if ((parsed.status === 'complete' ? parsed.length : bytes.length) > limits.headBytes) {
          settle(new ReadFailure('limit', `a request head of more than ${limits.headBytes} bytes`, 431));
        } else if (parsed.status === 'complete') {
          settle(parsed.message);
          return parsed.length;
        } else if (!hasBegun) {
          hasBegun = true;
          clearTimeout(timer);
          timer = setTimeout(settle, limits.headMs, TOO_SLOW);
        }
        return 0;
      };
      const onEnd = (): void => settle(hasBegun ? TRUNCATED : SILENT);
      connection.attach({ onData, onEnd, onClose: onEnd, onDrain });

      // A message that had arrived already needs no time limit.
      if (isSettled || silenceMs === Number.POSITIVE_INFINITY) return;
      timer ??= setTimeout(settle, silenceMs, SILENT);
      const evict = (): void => {
        this.isOverLimit = true;
        settle(TOO_MANY_CONNECTIONS);
      };
      node = waiting.add({ client: this, evict });
    });
  }

  closeWith(reply: Buffer): void {
    this.connection.write(reply);
    this.closeGracefully();
  }

  /** Closes once all has been sent, and discards meanwhile whatever the client is still sending. */
  closeGracefully(): void {
    const { connection } = this;
    if (connection.unread.length === 0 || connection.hasEnded) {
      connection.close();
      return;
    }
    const silence = setTimeout(() => connection.close(), LINGER.silenceMs).unref();
    const deadline = setTimeout(() => connection.destroy(), LINGER.totalMs).unref();
    connection.end();
    connection.attach({
      onData(bytes) {
        silence.refresh();
        return bytes.length;
      },
      onClose() {
        clearTimeout(silence);
        clearTimeout(deadline);
      },
    });
  }
}
