import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { request as httpRequest } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import { buffer } from 'node:stream/consumers';
import { describe, expect, it } from 'vitest';
import { parsePolicy } from '../../../policy/parse.ts';
import { InProcessAuthority } from '../../support/certificates.ts';
import {
  allowing,
  basic,
  echoServer,
  eventually,
  fakeTime,
  inFakeTime,
  listen,
  startRig,
  tcpServer,
  webServer,
} from '../rig.ts';

async function allowed(server, options?) {
  const rig = await startRig(allowing('allowed.test', server.port), options);
  const url = `http://allowed.test:${server.port}`;
  const get = (path = '/', headers = '') => rig.ask(`GET ${url}${path} HTTP/1.1\r\n${headers}\r\n`);
  return { server, rig, url, get };
}

const site = async (handle?, options?) => allowed(await webServer(handle), options);
const rawSite = async (reply) =>
  allowed(await tcpServer((socket) => socket.once('data', () => socket.write(reply, 'latin1'))));
const mirror = (request, response) => request.pipe(response);
const digest = (bytes) => createHash('sha256').update(bytes).digest('hex');

describe('a plain request', () => {
  it.each(['/@scope%2fname', '/a//b', '/a/../b/./%2e%2e?x=%zz&y=|', '/\\other.test'])(
    'keeps its path %s',
    async (path) => {
      const { server, get } = await site();
      await get(path).sees('hello');
      expect(server.requests[0].url).toBe(path);
    },
  );

  it('is recorded without its query, with its bytes', async () => {
    const { rig, get } = await site();
    await get('/simple/boto3/?token=hunter2').sees('hello');
    expect(rig.events).toMatchObject([{ channel: 'http', protocol: 'http', method: 'GET', path: '/simple/boto3/' }]);
    expect(JSON.stringify(rig.events)).not.toContain('hunter2');
    expect(rig.outcomes[0]).toMatchObject({ ended: 'closed', address: '127.0.0.1' });
    expect(rig.outcomes[0].bytesReceived).toBeGreaterThan('hello'.length);
  });

  it('is decided by itself on a kept-alive connection, with its own origin', async () => {
    const { server, rig, url, get } = await site();
    const client = await get('/', basic('runtime:x')).sees('hello');
    await client
      .send(`GET http://other.test/ HTTP/1.1\r\nHost: allowed.test\r\n${basic('agent:x')}\r\n`)
      .sees('will not help');
    client.send(`GET ${url}/third HTTP/1.1\r\nConnection: close\r\n\r\n`);
    expect((await client.reply()).match(/HTTP\/1.1 \d+/g)).toEqual(['HTTP/1.1 200', 'HTTP/1.1 403', 'HTTP/1.1 200']);
    expect(rig.events.map((event) => event.origin)).toEqual(['runtime', 'agent', 'unknown']);
    expect(server.requests.map((request) => request.url)).toEqual(['/', '/third']);
  });

  it('may be followed by a CONNECT on the same connection', async () => {
    const { port } = await echoServer();
    const rig = await startRig(allowing('allowed.test', port));
    const client = await rig.ask('GET http://other.test/ HTTP/1.1\r\n\r\n').sees('will not help');
    await client.send(`CONNECT allowed.test:${port} HTTP/1.1\r\n\r\nearly`).sees('established\r\n\r\nearly');
    await client.send(' late').sees('early late');
    expect(rig.reasons()).toEqual(['deny unlisted', 'allow listed']);
  });

  it('loses its hop-by-hop headers, and takes its Host from the URL', async () => {
    const { server, rig, url } = await site(mirror);
    const hopByHop = `${basic('agent:x')}Proxy-Connection: keep-alive\r\nConnection: X-Hop\r\nX-Hop: 1\r\nTE: trailers\r\n`;
    const head = `PUT ${url}/ HTTP/1.1\r\nHost: other.test\r\n${hopByHop}Expect: 100-continue\r\nContent-Length: 4\r\n`;
    const client = await rig.ask(`${head}X-Kept: one\r\nx-kept: two\r\n\r\n`).sees('100 Continue');
    await client.send('body').sees('body');
    const [{ headers, rawHeaders }] = server.requests;
    expect(Object.keys(headers).sort()).toEqual(['content-length', 'expect', 'host', 'x-kept']);
    expect(headers.host).toBe(`allowed.test:${server.port}`);
    expect(rawHeaders.join()).toContain('X-Kept,one,x-kept,two');
  });

  it('gets no 100 when it is refused', async () => {
    const rig = await startRig('');
    const client = rig.ask('PUT http://other.test/ HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 4\r\n\r\n');
    expect(await client.reply()).toMatch(/^HTTP\/1.1 403/);
  });

  it.each([
    ['a chunked DELETE', 'DELETE', 'Transfer-Encoding: chunked\r\n\r\n4\r\nbody\r\n0\r\n\r\n'],
    ['a length that Connection names', 'POST', 'Connection: Content-Length\r\nContent-Length: 4\r\n\r\nbody'],
    ['a Trailer header', 'POST', 'Trailer: X-Sum\r\nContent-Length: 4\r\n\r\nbody'],
    ['an offer of h2c', 'POST', 'Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nContent-Length: 4\r\n\r\nbody'],
  ])('keeps its body with %s', async (_case, method, rest) => {
    const { server, rig, url } = await site(mirror);
    await rig.ask(`${method} ${url}/ HTTP/1.1\r\n${rest}`).sees('body');
    expect(server.requests[0].headers.upgrade).toBeUndefined();
  });

  it('streams large bodies both ways', async () => {
    const { rig, url } = await site(mirror);
    const payload = randomBytes(20_000_000);
    const request = httpRequest({ port: rig.port, host: '127.0.0.1', method: 'POST', path: `${url}/`, agent: false });
    const [response] = await once(request.end(payload), 'response');
    expect(digest(await buffer(response))).toBe(digest(payload));
    expect(rig.outcomes[0].bytesSent).toBeGreaterThan(payload.length);
  });

  it('that could be framed in two ways is refused', async () => {
    const { server, rig, url } = await site();
    const client = rig.ask(`POST ${url}/ HTTP/1.1\r\nContent-Length: 4\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n`);
    expect(await client.reply()).toContain('X-Outgate-Reason: malformed');
    expect(rig.reasons()).toEqual(['deny malformed']);
    expect(server.requests).toEqual([]);
  });

  it('whose chunks do not parse is refused, and never reaches the server whole', async () => {
    const { server, rig, url } = await site((request) => request.resume().on('error', () => {}));
    const client = rig.ask(`POST ${url}/ HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n`);
    await eventually(() => expect(server.requests).toHaveLength(1));
    await client.send('1\r\ntoo long\r\n0\r\n\r\n').reply();
    await eventually(() => expect(server.requests[0].aborted).toBe(true));
    expect(rig.reasons()).toEqual(['allow listed', 'deny malformed']);
  });

  it('that is accepted early still delivers its body', async () => {
    const answer = (socket) =>
      socket.once('data', () => socket.write('HTTP/1.1 202 OK\r\nContent-Length: 2\r\n\r\nok'));
    const { server, rig, url } = await allowed(await tcpServer(answer));
    (await rig.ask(`POST ${url}/ HTTP/1.1\r\nContent-Length: 4\r\n\r\n`).sees('\r\nok')).send('body');
    await eventually(() =>
      expect([server.received().toString().slice(-4), rig.endings()]).toEqual(['body', ['closed']]),
    );
  });

  it.each([
    ['/dns-query?dns=AAABAAABAAAAAAAAAWEEdGVzdAAAAQAB', ''],
    ['/dns-query?name=test', ''],
    ['/any?dns=AAABAAABAAAAAAAAAWEEdGVzdAAAAQAB', ''],
    ['/resolve?name=api.test&type=A', ''],
    ['/any', 'Content-Type: application/dns-message\r\n'],
    ['/any?name=a.test', 'Accept: */*\r\nAccept: application/dns-json\r\n'],
  ])('that is DoH (%s %j) is refused on any host', async (path, headers) => {
    const { server, rig, get } = await site();
    await get(path, headers).sees('X-Outgate-Reason: encrypted-dns');
    expect(rig.events).toMatchObject([{ category: 'encrypted-dns', verdict: 'deny' }]);
    expect([server.requests, rig.lookups]).toEqual([[], []]);
  });

  it.each([
    '/search?dns=bind9',
    '/resolve?name=left-pad',
    '/docs/dns-query.html',
    '/dns-query',
    '/simple/dns-query/',
    '/repos/a/dns-query?page=2',
  ])('for %s is not DoH', async (path) => {
    const { rig, get } = await site();
    await get(path).sees('hello');
    expect(rig.reasons()).toEqual(['allow listed']);
  });

  it('for https is never sent in the clear, nor to a server that cannot prove its name', async () => {
    const server = await listen(
      createHttpsServer(new InProcessAuthority().issue('allowed.test'), (_, response) => response.end('secret')),
    );
    const { rig } = await allowed(server);
    const client = await rig.ask(`GET https://allowed.test:${server.port}/ HTTP/1.1\r\n\r\n`).sees('beyond outgate');
    expect(client.text).toMatch(/^HTTP\/1.1 502 .*TLS could not be established \(UNABLE_TO/);
    expect(rig.endings()).toEqual(['tls-failed']);
  });

  it('for outgate itself is answered without an event', async () => {
    const control = async ({ url, body }) => ({ status: 200, json: [url.pathname, body.toString()] });
    const rig = await startRig('', { control });
    await rig.ask('POST http://outgate.invalid/hook HTTP/1.1\r\nContent-Length: 2\r\n\r\n{}').sees('["/hook","{}"]');
    expect(rig.events).toEqual([]);
  });
});

describe('a response', () => {
  it('is flushed at once, head and events, and may then be silent past every limit', async () => {
    const streams = [];
    const wait = fakeTime();
    const { get } = await site((_, response) => streams.push(response) && response.flushHeaders());
    const client = await get().sees('200 OK');
    const [stream] = streams;
    stream.write('data: one\n\n');
    await client.sees('data: one');
    wait(3600);
    stream.end('data: two\n\n');
    expect((await client.sees('data: two')).error).toBeUndefined();
  });

  it.each(['Transfer-Encoding: chunked\r\n\r\n4\r\npart\r\n', 'Content-Length: 9\r\n\r\npart'])(
    'that dies after %j is seen to fail',
    async (rest) => {
      const { server, rig, get } = await rawSite(`HTTP/1.1 200 OK\r\n${rest}`);
      const client = await get().sees('part');
      server.sockets[0].end();
      await client.reply();
      expect(client.error).toBe('ECONNRESET');
      expect(rig.endings()).toEqual(['upstream-reset']);
    },
  );

  it('that ends with its connection arrives whole at a slow reader', async () => {
    const body = randomBytes(12_000_000);
    const head = Buffer.from('HTTP/1.0 200 OK\r\n\r\n');
    const { rig, url } = await allowed(
      await tcpServer((socket) => socket.once('data', () => socket.end(Buffer.concat([head, body])))),
    );
    const [response] = await once(
      httpRequest({ port: rig.port, host: '127.0.0.1', path: `${url}/`, agent: false }).end(),
      'response',
    );
    await eventually(() => expect(response.socket.isPaused()).toBe(true));
    expect(digest(await buffer(response))).toBe(digest(body));
  });

  it.each(['destroy', 'resetAndDestroy'])('is ended upstream when the client leaves by %s', async (leave) => {
    fakeTime();
    const { server, rig, get } = await site((_, response) => response.write('first'));
    (await get().sees('first')).socket[leave]();
    await inFakeTime(() => expect(server.sockets[0].closed).toBe(true));
    expect(rig.endings()).toEqual(['client-reset']);
  });

  it('reaches a client that half-closed behind its request, however slow the server', async () => {
    const wait = fakeTime();
    const responses = [];
    const { get } = await site((_, response) => responses.push(response));
    const client = get();
    client.socket.end();
    await eventually(() => expect(responses).toHaveLength(1));
    wait(600);
    responses[0].end('late');
    expect(await client.reply()).toMatch(/^HTTP\/1.1 200 OK.*late$/s);
  });

  it('is cut by a policy that no longer allows it', async () => {
    const { server, rig, get } = await site((_, response) => response.write('first'));
    const client = await get().sees('first');
    rig.gate.reload(parsePolicy(''));
    await client.reply();
    await eventually(() => expect(server.sockets[0].closed).toBe(true));
    expect(rig.endings()).toEqual(['refused']);
  });

  it.each([
    ['HTTP/1.1 099 Odd\r\nContent-Length: 2\r\n\r\nok', /^HTTP\/1.1 502/],
    ['HTTP/1.1 200 O\x01K\r\nContent-Length: 2\r\n\r\nok', /^HTTP\/1.1 200 \r\n.*ok$/s],
    ['HTTP/1.1 200 OK\r\nTrailer: X-Sum\r\nContent-Length: 2\r\n\r\nok', /^HTTP\/1.1 200 OK\r\n.*ok$/s],
    ['HTTP/1.1 200 OK\r\nX-Odd: a\x00b\r\nContent-Length: 2\r\n\r\nok', /^HTTP\/1.1 502/],
    [
      'HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 Fine\r\nContent-Length: 2\r\n\r\nok',
      /^HTTP\/1.1 200 Fine\r\n.*ok$/s,
    ],
    [
      'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\nX-Sum: 1\r\n\r\n',
      /ok\r\n0\r\nX-Sum: 1\r\n\r\n$/,
    ],
    [
      'HTTP/1.1 200 OK\r\nSet-Cookie: a\r\nSet-Cookie: \xe9\r\nContent-Length: 0\r\n\r\n',
      /Set-Cookie: a\r\nSet-Cookie: \xe9\r\n/,
    ],
    ['HTTP/1.1 101 Unasked\r\nConnection: upgrade\r\nUpgrade: raw\r\n\r\n', /^HTTP\/1.1 502/],
    ['SSH-2.0-banner\r\n', /^HTTP\/1.1 502/],
  ])('of %j is a clean reply or a 502', async (reply, expected) => {
    const { get } = await rawSite(reply);
    expect(await get('/', 'Connection: close\r\n').reply()).toMatch(expected);
  });
});

describe('a WebSocket upgrade', () => {
  const upgrade = 'Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Key: a2V5\r\n';

  it('becomes a raw relay with nothing lost', async () => {
    const accepted =
      'HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n\x81\x05first';
    const { server, rig, url } = await rawSite(accepted);
    const client = await rig.ask(`GET ${url}/ws HTTP/1.1\r\n${upgrade}${basic('agent:x')}\r\nearly`).sees('first');
    client.send(' late');
    await eventually(() => expect(server.received().toString()).toMatch(/upgrade: websocket.*\r\n\r\nearly late$/is));
    server.sockets[0].end('last');
    expect(await client.reply()).toBe(`${accepted}last`);
    expect(server.received().toString()).not.toMatch(/proxy-authorization/i);
  });

  it('that is declined relays nothing raw', async () => {
    const { server, rig, url } = await rawSite('HTTP/1.1 404 Not Found\r\nContent-Length: 2\r\n\r\nno');
    const client = rig.ask(`GET ${url}/ws HTTP/1.1\r\n${upgrade}\r\nGET /smuggled HTTP/1.1\r\n\r\n`);
    expect(await client.reply()).toMatch(/^HTTP\/1.1 404 Not Found.*no$/s);
    expect(server.received().toString()).not.toContain('smuggled');
  });

  it('to an unlisted host is refused', async () => {
    const rig = await startRig('');
    expect(await rig.ask(`GET ws://other.test/ HTTP/1.1\r\n${upgrade}\r\n`).reply()).toContain(
      'X-Outgate-Reason: unlisted',
    );
  });
});
