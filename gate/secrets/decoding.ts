// Undoes the content codings of a server that compresses although it was asked not to.
import { Duplex, pipeline, type Transform } from 'node:stream';
import { createBrotliDecompress, createInflate, createInflateRaw, createUnzip } from 'node:zlib';
import { BodyBuffer, decode } from '../../attribution/model/body.ts';

type Decoder = (body: AsyncIterable<Buffer>) => AsyncIterable<Buffer>;

/** The low bits of a zlib header. Some servers leave that header out of `deflate` (RFC 9110, section 8.4.1.2). */
const ZLIB_METHOD = 8;

const DECODERS = new Map<string, Decoder>([
  ['gzip', withZlib(() => createUnzip())],
  ['x-gzip', withZlib(() => createUnzip())],
  ['deflate', withZlib((firstByte) => ((firstByte & 0x0f) === ZLIB_METHOD ? createInflate() : createInflateRaw()))],
  ['br', withZlib(() => createBrotliDecompress())],
  ['zstd', decodeZstd],
]);
/** Each coding costs a decoder's memory. */
const MAX_CODINGS = 3;

export function canDecode(coding: string): boolean {
  return DECODERS.has(coding);
}

/** Undoes the codings, which are given in the order in which they were applied, and then goes through `next`. */
export function decodeInto(codings: readonly string[], next: Transform): Duplex {
  return Duplex.from(async function* (body: AsyncIterable<Buffer>) {
    if (codings.length > MAX_CODINGS) throw new Error('the reply has too many content codings');
    const plain = codings.reduceRight((coded, coding) => DECODERS.get(coding)?.(coded) ?? coded, body);
    yield* pipeline(plain, next, () => {});
  });
}

/** An empty body is no error. One that stops short is, since the client could not tell once it has been decoded. */
function withZlib(create: (firstByte: number) => Transform): Decoder {
  return async function* (body) {
    const chunks = body[Symbol.asyncIterator]();
    const first = await chunks.next();
    if (first.done) return;
    const decoder = create(first.value[0] ?? 0);
    decoder.write(first.value);
    yield* pipeline({ [Symbol.asyncIterator]: () => chunks }, decoder, () => {});
  };
}

/** Node 20 has no zstd, and the library's memory can be bounded only for a whole body. */
async function* decodeZstd(body: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
  const whole = new BodyBuffer();
  try {
    for await (const chunk of body) whole.push(chunk);
    const plain = decode(whole.bytes, 'zstd');
    if (plain.length > 0) yield plain;
  } finally {
    whole.release();
  }
}
