// Holds and decodes bodies for the readers, within one budget for all exchanges.
import { createRequire } from 'node:module';
import { brotliDecompressSync, constants, unzipSync } from 'node:zlib';
import type * as Fzstd from 'fzstd';
import { lazy } from '../../core/lazy.ts';

const loadZstd = lazy(() => createRequire(import.meta.url)('fzstd') as typeof Fzstd);

const MIB = 1024 * 1024;
/** A prompt of a million tokens, or a few screenshots. */
export const MAX_BODY_BYTES = 16 * MIB;
const MAX_TOTAL_BYTES = 48 * MIB;
const FIRST_CAPACITY = 4096;

let totalBytes = 0;

/** A share of the memory that all readers together may hold. */
export class Allowance {
  #bytes = 0;

  /** Sets how much is held. False, with nothing changed, where that is too much. */
  hold(bytes: number): boolean {
    if (bytes > MAX_BODY_BYTES || totalBytes - this.#bytes + bytes > MAX_TOTAL_BYTES) return false;
    totalBytes += bytes - this.#bytes;
    this.#bytes = bytes;
    return true;
  }
}

/** Thrown where a body is too large, or in a coding that is not known. */
export class UnreadableBody extends Error {}

/** Copies chunks, since the proxy reuses them. */
export class BodyBuffer {
  readonly #allowance = new Allowance();
  #buffer = Buffer.alloc(0);
  #length = 0;

  get bytes(): Buffer {
    return this.#buffer.subarray(0, this.#length);
  }

  push(chunk: Uint8Array): void {
    const needed = this.#length + chunk.length;
    if (needed > this.#buffer.length) {
      const capacity = Math.max(needed, Math.min(MAX_BODY_BYTES, Math.max(FIRST_CAPACITY, this.#buffer.length * 2)));
      if (!this.#allowance.hold(capacity)) throw new UnreadableBody();
      this.#buffer = Buffer.concat([this.bytes], capacity);
    }
    this.#buffer.set(chunk, this.#length);
    this.#length = needed;
  }

  /** Forgets the first `count` bytes. */
  drop(count: number): void {
    this.#buffer.copyWithin(0, count, this.#length);
    this.#length -= count;
  }

  release(): void {
    this.#allowance.hold(0);
    this.#buffer = Buffer.alloc(0);
    this.#length = 0;
  }
}

export function isEncoded(coding: string): boolean {
  return coding !== '' && coding !== 'identity';
}

/** Undoes a content coding as far as the bytes go, so that a stream can be read before it has ended. */
export function decode(bytes: Buffer, coding: string): Buffer {
  const maxOutputLength = MAX_BODY_BYTES;
  if (!isEncoded(coding)) return bytes;
  if (/^((x-)?gzip|deflate)$/.test(coding)) {
    return unzipSync(bytes, { maxOutputLength, finishFlush: constants.Z_SYNC_FLUSH });
  }
  if (coding === 'br') {
    return brotliDecompressSync(bytes, { maxOutputLength, finishFlush: constants.BROTLI_OPERATION_FLUSH });
  }
  if (coding === 'zstd') return decodeZstd(bytes);
  throw new UnreadableBody();
}

/** Node 20 has no zstd. */
function decodeZstd(bytes: Buffer): Buffer {
  const { Decompress } = loadZstd();
  const output = new BodyBuffer();
  try {
    for (const frame of zstdFrames(bytes)) new Decompress((chunk) => output.push(chunk)).push(frame);
    return output.bytes;
  } finally {
    output.release();
  }
}

/**
 * Cuts zstd data into frames by their headers (RFC 8878, section 3.1.1). The library allocates whatever window a frame
 * asks for, up to 2 GB, and moves all of it for every block, so each frame's cost is checked first.
 */
function* zstdFrames(bytes: Buffer): Generator<Buffer> {
  const MAX_MOVED_BYTES = 64 * MAX_BODY_BYTES;
  let movedBytes = 0;
  for (let start = 0; start + 6 <= bytes.length; ) {
    const flags = bytes.readUInt8(start + 4);
    const isSingleSegment = (flags & 0x20) !== 0;
    const sizeBytes = flags >> 6 ? 1 << (flags >> 6) : Number(isSingleSegment);
    const sizeAt = start + 5 + Number(!isSingleSegment) + ((1 << (flags & 3)) >> 1);
    const window = isSingleSegment
      ? bytes.readUIntLE(sizeAt, Math.min(sizeBytes, 6))
      : 2 ** (10 + (bytes.readUInt8(start + 5) >> 3));
    if (bytes.readUInt32LE(start) !== 0xfd2fb528 || window > MAX_BODY_BYTES) throw new UnreadableBody();
    let end = sizeAt + sizeBytes;
    let isLast = false;
    while (!isLast && end + 3 <= bytes.length) {
      const header = bytes.readUIntLE(end, 3);
      const isRunOfOneByte = (header & 6) === 2;
      isLast = (header & 1) === 1;
      end += 3 + (isRunOfOneByte ? 1 : header >> 3);
      movedBytes += window;
    }
    if (movedBytes > MAX_MOVED_BYTES) throw new UnreadableBody();
    end = isLast ? end + (flags & 4) : bytes.length;
    yield bytes.subarray(start, end);
    start = end;
  }
}
