// An HTTP/2 client can ask for much with few bytes. Every load here is small and bounded.
import { once } from 'node:events';
import { connect as connectHttp2, createServer } from 'node:http2';
import { createSecureContext } from 'node:tls';
import { describe, expect, it, onTestFinished } from 'vitest';
import { frame, HEADERS, requestHeaders as head, literals, PREFACE } from '../../../bench/endurance/http2-frames.ts';
import { eventually, listen, startRig, turns } from '../rig.ts';
import { authority, inspecting, origin, policyFor, publicAuthority } from '../tls/rig.ts';

async function rawHttp2(options?) {
  const lab = await inspecting(await origin(1), options);
  const socket = await lab.tls({ ALPNProtocols: ['h2'] });
  socket.resume().write(PREFACE);
  const stillServes = async () => expect((await (await lab.client(2)).fetch('/after')).text).toBe('hello');
  return { ...lab, socket, stillServes };
}

describe('an HTTP/2 client', () => {
  it('that opens and resets streams without end loses its connection', async () => {
    const { server, rig, socket, stillServes } = await rawHttp2();
    const cancel = Buffer.of(0, 0, 0, 8);
    const pairs = Array.from({ length: 5000 }, (_, index) => [
      frame('headers', HEADERS.whole, 2 * index + 1, head({})),
      frame('reset', 0, 2 * index + 1, cancel),
    ]);
    socket.write(Buffer.concat(pairs.flat()));
    await eventually(() => expect(socket.readableEnded || socket.destroyed).toBe(true));
    expect(rig.events.length).toBeLessThan(2000);
    expect(rig.reasons()).toContain('deny limit');
    expect(server.sockets.length).toBeLessThan(200);
    await stillServes();
  });

  it('that never ends a header block loses its connection', async () => {
    const { server, socket, stillServes } = await rawHttp2();
    const padding = frame('continuation', 0, 1, Buffer.concat(Array(100).fill(literals({ 'x-pad': 'x'.repeat(100) }))));
    socket.write(Buffer.concat([frame('headers', HEADERS.endStream, 1, head({})), ...Array(200).fill(padding)]));
    await eventually(() => expect(socket.readableEnded || socket.destroyed).toBe(true));
    expect(server.requests).toEqual([]);
    await stillServes();
  });

  it.each([
    ['a line break in a value', head({ 'x-note': 'a\r\nHost: other.test' })],
    ['a space in its path', head({ ':path': '/ HTTP/1.1' })],
    ['a Host beside another authority', head({ host: 'other.test' })],
    ['a Transfer-Encoding', head({ 'transfer-encoding': 'chunked' })],
    ['a length and no body', head({ ':method': 'POST', 'content-length': '5' })],
  ])('cannot smuggle a request to an HTTP/1.1 server with %s', async (_case, fields) => {
    const { server, socket } = await rawHttp2();
    const flags = HEADERS.whole;
    socket.write(
      Buffer.concat([frame('headers', flags, 1, fields), frame('headers', flags, 3, head({ ':path': '/last' }))]),
    );
    await eventually(() => expect(server.requests.map(({ url }) => url)).toContain('/last'));
    for (const { method, rawHeaders } of server.requests)
      expect([method, ...rawHeaders]).toEqual(['GET', 'Host', 'allowed.test']);
  });

  it('has its open streams counted toward the connection limit', async () => {
    const responses = [];
    const server = await origin(1, (_, response) => responses.push(response));
    const { rig, client } = await inspecting(server, { limits: { connections: 11 } });
    const http = await client(2);
    const replies = Array.from({ length: 30 }, () => http.fetch());
    await eventually(() => expect([responses.length, rig.events.length]).toEqual([10, 31]));
    for (const response of responses) response.end();
    expect((await Promise.all(replies)).map(({ status }) => status)).toEqual([
      ...Array(10).fill(200),
      ...Array(20).fill(503),
    ]);
  });

  it('is told how many streams it may open', async () => {
    const { session, fetch } = await (await inspecting(await origin(2), { limits: { streams: 3 } })).client(2);
    await fetch();
    expect(session.remoteSettings.maxConcurrentStreams).toBe(3);
  });

  it("gets a further upstream session once the server's limit on streams is reached", async () => {
    const streams = [];
    const handle = ({ url }, response) => (url === '/' ? response.end() : streams.push(response));
    const server = await origin(2, handle, { settings: { maxConcurrentStreams: 2 } });
    const http = await (await inspecting(server)).client(2);
    await http.fetch();
    for (let opened = 1; opened <= 5; opened++) {
      http.open('/stream');
      await eventually(() => expect(streams).toHaveLength(opened));
    }
    expect(server.sockets).toHaveLength(3);
  });

  it.each(['', 'read-only: true'])('has each cleartext request in a tunnel decided too (%s)', async (rule) => {
    const server = await listen(createServer(({ url }, response) => response.end(url)));
    const rig = await startRig(policyFor(server.port, rule));
    const client = await rig.tunnel(`allowed.test:${server.port}`);
    const { socket } = client;
    // The server sends its SETTINGS first. A client that saw them as well as outgate's would acknowledge both.
    await eventually(() => expect(server.sockets).toHaveLength(1));
    await turns(20);
    expect([client.text, client.error]).toEqual(['', undefined]);
    const session = connectHttp2('http://allowed.test', { createConnection: () => socket });
    onTestFinished(() => session.destroy());
    const statusOf = async (headers) => (await once(session.request(headers).resume(), 'response'))[0][':status'];
    expect([await statusOf({ ':authority': 'other.test' }), await statusOf({})]).toEqual([403, 200]);
  });
});

it('a name for which no certificate may be made yet is refused, never passed unread', async () => {
  const exhausted = { certificate: authority.certificate, contextFor: () => undefined };
  const { server, rig, tls } = await inspecting(await origin(1), { authority: exhausted });
  await expect(tls()).rejects.toThrow();
  expect([rig.reasons(), server.requests]).toEqual([['allow listed', 'deny limit'], []]);
});

it('idle upstream connections are bounded under a flood of names', async () => {
  const server = await origin(1, undefined, {
    SNICallback: (name, done) => done(null, createSecureContext(publicAuthority.issue(name))),
  });
  const { client } = await inspecting(server, { limits: { idleUpstreams: 4 } });
  for (let index = 0; index < 12; index++) await (await client(1, { host: `n${index}.allowed.test` })).fetch();
  await eventually(() => expect(server.sockets.filter(({ closed }) => !closed)).toHaveLength(4));
});
