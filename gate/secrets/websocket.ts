// Searches what a WebSocket server sends message by message (RFC 6455, section 5). A search of the raw bytes would miss
// a secret that lies across two fragments, and would hold back a message that happens to end as the secret starts.
import { Transform, type TransformCallback } from 'node:stream';
import type { Convert, Replacer } from './replacer.ts';

const FINAL = 0x80;
const EXTENSION_BITS = 0x70;
const OPCODE_BITS = 0x0f;
const MASKED = 0x80;
const OPCODE = { continuation: 0, text: 1, firstControl: 8 };
/** In a frame's second byte, these say that the length follows in so many bits. */
const LENGTH_FOLLOWS = { in16: 126, in64: 127 };
/** A longer frame is passed on in fragments, as an intermediary may do. */
const MAX_HELD_BYTES = 256 * 1024;

export class WebSocketFilter extends Transform {
  readonly #replacer: Replacer;
  #unread: Buffer = Buffer.alloc(0);
  /** The frame whose payload is being read: its first byte, and how much is left of it. */
  #frame: { flags: number; remaining: number } | undefined;
  #message: Convert;

  constructor(replacer: Replacer) {
    super();
    this.#replacer = replacer;
    this.#message = replacer.converter('binary');
  }

  override _transform(chunk: Buffer, _encoding: BufferEncoding, done: TransformCallback): void {
    this.#unread = Buffer.concat([this.#unread, chunk]);
    for (this.#frame ??= this.#readHeader(); this.#frame; this.#frame ??= this.#readHeader()) {
      const { flags, remaining } = this.#frame;
      const length = Math.min(remaining, MAX_HELD_BYTES);
      if (this.#unread.length < length) break;
      // No extension was offered, so a client would fail on such a frame too.
      if (flags & EXTENSION_BITS) return void done(new Error('the frame uses an extension that was not agreed'));
      const isWhole = length === remaining;
      this.#send(isWhole ? flags : flags & ~FINAL, this.#take(length));
      this.#frame = isWhole ? undefined : { flags: flags & FINAL, remaining: remaining - length };
    }
    done();
  }

  #readHeader(): { flags: number; remaining: number } | undefined {
    const [flags = 0, second = 0] = this.#unread;
    const short = second & ~MASKED;
    const size = short === LENGTH_FOLLOWS.in64 ? 10 : short === LENGTH_FOLLOWS.in16 ? 4 : 2;
    if (this.#unread.length < size) return undefined;
    const header = this.#take(size);
    const remaining = size === 10 ? Number(header.readBigUInt64BE(2)) : size === 4 ? header.readUInt16BE(2) : short;
    // A server must not mask its frames, and a masked one could not be searched.
    return { flags: second & MASKED ? flags | EXTENSION_BITS : flags, remaining };
  }

  #take(length: number): Buffer {
    const taken = this.#unread.subarray(0, length);
    this.#unread = this.#unread.subarray(length);
    return taken;
  }

  /** A control frame may come between the fragments of a message, so it is searched by itself. */
  #send(flags: number, payload: Buffer): void {
    const opcode = flags & OPCODE_BITS;
    const isControl = opcode >= OPCODE.firstControl;
    if (!isControl && opcode !== OPCODE.continuation) {
      this.#message = this.#replacer.converter(opcode === OPCODE.text ? 'text' : 'binary');
    }
    const convert = isControl ? this.#replacer.converter('binary') : this.#message;
    const converted = convert(payload, (flags & FINAL) !== 0);
    this.push(Buffer.concat([headerOf(flags, converted.length), converted]));
  }
}

function headerOf(flags: number, length: number): Buffer {
  if (length < LENGTH_FOLLOWS.in16) return Buffer.of(flags, length);
  if (length <= 0xffff) return Buffer.of(flags, LENGTH_FOLLOWS.in16, length >> 8, length);
  const header = Buffer.alloc(10, Buffer.of(flags, LENGTH_FOLLOWS.in64));
  header.writeBigUInt64BE(BigInt(length), 2);
  return header;
}
