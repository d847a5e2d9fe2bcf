import type { Socket } from 'node:net';
import { FrameReader, framed } from '../resolver/wire.ts';
import type { QueryResponder, QuerySource } from './responder.ts';

/** Counted from the last whole query, so that a trickle of bytes does not keep a connection (RFC 7766). */
const IDLE_MS = 10_000;
/** The longest real query, padded, is under 500 bytes. */
const MAX_QUERY_BYTES = 4096;
const MAX_UNANSWERED = 32;

/** One client's TCP connection. Queries may be pipelined, and are answered as their answers come. */
export class TcpSession {
  readonly #socket: Socket;
  readonly #responder: QueryResponder;
  readonly #findSource: () => QuerySource;
  readonly #frames = new FrameReader();
  readonly #idle = setTimeout(() => this.#endIfIdle(), IDLE_MS);
  #unanswered = 0;
  #ended = false;

  constructor(socket: Socket, responder: QueryResponder, findSource: () => QuerySource) {
    let source: QuerySource | undefined;
    this.#socket = socket;
    this.#responder = responder;
    this.#findSource = () => (source ??= findSource());
    socket.allowHalfOpen = true;
    socket.setNoDelay(true);
    socket.on('data', (chunk) => {
      this.#frames.push(chunk);
      this.#work();
    });
    socket.on('drain', () => this.#work());
    socket.on('end', () => this.#work());
    socket.on('close', () => this.end('malformed', 'the connection closed inside a query'));
    socket.resume();
  }

  /** Closes the connection. If that cuts off a query, it is recorded as refused for this cause. */
  end(cause: 'malformed' | 'limit', detail: string): void {
    if (this.#ended) return;
    this.#ended = true;
    clearTimeout(this.#idle);
    if (this.#frames.unreadBytes > 0) this.#responder.refuse(this.#findSource(), cause, detail);
    this.#socket.destroy();
  }

  /** A client is not idle while its query waits, as one does for a person's approval. */
  #endIfIdle(): void {
    if (this.#unanswered > 0) this.#idle.refresh();
    else this.end('limit', `no whole query in ${IDLE_MS / 1000} s`);
  }

  /** A client that asks faster than it reads, or than upstream answers, is made to wait. */
  get #isBusy(): boolean {
    return this.#socket.writableNeedDrain || this.#unanswered >= MAX_UNANSWERED;
  }

  #work(): void {
    if (this.#ended) return;
    this.#socket.cork();
    while (!this.#isBusy) {
      const message = this.#frames.next();
      if (!message) break;
      this.#idle.refresh();
      this.#answer(message);
    }
    this.#socket.uncork();
    if (this.#isBusy) this.#socket.pause();
    else if (this.#frames.unreadBytes > MAX_QUERY_BYTES) this.end('limit', `a query of over ${MAX_QUERY_BYTES} bytes`);
    else if (!this.#socket.readableEnded) this.#socket.resume();
    else if (this.#unanswered === 0) this.#socket.end();
  }

  #answer(message: Buffer): void {
    const reply = this.#responder.respond(message, this.#findSource);
    if (reply instanceof Promise) {
      this.#unanswered++;
      void reply.then((late) => {
        this.#unanswered--;
        this.#socket.write(framed(late));
        this.#work();
      });
    } else if (reply) this.#socket.write(framed(reply));
  }
}
