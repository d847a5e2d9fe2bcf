import { endOfHead, type Framing, parseFields } from './http1-head.ts';
import { complete, INCOMPLETE, malformed, type Parsed } from './parsed.ts';

const CHUNK_SIZE_LINE = /^0*([0-9a-f]{1,13})[ \t]*(?:;[\t -~\x80-\xff]*)?\r\n$/i;
const MAX_SIZE_LINE_BYTES = 4096;
const MAX_TRAILER_BYTES = 65_536;
const [LINE_FEED, CARRIAGE_RETURN] = [0x0a, 0x0d];

/** Removes the framing from one HTTP/1.x body. */
export class BodyDecoder {
  trailers: string[] | undefined;
  readonly #isChunked: boolean;
  #expected: 'data' | 'size' | 'end-of-chunk' | 'nothing';
  #remaining: number;

  constructor(framing: Framing) {
    this.#isChunked = framing === 'chunked';
    this.#expected = this.#isChunked ? 'size' : framing === 0 ? 'nothing' : 'data';
    this.#remaining = typeof framing === 'number' ? framing : Number.POSITIVE_INFINITY;
  }

  get isDone(): boolean {
    return this.#expected === 'nothing';
  }

  /** The end of the connection is the end of this body. */
  get endsWithConnection(): boolean {
    return !this.#isChunked && this.#remaining === Number.POSITIVE_INFINITY;
  }

  /** Reads the next part. Its message is a piece of the body, or nothing where the part was framing. */
  next(bytes: Buffer): Parsed<Buffer | undefined> {
    if (this.#expected === 'size') return this.#readSize(bytes);
    if (this.#expected === 'end-of-chunk') {
      if (bytes.length < 2) return INCOMPLETE;
      if (bytes[0] !== CARRIAGE_RETURN || bytes[1] !== LINE_FEED) return malformed('a chunk is longer than its size');
      this.#expected = 'size';
      return complete(undefined, 2);
    }
    const piece = bytes.length <= this.#remaining ? bytes : bytes.subarray(0, this.#remaining);
    this.#remaining -= piece.length;
    if (this.#remaining === 0) this.#expected = this.#isChunked ? 'end-of-chunk' : 'nothing';
    return complete(piece, piece.length);
  }

  #readSize(bytes: Buffer): Parsed<undefined> {
    const lineEnd = bytes.indexOf(LINE_FEED) + 1;
    if ((lineEnd || bytes.length) > MAX_SIZE_LINE_BYTES) return malformed('a chunk has no size');
    if (lineEnd === 0) return INCOMPLETE;
    const digits = CHUNK_SIZE_LINE.exec(bytes.toString('latin1', 0, lineEnd))?.[1];
    if (digits === undefined) return malformed('a chunk has no size');
    const size = Number.parseInt(digits, 16);
    if (size === 0) return this.#readTrailers(bytes, lineEnd);
    this.#remaining = size;
    this.#expected = 'data';
    return complete(undefined, lineEnd);
  }

  #readTrailers(bytes: Buffer, start: number): Parsed<undefined> {
    const end = endOfHead(bytes, start - 1);
    if ((end === -1 ? bytes.length : end) > MAX_TRAILER_BYTES) return malformed('the trailers are too large');
    if (end === -1) return INCOMPLETE;
    const trailers = parseFields(bytes.toString('latin1', start, end), 0);
    if (!trailers) return malformed('a trailer is not NAME: VALUE');
    if (trailers.length > 0) this.trailers = trailers;
    this.#expected = 'nothing';
    return complete(undefined, end);
  }
}
