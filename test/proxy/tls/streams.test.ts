import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { constants } from 'node:http2';
import { connect } from 'node:net';
import { describe, expect, it } from 'vitest';
import { WebSocket, WebSocketServer } from 'ws';
import { parsePolicy } from '../../../policy/parse.ts';
import { parentProxy } from '../../../proxy/upstream/parent-settings.ts';
import { eventually, fakeTime, inFakeTime, tcpServer } from '../rig.ts';
import { inspecting, origin, policyFor, VERSION_PAIRS } from './rig.ts';

const digest = (bytes) => createHash('sha256').update(bytes).digest('hex');
const mirror = (request, response) => request.pipe(response);

describe.each(VERSION_PAIRS)('an HTTP/%i client and an HTTP/%i server', (clientVersion, serverVersion) => {
  async function pair(handle?, options?) {
    const lab = await inspecting(await origin(serverVersion, handle), options);
    return { ...lab, http: await lab.client(clientVersion) };
  }

  it('exchange requests that are each recorded, with their bytes counted once and nothing private', async () => {
    const { server, rig, http } = await pair(mirror);
    const init = { method: 'POST', body: 'private body', headers: { 'x-key': 'private value' } };
    expect(await http.fetch('/@scope%2fname?q=private', init)).toMatchObject({ status: 200, text: 'private body' });
    expect(await http.fetch('/second')).toMatchObject({ status: 200, text: '', cut: false });
    expect(server.requests[0]).toMatchObject({ url: '/@scope%2fname?q=private', httpVersionMajor: serverVersion });

    http.socket.destroy();
    await rig.settled();
    expect(rig.events).toMatchObject([
      { channel: 'connect', verdict: 'allow' },
      { channel: 'https', protocol: 'https', host: 'allowed.test', method: 'POST', path: '/@scope%2fname' },
      { channel: 'https', method: 'GET', path: '/second' },
    ]);
    expect(rig.outcomes).toMatchObject([
      { ended: 'closed', status: 200 },
      { ended: 'closed', status: 200 },
      { ended: 'closed', inspection: 'inspected', bytesSent: 0, bytesReceived: 0 },
    ]);
    expect(rig.transferred.sent).toBe(rig.outcomes[0].bytesSent + rig.outcomes[1].bytesSent);
    expect(JSON.stringify([rig.events, rig.outcomes])).not.toContain('private');
  });

  it('keep the trailers of both directions', async () => {
    const { http } = await pair((request, response) =>
      request.resume().on('end', () => {
        response.write('body');
        response.addTrailers({ 'x-echo': request.trailers['x-sum'] });
        response.end();
      }),
    );
    const init = { method: 'POST', body: 'x', trailers: { 'x-sum': '42' } };
    if (clientVersion === 1) init.headers = { 'transfer-encoding': 'chunked' };
    expect(await http.fetch('/', init)).toMatchObject({ text: 'body', trailers: { 'x-echo': '42' } });
  });

  it('keep repeated headers, and replies that have no body', async () => {
    const { server, http } = await pair((request, response) => {
      response.setHeader('set-cookie', ['a=1', 'b=2']);
      if (serverVersion === 1) response.setHeader('content-type', ['text/plain', 'text/plain']);
      response.writeHead(Number(request.url.slice(1))).end();
    });
    const cookie = clientVersion === 2 ? ['a=1', 'b=2'] : 'a=1; b=2';
    for (const [method, status] of Object.entries({ GET: 304, DELETE: 204, HEAD: 200 })) {
      const reply = await http.fetch(`/${status}`, { method, headers: { cookie } });
      expect(reply).toMatchObject({ status, cut: false, headers: { 'set-cookie': ['a=1', 'b=2'] } });
    }
    expect(server.requests[0].rawHeaders).toContain('a=1; b=2');
  });

  it('stream each event at once, and may be silent for an hour', async () => {
    const wait = fakeTime();
    const streams = [];
    const { http } = await pair((_, response) => streams.push(response) && response.write('data: one\n\n'));
    const exchange = http.open();
    exchange.upload.end();
    const { body } = await exchange.response;
    expect(String((await once(body, 'data'))[0])).toBe('data: one\n\n');
    body.pause();
    wait(3600);
    streams[0].end('data: two\n\n');
    expect(await exchange.whole()).toMatchObject({ text: 'data: two\n\n', cut: false });
  });

  it('never take a server that died in mid-stream for one that finished', async () => {
    const { server, rig, http } = await pair((_, response) => response.write('part'));
    const exchange = http.open();
    exchange.upload.end();
    await exchange.response;
    for (const socket of server.sockets) socket.destroy();
    expect((await exchange.whole()).cut).toBe(true);
    expect(rig.outcomes[0]).toMatchObject({ ended: 'upstream-reset', status: 200 });
  });

  it('never take an upload that was given up for a whole one', async () => {
    const { server, rig, http } = await pair((request) => request.resume().on('error', () => {}));
    http.open('/', { method: 'POST' }).upload.write('part');
    await eventually(() => expect(server.requests).toHaveLength(1));
    http.socket.destroy();
    await eventually(() => expect(server.requests[0].aborted).toBe(true));
    expect(rig.endings()).toContain('client-reset');
  });

  it("end the server's stream when the client leaves", async () => {
    fakeTime();
    const closed = [];
    const { rig, http } = await pair((_, response) => response.on('close', () => closed.push(1)).write('part'));
    const exchange = http.open();
    exchange.upload.end();
    await exchange.response;
    exchange.upload.destroy();
    await inFakeTime(() => expect(closed).toHaveLength(1));
    expect(rig.outcomes.find(({ status }) => status)).toMatchObject({ ended: 'client-reset' });
  });

  it('move a large body both ways at once', async () => {
    const { http } = await pair(mirror);
    const body = Buffer.alloc(6_000_000, randomBytes(100_003));
    expect(digest((await http.fetch('/', { method: 'PUT', body })).bytes)).toBe(digest(body));
  });

  it('make the server wait for a client that does not read', async () => {
    const piece = Buffer.alloc(2 ** 20);
    let written = 0;
    const pour = (response) => response.write(piece, (error) => error || (++written < 200 && pour(response)));
    const { http } = await pair((_, response) => pour(response));
    const exchange = http.open();
    exchange.upload.end();
    await exchange.response;
    // Each round trip of another client gives the stalled stream every chance to move.
    const other = await (await inspecting(await origin(1))).client(1);
    for (let before = -1; before !== written; ) {
      before = written;
      for (let trip = 0; trip < 10; trip++) await other.fetch();
    }
    expect(written).toBeLessThan(40);
  });

  it('go on after a refusal, and meet a new policy at the next request', async () => {
    const { server, rig, http } = await pair(undefined, { rule: 'methods: [GET]' });
    const refused = await http.fetch('/', { method: 'POST', body: 'x'.repeat(300_000) });
    expect(refused).toMatchObject({ status: 403, headers: { 'x-outgate-reason': 'request' } });
    expect((await http.fetch('/kept')).status).toBe(200);
    rig.gate.reload(parsePolicy(policyFor(server.port, 'paths: [/other]')));
    expect((await http.fetch('/kept')).status).toBe(403);
    expect(server.requests.map(({ url }) => url)).toEqual(['/kept']);
  });

  it('work through a parent proxy', async () => {
    const server = await origin(serverVersion);
    const parent = await tcpServer((socket) =>
      socket.once('data', () => {
        socket.write('HTTP/1.1 200 OK\r\n\r\n');
        socket.pipe(connect(server.port, '127.0.0.1').on('error', () => {})).pipe(socket);
      }),
    );
    const lab = await inspecting(server, { parent: parentProxy({ url: `127.0.0.1:${parent.port}`, bypass: [] }) });
    expect((await (await lab.client(clientVersion)).fetch()).text).toBe('hello');
    expect(parent.received().toString()).toMatch(/^CONNECT allowed.test:\d+ HTTP/);
    expect(lab.requestEvents()).toHaveLength(1);
  });
});

describe('a server that speaks both versions', () => {
  it("is spoken to in each client's own, on connections that later clients reuse", async () => {
    const { server, client } = await inspecting(await origin('both'));
    for (const version of [1, 2, 1, 2, 1]) await (await client(version)).fetch();
    expect(server.requests.map(({ httpVersionMajor }) => httpVersionMajor)).toEqual([1, 2, 1, 2, 1]);
    expect(server.sockets).toHaveLength(2);
  });
});

describe('gRPC', () => {
  const CALL = { method: 'POST', headers: { 'content-type': 'application/grpc', te: 'trailers' } };

  async function service(onStream) {
    const server = await origin(2);
    server.server.removeAllListeners('stream').on('stream', (stream, headers) => {
      onStream(
        stream.on('error', () => {}),
        headers,
      );
    });
    const lab = await inspecting(server);
    return { ...lab, http: await lab.client(2) };
  }

  it('streams messages both ways, and ends with its status', async () => {
    const { http } = await service((stream, { te }) => {
      stream.respond({ ':status': 200, 'x-te': te }, { waitForTrailers: true });
      stream.on('wantTrailers', () => stream.sendTrailers({ 'grpc-status': '0' })).pipe(stream);
    });
    const call = http.open('/chat.Chat/Talk', CALL);
    for (const message of ['one', 'two']) {
      call.upload.write(message);
      expect(String((await once(call.upload, 'data'))[0])).toBe(message);
    }
    call.upload.end();
    expect(await call.whole()).toMatchObject({ headers: { 'x-te': 'trailers' }, trailers: { 'grpc-status': '0' } });
  });

  it('gets an error as one frame that ends the stream, while the call is still open', async () => {
    const { http } = await service((stream) => stream.respond({ 'grpc-status': '12' }, { endStream: true }));
    const { headers, flags } = await http.open('/no.Such/Method', CALL).response;
    expect([headers['grpc-status'], flags & constants.NGHTTP2_FLAG_END_STREAM]).toEqual(['12', 1]);
  });

  it('sees a stream that the server resets as a failure, and keeps its connection', async () => {
    const { http } = await service((stream, headers) => {
      stream.respond();
      if (headers[':path'] === '/reset') stream.write('part', () => stream.destroy(new Error('reset')));
      else stream.end('whole');
    });
    expect((await http.fetch('/reset')).cut).toBe(true);
    expect(await http.fetch('/next')).toMatchObject({ text: 'whole', cut: false });
  });

  it('gets a whole response and its trailers from a server that then closes, however late it reads', async () => {
    const body = randomBytes(1_000_000);
    const { server, http } = await service((stream) => {
      const { session } = stream;
      stream.respond({}, { waitForTrailers: true });
      stream.on('wantTrailers', () => stream.sendTrailers({ 'grpc-status': '0' })).end(body);
      stream.on('close', () => session.close());
    });
    const call = http.open();
    await call.response;
    await eventually(() => expect(server.sockets[0].closed).toBe(true));
    const { bytes, trailers, cut } = await call.whole();
    expect([digest(bytes), trailers, cut]).toEqual([digest(body), { 'grpc-status': '0' }, false]);
  });
});

describe('an observer', () => {
  function observing() {
    const seen = { calls: [], request: '', response: '' };
    const observe = () => ({
      request: (headers) => seen.calls.push(`request ${headers['content-type']}`),
      requestBody: (chunk) => (seen.request += chunk.toString('latin1')),
      requestEnd: () => seen.calls.push('requestEnd'),
      response: (status) => seen.calls.push(`response ${status}`),
      responseBody: (chunk) => (seen.response += chunk.toString('latin1')),
      end: (isComplete) => seen.calls.push(`end ${isComplete}`),
    });
    return { seen, observe };
  }

  it.each([1, 2])('sees both bodies of an HTTP/%i exchange without their framing', async (version) => {
    const { seen, observe } = observing();
    const answer = (request, response) =>
      request.resume().on('end', () => response.write('ans', () => response.end('wer')));
    const { client } = await inspecting(await origin(version, answer), { observe });
    await (await client(version)).fetch('/', { method: 'POST', body: 'prompt', headers: { 'content-type': 'a/b' } });
    const calls = ['request a/b', 'requestEnd', 'response 200', 'end true'];
    expect(seen).toEqual({ calls, request: 'prompt', response: 'answer' });
  });

  it.each([false, true])(
    'of a WebSocket (%s) sees its frames, for which compression is declined',
    async (isObserved) => {
      const { seen, observe } = observing();
      const server = await origin('both');
      const sockets = new WebSocketServer({ server: server.server, perMessageDeflate: true });
      sockets.on('connection', (socket) => socket.on('message', (message) => socket.send(`echo ${message}`)));
      const { rig, tls } = await inspecting(server, { observe: isObserved ? observe : undefined });
      const socket = await tls({ ALPNProtocols: ['http/1.1'] });
      const client = new WebSocket(`wss://allowed.test:${server.port}/live`, { createConnection: () => socket });
      await once(client, 'open');
      client.send('ping');
      expect(String((await once(client, 'message'))[0])).toBe('echo ping');
      expect([client.extensions === '', seen.response.includes('echo ping')]).toEqual([isObserved, isObserved]);
      client.close(1000);
      expect((await once(client, 'close'))[0]).toBe(1000);
      await rig.settled();
      expect(rig.outcomes.find(({ status }) => status)).toMatchObject({ status: 101, ended: 'closed' });
    },
  );
});
