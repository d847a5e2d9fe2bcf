import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { brotliCompressSync, deflateSync, gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { placeholderFor } from '../../gate/secrets/placeholder.ts';
import { Replacer } from '../../gate/secrets/replacer.ts';
import { policyOf, requestTo, startGate } from './rig.ts';

const VALUE = 'sk-made/up+value$&-for-this-test';
const PLACEHOLDER = placeholderFor('KEY', VALUE);
const POLICY = (positions) => `
allow: [allowed.test, other.test, "localhost:8080"]
secrets: { KEY: { hosts: [allowed.test, localhost], in: [${positions}] } }`;

async function withSecret(positions = 'header', value = VALUE) {
  vi.stubEnv('KEY', value);
  onTestFinished(() => void vi.unstubAllEnvs());
  const rig = await startGate(POLICY(positions), { names: { 'other.test': '198.51.100.11' } });
  /** The request as it goes upstream, with the swap that its reply goes through. */
  async function send(url, ...headers) {
    const attempt = requestTo(url, { headers });
    const { secrets: swap } = await rig.ask(attempt);
    return { swap, ...(swap?.request(attempt.request.target, headers) ?? { target: attempt.request.target, headers }) };
  }
  return { ...rig, send };
}

const through = async (stream, chunks) => (await buffer(Readable.from(chunks).pipe(stream))).toString('latin1');
const byteByByte = (bytes) => [...Buffer.from(bytes)].map((byte) => Buffer.of(byte));
const basic = (login) => `Basic ${btoa(login)}`;

describe('a placeholder', () => {
  test.each([
    [`sk-ant-api03-${'Q'.repeat(95)}`, /^sk-ant-api03-[a-z0-9]{95}$/],
    [`sk-ant-oat01-${'Q'.repeat(95)}`, /^sk-ant-oat01-/],
    [`ghp_${'Q'.repeat(36)}`, /^ghp_[a-z0-9]{36}$/],
    [`123456789:${'Q'.repeat(35)}`, /^100000000:[a-z0-9]{35}$/],
    ['5bf66975-d4c7-4bf5-bcc8-b8d8a82ea278', /^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-8[0-9a-f]{3}-[0-9a-f]{12}$/],
    ['ab'.repeat(16), /^[0-9a-f]{32}$/],
    ['eyJhbGciOiJub25lIn0.eyJzdWIiOiJtZSJ9.c2ln', /^eyJ[\w-]+\.eyJ[\w-]+\.\w+$/],
    ['short', /^\w{20}$/],
  ])('for %s has its shape', (value, shape) => {
    expect(placeholderFor('KEY', value)).toMatch(shape);
    expect(placeholderFor('KEY', value)).not.toBe(value);
  });

  test('tells nothing of the value but its kind and length, and differs by name', () => {
    expect(placeholderFor('A', `ghp_${'X'.repeat(36)}`)).toBe(placeholderFor('A', `ghp_${'7y'.repeat(18)}`));
    expect(placeholderFor('A', VALUE)).not.toBe(placeholderFor('B', VALUE));
  });

  test('stays the same when a reload brings a new value', async () => {
    const { gate, send } = await withSecret();
    vi.stubEnv('KEY', 'another-and-much-longer-value-than-the-first-one');
    gate.reload(await policyOf(POLICY('header')));
    expect((await send('https://allowed.test/', 'X-Key', PLACEHOLDER)).headers[1]).toMatch(/^another-/);
  });
});

describe("toward the secret's host", () => {
  test('a header gets the value, and the event only the name', async () => {
    const { send, events } = await withSecret();
    const { headers } = await send('https://allowed.test/', 'Authorization', `Bearer ${PLACEHOLDER}`);
    expect(headers.slice(0, 2)).toEqual(['Authorization', `Bearer ${VALUE}`]);
    expect(events).toMatchObject([{ secret: 'KEY', secretMisuse: undefined }]);
  });

  test('Basic credentials are decoded, swapped and encoded, and their echo is swapped back', async () => {
    const { send } = await withSecret();
    const { headers, swap } = await send('https://allowed.test/', 'Authorization', basic(`git:${PLACEHOLDER}`));
    expect(headers[1]).toBe(basic(`git:${VALUE}`));
    expect(await through(swap.response(200, []).body, byteByByte(`${headers[1]}\n`))).toBe(
      `${basic(`git:${PLACEHOLDER}`)}\n`,
    );
  });

  test.each([
    ['header', `/${PLACEHOLDER}?k=${PLACEHOLDER}`, VALUE],
    ['path', `/${encodeURIComponent(VALUE)}?k=${PLACEHOLDER}`, PLACEHOLDER],
    ['query', `/${PLACEHOLDER}?k=${encodeURIComponent(VALUE)}`, PLACEHOLDER],
  ])('with in: [%s] only that position is swapped', async (position, target, header) => {
    const { send } = await withSecret(position);
    const sent = await send(`https://allowed.test/${PLACEHOLDER}?k=${PLACEHOLDER}`, 'X-Key', PLACEHOLDER);
    expect([sent.target, sent.headers[1]]).toEqual([target, header]);
  });

  test('nothing is swapped in clear, except toward loopback', async () => {
    const { send, events } = await withSecret();
    expect((await send('http://allowed.test/', 'X-Key', PLACEHOLDER)).headers[1]).toBe(PLACEHOLDER);
    expect((await send('http://localhost:8080/', 'X-Key', PLACEHOLDER)).headers[1]).toBe(VALUE);
    expect(events).toMatchObject([
      { secret: undefined, detail: expect.stringContaining('not over TLS') },
      { secret: 'KEY' },
    ]);
  });

  test('the reply is asked for whole and uncompressed', async () => {
    const { send } = await withSecret();
    const hiding = ['accept-encoding', 'zstd', 'Range', 'bytes=0-3', 'Sec-WebSocket-Extensions', 'permessage-deflate'];
    const { headers } = await send('https://allowed.test/', 'X-Key', PLACEHOLDER, ...hiding);
    expect(headers).toEqual(['X-Key', VALUE, 'Accept-Encoding', 'identity']);
  });
});

describe('toward another host', () => {
  test.each([PLACEHOLDER, basic(`${PLACEHOLDER}:`)])('%s goes unchanged, and is marked as misuse', async (field) => {
    const { send, events } = await withSecret();
    expect((await send('https://other.test/', 'Authorization', field)).headers[1]).toBe(field);
    await send('https://unlisted.test/', 'Authorization', field);
    const misuse = { secret: 'KEY', secretMisuse: true };
    expect(events).toMatchObject([
      { ...misuse, verdict: 'allow' },
      { ...misuse, verdict: 'deny' },
    ]);
  });

  test('a real value in a path is not recorded', async () => {
    const { send, events } = await withSecret('header', 'plain words');
    await send('https://other.test/a/plain%20words');
    expect(events[0].path).toBe('/a/***');
  });
});

describe('an echo', () => {
  const replyOf = async (status, ...fields) => {
    const { send } = await withSecret();
    // The request holds no placeholder: a server may repeat what it was sent earlier.
    return (await send('https://allowed.test/')).swap.response(status, fields);
  };

  test('is swapped back in fields, and in a body however it is spelled and cut', async () => {
    const { headers, body } = await replyOf(200, 'X-Echo', `a ${VALUE}`);
    expect(headers).toEqual(['X-Echo', `a ${PLACEHOLDER}`]);
    const echoes = [VALUE, encodeURIComponent(VALUE), VALUE.replace('/', '\\/')];
    expect(await through(body, byteByByte(echoes.join(' ')))).toBe(Array(3).fill(PLACEHOLDER).join(' '));
  });

  test.each(['', 'a', 'ab'])('is not left in base64 after %j', async (before) => {
    const { body } = await replyOf(200);
    const decoded = atob(await through(body, [Buffer.from(btoa(`${before}${VALUE}!`))]));
    expect(decoded).toContain(PLACEHOLDER.slice(1, -1));
  });

  test.each([
    ['gzip', gzipSync],
    ['deflate', deflateSync],
    ['br', brotliCompressSync],
  ])('is found in a reply that is compressed with %s all the same', async (coding, compress) => {
    const { headers, body } = await replyOf(200, 'Content-Encoding', coding, 'Content-Length', '9', 'A', 'b');
    expect(headers).toEqual(['A', 'b']);
    expect(await through(body, byteByByte(compress(`key ${VALUE}.`)))).toBe(`key ${PLACEHOLDER}.`);
  });

  test.each(['zstd', 'gzip, gzip', 'gzip'])('cannot get out in a reply that is unreadable as %s', async (coding) => {
    const { body } = await replyOf(200, 'Content-Encoding', coding);
    await expect(through(body, [Buffer.from(VALUE)])).rejects.toThrow();
  });

  test('keeps Content-Length only where no swap changes a length', async () => {
    const lengthOf = async (value) => {
      const { send } = await withSecret('header', value);
      return (await send('https://allowed.test/')).swap.response(200, ['Content-Length', '9']).headers;
    };
    expect(await lengthOf(`ghp_${'Q'.repeat(36)}`)).toEqual(['Content-Length', '9']);
    expect(await lengthOf('short')).toEqual([]);
  });

  test('does not hold back an event of a stream, or a WebSocket message that ends as the secret starts', async () => {
    const [events, frames] = [(await replyOf(200)).body, (await replyOf(101)).body];
    events.write('data: one\n\n');
    frames.write('yes');
    expect([String(events.read()), String(frames.read())]).toEqual(['data: one\n\n', 'yes']);
  });

  test('changes no length in WebSocket frames', async () => {
    const { send } = await withSecret('header', 'tiny-one');
    const { body } = (await send('https://allowed.test/')).swap.response(101, []);
    expect(await through(body, [Buffer.from('<tiny-one>')])).toBe('<outgate0>');
  });
});

test('a stream is replaced as the whole text is, wherever it is cut', async () => {
  const replacer = new Replacer([
    ['abab', 'X'],
    ['ababba', 'YY'],
    ['bbb', 'ZZZZ'],
  ]);
  const sameLength = new Replacer([['ababba', 'abaXXX']]);
  const chunks = fc.array(fc.stringMatching(/^[ab]{1,7}$/), { maxLength: 12 });
  await fc.assert(
    fc.asyncProperty(chunks, async (texts) => {
      const bytes = texts.map((text) => Buffer.from(text));
      expect(await through(replacer.stream(false), bytes)).toBe(replacer.replace(texts.join('')));
      expect(await through(sameLength.stream(true), bytes)).toBe(sameLength.replace(texts.join('')));
    }),
    { seed: 13, numRuns: 300 },
  );
});
