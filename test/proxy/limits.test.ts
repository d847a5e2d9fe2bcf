import { once } from 'node:events';
import { describe, expect, it } from 'vitest';
import { clientHello } from './hello.ts';
import { allowing, echoServer, eventually, fakeTime, inFakeTime, startRig } from './rig.ts';

describe('what is not a request', () => {
  it.each([
    ['binary noise', Buffer.of(0xff, 0x00), 'not an HTTP request'],
    ['a short request line', 'GET /\r\n', 'the request line is not'],
    ['a broken header', 'CONNECT a.test:443 HTTP/1.1\r\nno colon\r\n\r\n', 'a header line is not'],
    ['TLS', clientHello('localhost'), 'must start with http://'],
    ['SOCKS4', Buffer.of(4, 1, 0, 80, 0, 0, 0, 1, 0), 'use socks5h://'],
  ])('is refused at once, with a cause and an event: %s', async (_case, bytes, cause) => {
    const rig = await startRig('');
    const reply = await rig.ask(bytes).reply();
    expect(reply).toMatch(/^HTTP\/1.1 400/);
    expect(reply).toContain(cause);
    expect(rig.reasons()).toEqual(['deny malformed']);
  });

  it('is an event when it is cut short', async () => {
    const rig = await startRig('');
    rig.client().socket.end('CONNECT a.test:443 HTTP/1.1\r\n');
    await eventually(() => expect(rig.events).toMatchObject([{ channel: 'connect', reason: 'malformed' }]));
  });

  it('is no event when not one byte was sent', async () => {
    fakeTime();
    const rig = await startRig('', { limits: { headMs: 1000 } });
    const [probe, silent] = [rig.client(), rig.client()];
    probe.socket.end();
    await inFakeTime(() => expect(silent.socket.readableEnded).toBe(true));
    expect(await Promise.all([probe.reply(), silent.reply()])).toEqual(['', '']);
    expect(rig.events).toEqual([]);
  });
});

describe.each([
  ['the first request', ''],
  ['a later request', 'GET http://other.test/ HTTP/1.1\r\n\r\n'],
])('%s of a connection', (_which, earlier) => {
  async function clientAfter(rig) {
    return earlier ? rig.ask(earlier).sees('will not help') : rig.client();
  }

  it('may not have too large a head', async () => {
    const rig = await startRig('');
    const client = (await clientAfter(rig)).send(
      `GET http://a.test/ HTTP/1.1\r\nCookie: ${'x'.repeat(70_000)}\r\n\r\n`,
    );
    await client.reply();
    expect(rig.events.at(-1)).toMatchObject({ reason: 'limit', detail: 'a request head of more than 65536 bytes' });
    expect(client.text).toContain('HTTP/1.1 431');
  });

  it('may not take too long', async () => {
    fakeTime();
    const rig = await startRig('', { limits: { headMs: 2000 } });
    const client = (await clientAfter(rig)).send('GET http://a.test/ HTTP/1.1\r\n');
    await inFakeTime(() => expect(client.text).toContain('HTTP/1.1 408'));
    expect(rig.events.at(-1)).toMatchObject({ reason: 'limit' });
  });
});

describe('at the connection limit', () => {
  it('a new tunnel is refused by name, and the open ones go on', async () => {
    const { port } = await echoServer();
    const rig = await startRig(allowing('allowed.test', port), { limits: { connections: 1 } });
    const open = await rig.tunnel(`allowed.test:${port}`);
    expect(await rig.connect(`allowed.test:${port}`).reply()).toMatch(/^HTTP\/1.1 503 .*too many open connections/s);
    expect(rig.events[1]).toMatchObject({ host: 'allowed.test', reason: 'limit' });
    await open.send('ping').sees('ping');
  });

  it('the slowest unfinished request makes room', async () => {
    const { port } = await echoServer();
    const rig = await startRig(allowing('allowed.test', port), { limits: { connections: 1 } });
    const slow = rig.ask('CONNECT allowed');
    await once(slow.socket, 'connect');
    await (await rig.tunnel(`allowed.test:${port}`)).send('ping').sees('ping');
    await slow.reply();
    expect(rig.reasons()).toEqual(['deny limit', 'allow listed']);
  });
});

it('an internal error drops the connection, and the proxy goes on', async () => {
  const server = await echoServer();
  const broken = () => {
    throw new Error('broken');
  };
  const names = { 'now.test': broken, 'later.test': async () => broken() };
  const rig = await startRig(`allow: ["now.test:${server.port}", later.test]`, { names });
  const clients = [
    rig.connect(`now.test:${server.port}`),
    rig.connect('later.test:443'),
    rig.ask('GET http://later.test/ HTTP/1.1\r\n\r\n'),
  ];
  expect(await Promise.all(clients.map((client) => client.reply()))).toEqual(['', '', '']);
  expect(rig.faults.splice(0)).toHaveLength(3);
  expect(server.sockets).toEqual([]);
  expect(await rig.connect('other.test:443').reply()).toContain('403');
});
