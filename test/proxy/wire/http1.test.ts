import { createServer } from 'node:http';
import { Duplex } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { endToEnd } from '../../../proxy/http/fields.ts';
import { Http1Client } from '../../../proxy/http1/client.ts';
import { BodyDecoder } from '../../../proxy/wire/http1-body.ts';
import { parseRequestHead } from '../../../proxy/wire/http1-head.ts';

const SEEDED = { seed: 20_261_229, numRuns: 400 };

/** Decodes a body that arrives `step` bytes at a time. Nothing is returned unless it is whole. */
function decode(framing, bytes, step = bytes.length) {
  const decoder = new BodyDecoder(framing);
  const pieces = [];
  let [taken, arrived] = [0, Math.min(step, bytes.length)];
  while (!decoder.isDone) {
    const part = taken < arrived ? decoder.next(bytes.subarray(taken, arrived)) : { status: 'incomplete' };
    if (part.status === 'malformed' || (part.status === 'incomplete' && arrived === bytes.length)) return undefined;
    if (part.status === 'incomplete') arrived = Math.min(arrived + step, bytes.length);
    else taken += part.length;
    if (part.message) pieces.push(part.message);
  }
  return { body: Buffer.concat(pieces).toString('latin1'), trailers: decoder.trailers, taken };
}

it('a chunked body reads the same however the network cuts it, and leaves what follows', () => {
  const chunks = fc.array(fc.string({ minLength: 1, maxLength: 40 }));
  const trailers = fc.constantFrom(undefined, ['X-Sum', '1']);
  const property = fc.property(chunks, trailers, fc.integer({ min: 1, max: 50 }), (chunks, trailers, step) => {
    const framed = chunks.map((chunk) => `0${chunk.length.toString(16)};x=y\r\n${chunk}\r\n`).join('');
    const message = `${framed}0\r\n${trailers ? `${trailers.join(': ')}\r\n` : ''}\r\n`;
    const expected = { body: chunks.join(''), trailers, taken: message.length };
    expect(decode('chunked', Buffer.from(`${message}GET /next`), step)).toEqual(expected);
  });
  fc.assert(property, SEEDED);
});

/** What outgate would send upstream for a request that it has read. */
function forwarded({ method, target, headers, hasBody }, { body, trailers }) {
  const written = [];
  const connection = { attach() {}, onceClosed() {}, write: (chunk) => written.push(chunk) > 0 };
  const outgoing = { method, target, authority: 'allowed.test', headers: endToEnd(headers), hasBody };
  const stream = new Http1Client(connection, {}).request(outgoing, {});
  stream.write(Buffer.from(body, 'latin1'));
  stream.end(trailers);
  return Buffer.concat(written);
}

/** The requests that Node's own parser, llhttp, finds in some bytes. */
async function readByNode(bytes) {
  const requests = [];
  const server = createServer((request) => {
    const seen = { url: request.url, host: request.headers.host, body: '' };
    request.on('data', (chunk) => (seen.body += chunk.toString('latin1'))).on('end', () => requests.push(seen));
  });
  server.on('clientError', (error) => requests.push(error.code));
  const socket = new Duplex({ read() {}, write: (_chunk, _encoding, done) => done() });
  server.emit('connection', socket);
  socket.push(bytes);
  await nextTurn();
  socket.destroy();
  return requests;
}

it('a request with any mix of framing headers is refused, or reaches another parser as exactly what was decided', async () => {
  const names = ['Content-Length', 'content-length', 'Content-Length ', ' Content-Length', 'Transfer-Encoding'];
  const values = [
    '0',
    '4',
    '+4',
    '4, 4',
    '0x4',
    ' 4\t',
    'chunked',
    'CHUNKED',
    'chunked, identity',
    'x\rHost: other.test',
  ];
  const field = fc.oneof(
    fc.tuple(fc.constantFrom(...names, 'X-Note'), fc.constantFrom(...values)).map((pair) => pair.join(':')),
    fc.constantFrom('Connection: Content-Length', 'Connection: Transfer-Encoding', 'Host: other.test'),
  );
  const bodies = fc.constantFrom('body', '4\r\nbody\r\n0\r\n\r\n', '4\nbody\n0\n\n', '0\r\n\r\n');
  let accepted = 0;
  const parts = [fc.array(field, { maxLength: 3 }), fc.constantFrom('\r\n', '\n'), bodies];
  const property = fc.asyncProperty(...parts, async (fields, lineEnd, body) => {
    const head = ['POST /decided HTTP/1.1', ...fields, '', ''].join(lineEnd);
    const bytes = Buffer.from(`${head}${body}GET /smuggled HTTP/1.1\r\nHost: other.test\r\n\r\n`);
    const parsed = parseRequestHead(bytes);
    const decoded = parsed.status === 'complete' && decode(parsed.message.framing, bytes.subarray(parsed.length));
    if (!decoded) return;
    accepted++;
    const expected = [{ url: '/decided', host: 'allowed.test', body: decoded.body }];
    expect(await readByNode(forwarded(parsed.message, decoded))).toEqual(expected);
  });
  await fc.assert(property, SEEDED);
  expect(accepted).toBeGreaterThan(100);
});
