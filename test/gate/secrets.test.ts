import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { brotliCompressSync, deflateRawSync, deflateSync, gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Receiver, Sender } from 'ws';
import { placeholderFor } from '../../gate/secrets/placeholder.ts';
import { Replacer } from '../../gate/secrets/replacer.ts';
import { callerOf, connectTo, policyOf, requestTo, startGate } from './rig.ts';

const VALUE = 'sk-made/up+value$&-for-this-test';
const PLACEHOLDER = placeholderFor('KEY', VALUE);
const POLICY = (positions) => `
allow: [allowed.test, other.test, "localhost:8080"]
secrets: { KEY: { hosts: [allowed.test, localhost], in: [${positions}] } }`;

async function withSecret(positions = 'header', value = VALUE) {
  vi.stubEnv('KEY', value);
  onTestFinished(() => void vi.unstubAllEnvs());
  const note = vi.fn();
  const rig = await startGate(POLICY(positions), { names: { 'other.test': '198.51.100.11' }, note });
  /** The request as it goes upstream, with the swap that its reply goes through. */
  async function send(url, ...headers) {
    const attempt = requestTo(url, { headers });
    const { secrets: swap } = await rig.ask(attempt);
    return { swap, ...(swap?.request(attempt.request.target, headers) ?? { target: attempt.request.target, headers }) };
  }
  return { ...rig, send, note };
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

  test('stays the same when a reload brings a new value, and still stands for the old one in replies', async () => {
    const { gate, send } = await withSecret();
    vi.stubEnv('KEY', 'another-and-much-longer-value-than-the-first-one');
    gate.reload(await policyOf(POLICY('header')));
    expect((await send('https://allowed.test/', 'X-Key', PLACEHOLDER)).headers[1]).toMatch(/^another-/);
    gate.reload(await policyOf(POLICY('header')));
    expect((await send('https://allowed.test/')).swap.fields([VALUE])).toEqual([PLACEHOLDER]);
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

  test('the reply is asked for uncompressed', async () => {
    const { send } = await withSecret();
    const hiding = ['accept-encoding', 'zstd', 'Sec-WebSocket-Extensions', 'permessage-deflate'];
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

  test('a real value in a command line is not recorded', async () => {
    const { ask, events } = await withSecret();
    const info = { pid: 7, command: `curl /${VALUE}`, parents: [{ pid: 6, command: `start ${VALUE}` }] };
    await ask(connectTo('other.test'), callerOf('agent', { process: { info } }));
    expect(events[0].process).toEqual({ pid: 7, command: 'curl /***', parents: [{ pid: 6, command: 'start ***' }] });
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
    ['a form', 'pass+w%2F%3Cord%3E%2B%3D%26'],
    ["Python's quote", 'pass%20w/%3Cord%3E%2B%3D%26'],
    ['lower-case percent signs', 'pass%20w%2f%3cord%3e%2b%3d%26'],
    ["Go's JSON", 'pass w/\\u003cord\\u003e+=\\u0026'],
    ["Gson's JSON", 'pass w/\\u003cord\\u003e+\\u003d\\u0026'],
    [".NET's JSON", 'pass w/\\u003Cord\\u003E\\u002B=\\u0026'],
    ['HTML', 'pass w/&lt;ord&gt;+=&amp;'],
  ])('is found as %s spells it', async (_, spelled) => {
    const { send, gate } = await withSecret('header', 'pass w/<ord>+=&');
    const { body } = (await send('https://allowed.test/')).swap.response(200, []);
    expect(await through(body, [Buffer.from(spelled)])).toBe(gate.vault.placeholders.KEY);
  });

  test.each([
    ["Python's quote", 'it%27s%20%22a/b%22%21'],
    ["Go's QueryEscape", 'it%27s+%22a%2Fb%22%21'],
    ['rawurlencode', 'it%27s%20%22a%2Fb%22%21'],
    ["Python's html.escape", 'it&#x27;s &quot;a/b&quot;!'],
    ['Jinja', 'it&#39;s &#34;a/b&#34;!'],
  ])('with quotes is found as %s spells it', async (_, spelled) => {
    const { send, gate } = await withSecret('header', `it's "a/b"!`);
    const { body } = (await send('https://allowed.test/')).swap.response(200, []);
    expect(await through(body, [Buffer.from(spelled)])).toBe(gate.vault.placeholders.KEY);
  });

  test('is not taken for a length or a range that has the digits of a short value', async () => {
    const { send, gate } = await withSecret('header', '1234');
    const framing = ['Content-Length', '1234', 'Content-Range', 'bytes 0-1233/12345'];
    const { headers } = (await send('https://allowed.test/')).swap.response(206, [...framing, 'X-Pin', '1234']);
    expect(headers).toEqual([...framing, 'X-Pin', gate.vault.placeholders.KEY]);
  });

  test('is not left in the payload of a JWT', async () => {
    const { send } = await withSecret('header', 'a-value-with-???-and->>>');
    const { body } = (await send('https://allowed.test/')).swap.response(200, []);
    const payload = Buffer.from('{"key":"a-value-with-???-and->>>"}').toString('base64url');
    expect(Buffer.from(await through(body, [Buffer.from(payload)]), 'base64url').toString()).toContain('utgate0');
  });

  /** One frame with one uncompressed block. */
  const zstd = (text) =>
    Buffer.concat([
      Buffer.from('28b52ffd0000', 'hex'),
      Buffer.of((text.length << 3) | 1, text.length >> 5, 0),
      Buffer.from(text),
    ]);

  test.each([
    ['gzip', gzipSync],
    ['deflate', deflateSync],
    ['deflate', deflateRawSync],
    ['br', brotliCompressSync],
    ['zstd', zstd],
    ['gzip,aws-chunked', gzipSync],
    ['GZIP, br', (text) => brotliCompressSync(gzipSync(text))],
  ])('is found in a reply that is compressed with %s all the same', async (coding, compress) => {
    const { headers, body } = await replyOf(200, 'Content-Encoding', coding, 'Content-Length', '9', 'A', 'b');
    expect(headers).toEqual(['A', 'b']);
    expect(await through(body, byteByByte(compress(`key ${VALUE}.`)))).toBe(`key ${PLACEHOLDER}.`);
    expect(await through((await replyOf(200, 'Content-Encoding', coding)).body, [])).toBe('');
  });

  test.each([
    ['gzip', Buffer.from(VALUE)],
    ['zstd', Buffer.from(VALUE)],
    ['gzip,gzip,gzip,gzip', gzipSync(gzipSync(gzipSync(gzipSync('deep'))))],
    ['gzip', gzipSync('cut short').subarray(0, -9)],
    ['br', brotliCompressSync('cut short').subarray(0, -2)],
  ])('in %s that is broken or cut short fails the reply', async (coding, bytes) => {
    const { body } = await replyOf(200, 'Content-Encoding', coding);
    await expect(through(body, [bytes])).rejects.toThrow();
  });

  test.each(['UTF-8', 'aws-chunked', 'constructor'])(
    'is sought as it is under the unknown coding %s',
    async (coding) => {
      const { send, note } = await withSecret();
      const { headers, body } = (await send('https://allowed.test/')).swap.response(200, ['Content-Encoding', coding]);
      expect([headers[1], await through(body, [Buffer.from(VALUE)])]).toEqual([coding, PLACEHOLDER]);
      expect(note).toHaveBeenCalledWith(expect.stringContaining('cannot undo'));
    },
  );

  test('keeps Content-Length only where no swap changes a length', async () => {
    const lengthOf = async (value) => {
      const { send } = await withSecret('header', value);
      return (await send('https://allowed.test/')).swap.response(200, ['Content-Length', '9']).headers;
    };
    expect(await lengthOf(`ghp_${'Q'.repeat(36)}`)).toEqual(['Content-Length', '9']);
    expect(await lengthOf('short')).toEqual([]);
  });

  test('does not hold back an event of a stream, or a message of another protocol that ends as the secret starts', async () => {
    const [events, frames] = [(await replyOf(200)).body, (await replyOf(101)).body];
    events.write('data: one\n\n');
    frames.write('yes');
    expect([String(events.read()), String(frames.read())]).toEqual(['data: one\n\n', 'yes']);
  });

  test('changes no length in an unknown protocol', async () => {
    const { send } = await withSecret('header', 'tiny-one');
    const { body } = (await send('https://allowed.test/')).swap.response(101, []);
    expect(await through(body, [Buffer.from('<tiny-one>')])).toBe('<outgate0>');
  });
});

describe('a range', () => {
  const FILE = `${'a'.repeat(150)}${VALUE}${'z'.repeat(150)}`;
  const SHOWN = FILE.replace(VALUE, PLACEHOLDER);

  /** Asks a server that sends at most `cap` bytes of a range. */
  async function fetchRange(send, range, cap = FILE.length) {
    const { headers, swap } = await send('https://allowed.test/', 'X-Key', PLACEHOLDER, 'Range', `bytes=${range}`);
    const [, from, to] = /(\d*)-(\d*)/.exec(headers.at(-1));
    const start = from ? Number(from) : Math.max(0, FILE.length - to);
    const part = FILE.slice(start, from && to ? Number(to) + 1 : undefined).slice(0, cap);
    const reply = swap.response(206, ['Content-Range', `bytes ${start}-${start + part.length - 1}/${FILE.length}`]);
    return [reply.status, reply.headers[1], Number(reply.headers[3]), await through(reply.body, [Buffer.from(part)])];
  }

  test('is served as that part of the swapped whole, so no piece of an echo gets out', async () => {
    const { send } = await withSecret();
    const end = FILE.length - 1;
    const position = fc.integer({ min: 0, max: end });
    await fc.assert(
      fc.asyncProperty(position, fc.nat(40), async (first, more) => {
        const forms = [
          [`${first}-${first + more}`, Math.min(end, first + more)],
          [`${first}-`, end],
          [`-${FILE.length - first}`, end],
        ];
        for (const [range, last] of forms) {
          const text = SHOWN.slice(first, last + 1);
          expect(await fetchRange(send, range)).toEqual([
            206,
            `bytes ${first}-${last}/${FILE.length}`,
            text.length,
            text,
          ]);
        }
      }),
      { seed: 13, numRuns: 80 },
    );
  });

  test('past the end is refused as the server would have, which ends a resumed download', async () => {
    const { send } = await withSecret();
    expect(await fetchRange(send, `${FILE.length}-`)).toEqual([416, `bytes */${FILE.length}`, 0, '']);
  });

  test('that the server ends inside an echo stops before it', async () => {
    const { send } = await withSecret();
    expect((await fetchRange(send, '0-', 170))[3]).toMatch(/^a+$/);
  });

  test.each([
    ['bytes=0-1,5-6', []],
    ['bytes=9-2', []],
    ['items=0-24', ['Range', 'items=0-24']],
  ])('of %s goes on as %j', async (range, sent) => {
    const { send } = await withSecret();
    expect((await send('https://allowed.test/', 'X-Key', PLACEHOLDER, 'Range', range)).headers.slice(4)).toEqual(sent);
  });
});

describe('a WebSocket', () => {
  const [continuation, text, binary, ping] = [0, 1, 2, 9];
  const frame = (opcode, data, fin = true, more = {}) =>
    Buffer.concat(Sender.frame(Buffer.from(data), { opcode, fin, ...more }));

  async function socketWith(value = VALUE) {
    const { send, gate } = await withSecret('header', value);
    const { body } = (await send('https://allowed.test/')).swap.response(101, ['Upgrade', 'WebSocket']);
    async function messagesOf(chunks) {
      const [receiver, messages] = [new Receiver({ allowSynchronousEvents: true }), []];
      for (const event of ['message', 'ping']) receiver.on(event, (data) => messages.push(String(data)));
      receiver.write(Buffer.from(await through(body, chunks), 'latin1'));
      return messages;
    }
    return { body, messagesOf, placeholder: gate.vault.placeholders.KEY };
  }

  test('has an echo swapped back across fragments, and in the control frames between them', async () => {
    const { messagesOf } = await socketWith();
    const frames = [
      frame(text, `<${VALUE.slice(0, 9)}`, false),
      frame(ping, VALUE),
      frame(continuation, `${VALUE.slice(9)}>`),
    ];
    expect(await messagesOf(byteByByte(Buffer.concat(frames)))).toEqual([PLACEHOLDER, `<${PLACEHOLDER}>`]);
  });

  test('gets the whole placeholder in text, and no change of length in binary', async () => {
    const { messagesOf, placeholder } = await socketWith('tiny-one');
    expect(await messagesOf([frame(text, 'tiny-one'), frame(binary, 'tiny-one')])).toEqual([placeholder, 'outgate0']);
  });

  test('holds back no message that ends as the secret starts, which would let it be guessed', async () => {
    const { body } = await socketWith();
    for (const sent of [frame(text, VALUE.slice(0, -1)), frame(binary, 'x'.repeat(300)), frame(text, '')]) {
      body.write(sent);
      expect(body.read()).toEqual(sent);
    }
  });

  test('carries a long message whole, with an echo wherever it is cut', async () => {
    const { messagesOf } = await socketWith();
    const long = VALUE.repeat(20_000);
    const [message] = await messagesOf([frame(text, `.${long}`)]);
    expect(message === `.${PLACEHOLDER.repeat(20_000)}`).toBe(true);
  });

  test.each([{ rsv1: true }, { mask: true }])('fails on a frame with %j, which cannot be searched', async (more) => {
    const { messagesOf } = await socketWith();
    await expect(messagesOf([frame(text, VALUE, true, more)])).rejects.toThrow();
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
      expect(await through(replacer.stream('text'), bytes)).toBe(replacer.replace(texts.join('')));
      expect(await through(sameLength.stream('interactive'), bytes)).toBe(sameLength.replace(texts.join('')));
    }),
    { seed: 13, numRuns: 300 },
  );
});
