import type { Connection } from '../../net/connection.ts';
import type { Fields } from '../http/exchange.ts';
import { fieldLines } from '../http/fields.ts';
import type { Framing } from '../wire/http1-head.ts';

/** Writes up to this size are joined until the end of the tick, so that a head and a short body share one packet. */
const JOINED_BYTES = 4096;
/** Copying a chunk of up to this size behind its framing costs less than a second write. */
const COPIED_BYTES = 65_536;

/** Frames one outgoing HTTP/1.1 message. */
export class MessageWriter {
  readonly #connection: Connection;
  readonly #isChunked: boolean;
  #remaining: number;
  #pending = '';
  #isFlushScheduled = false;
  #isBlocked = false;

  /** `head` is the start line and the header lines. A chunked message gets its `Transfer-Encoding` here. */
  constructor(connection: Connection, head: string, framing: Framing) {
    this.#connection = connection;
    this.#isChunked = framing === 'chunked';
    this.#remaining = typeof framing === 'number' ? framing : Number.POSITIVE_INFINITY;
    this.#append(this.#isChunked ? `${head}Transfer-Encoding: chunked\r\n\r\n` : `${head}\r\n`);
  }

  /** The connection has had to hold bytes back, and has not drained since. */
  get isBlocked(): boolean {
    return this.#isBlocked;
  }

  /** False asks the caller to wait for the connection to drain. */
  write(chunk: Buffer): boolean {
    this.#remaining -= chunk.length;
    // Bytes past the stated length would be read as the next message.
    if (this.#remaining < 0) this.#connection.abort();
    if (this.#remaining < 0 || chunk.length === 0) return !this.#isBlocked;
    if (this.#isChunked) this.#append(`${chunk.length.toString(16)}\r\n`);
    if (this.#pending.length + chunk.length <= JOINED_BYTES) this.#append(chunk.toString('latin1'));
    else if (this.#pending !== '' && chunk.length <= COPIED_BYTES)
      this.#send(Buffer.concat([this.#takePending(), chunk]));
    else {
      this.flush();
      this.#send(chunk);
    }
    if (this.#isChunked) this.#append('\r\n');
    return !this.#isBlocked;
  }

  end(trailers: Fields = []): void {
    if (this.#isChunked) this.#pending += `0\r\n${fieldLines(trailers)}\r\n`;
    this.flush();
    // The peer would wait for the missing bytes, or take them from the next message.
    if (this.#remaining > 0 && this.#remaining !== Number.POSITIVE_INFINITY) this.#connection.abort();
  }

  flush(): void {
    if (this.#pending !== '') this.#send(this.#takePending());
  }

  drained(): void {
    this.#isBlocked = false;
  }

  #append(text: string): void {
    this.#pending += text;
    if (this.#isFlushScheduled) return;
    this.#isFlushScheduled = true;
    process.nextTick(MessageWriter.#flushScheduled, this);
  }

  static #flushScheduled(writer: MessageWriter): void {
    writer.#isFlushScheduled = false;
    writer.flush();
  }

  #takePending(): Buffer {
    const bytes = Buffer.from(this.#pending, 'latin1');
    this.#pending = '';
    return bytes;
  }

  #send(bytes: Buffer): void {
    if (!this.#connection.write(bytes)) this.#isBlocked = true;
  }
}
