// What a client and a server that talk through outgate would notice, had outgate changed their messages.
import { once } from 'node:events';
import { createServer as createTlsServer } from 'node:tls';
import { describe, expect, it } from 'vitest';
import { eventually, listen } from '../rig.ts';
import { inspecting, origin, publicAuthority, VERSION_PAIRS } from './rig.ts';

const valuesOf = (raw, name) => raw.filter((_, index) => index % 2 === 1 && raw[index - 1].toLowerCase() === name);

/** An HTTP/1.1 server that answers whatever arrives by hand. */
async function rawOrigin(answer) {
  const server = createTlsServer({ ...publicAuthority.issue(), ALPNProtocols: ['http/1.1'] }, (socket) =>
    socket.on('error', () => {}).on('data', () => answer(socket)),
  );
  return listen(server);
}

describe.each(VERSION_PAIRS)('an HTTP/%i client and an HTTP/%i server', (clientVersion, serverVersion) => {
  const expecting = { method: 'PUT', headers: { expect: '100-continue', 'content-length': 4 } };

  it('keep repeated fields apart, which gRPC metadata and authentication challenges need', async () => {
    const server = await origin(serverVersion, (_request, response) => {
      response.setHeader('www-authenticate', ['Negotiate', 'Basic realm="a"']);
      response.end();
    });
    const client = await (await inspecting(server)).client(clientVersion);
    const { upload } = client.open('/', { headers: { 'trace-bin': ['AA', 'AA', 'AQ'] } });
    const [response, , raw = response.rawHeaders] = await once(upload.end(), 'response');
    expect(valuesOf(server.requests[0].rawHeaders, 'trace-bin')).toEqual(['AA', 'AA', 'AQ']);
    expect(valuesOf(raw, 'www-authenticate')).toEqual(['Negotiate', 'Basic realm="a"']);
  });

  it('keep proxy credentials, which inside a tunnel are meant for the server', async () => {
    const server = await origin(serverVersion, (request, response) => {
      response.setHeader('proxy-authenticate', 'Bearer');
      response.end(request.headers['proxy-authorization']);
    });
    const client = await (await inspecting(server)).client(clientVersion);
    const reply = await client.fetch('/', { headers: { 'proxy-authorization': 'Bearer dummy' } });
    expect([reply.text, reply.headers['proxy-authenticate']]).toEqual(['Bearer dummy', 'Bearer']);
  });

  it('let the server turn an upload away before its body is sent', async () => {
    const server = await origin(serverVersion);
    server.server.on('checkContinue', (_request, response) => response.writeHead(401).end());
    const { upload, whole } = (await (await inspecting(server)).client(clientVersion)).open('/', expecting);
    let hasContinued = false;
    upload.on('continue', () => (hasContinued = true));
    expect([(await whole()).status, hasContinued]).toEqual([401, false]);
  });

  it("pass on the server's 100 Continue", async () => {
    const server = await origin(serverVersion, (request, response) => request.pipe(response));
    const { upload, whole } = (await (await inspecting(server)).client(clientVersion)).open('/', expecting);
    upload.on('continue', () => upload.end('body'));
    expect((await whole()).text).toBe('body');
  });
});

describe.each([1, 2])('an HTTP/%i client', (version) => {
  it.each([
    ['a control character in a value', '200 OK\r\nSet-Cookie: a=\x01b\r\nContent-Length: 2\r\n\r\nok', 'ok'],
    ['lines that are no fields', '200 OK\r\nCache Control: no\r\nstray\r\n: x\r\nContent-Length: 2\r\n\r\nok', 'ok'],
    ['a repeated single field', '200 OK\r\nETag: "a"\r\nETag: "b"\r\nContent-Length: 2\r\n\r\nok', 'ok'],
    ['a length on a 204', '204 No Content\r\nContent-Length: 2\r\n\r\n', ''],
    ['a 205 in chunks', '205 Reset Content\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n', ''],
    ['a body on a 205', '205 Reset Content\r\nContent-Length: 2\r\n\r\nok', version === 1 ? 'ok' : ''],
    ['two spaces before its status', ' 200 OK\r\nContent-Length: 2\r\n\r\nok', 'ok'],
    ['`chunked` said twice', `200 OK\r\n${'Transfer-Encoding: chunked\r\n'.repeat(2)}\r\n2\r\nok\r\n0\r\n\r\n`, 'ok'],
    ['interim responses', '103 Early Hints\r\n\r\nHTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 204 No Content\r\n\r\n', ''],
  ])('gets a response with %s', async (_case, response, text) => {
    const server = await rawOrigin((socket) => socket.write(`HTTP/1.1 ${response}`));
    const client = await (await inspecting(server)).client(version);
    expect(await client.fetch()).toMatchObject({ text, cut: false });
  });

  it('sees a reset as a cut, where the body ends with its connection', async () => {
    const server = await rawOrigin((socket) => socket.write('HTTP/1.1 200 OK\r\n\r\npart'));
    const secured = once(server.server, 'secureConnection');
    const { upload, response, whole } = (await (await inspecting(server)).client(version)).open();
    upload.end();
    const [[tls]] = await Promise.all([secured, response]);
    // The last bytes and the reset arrive together.
    tls.write('more');
    server.sockets.at(-1).resetAndDestroy();
    expect((await whole()).cut).toBe(true);
  });
});

it('a host under a wildcard rule is dialled once', async () => {
  const server = await origin(1, undefined, publicAuthority.issue('a.allowed.test'));
  const names = { 'a.allowed.test': async () => ['127.0.0.1'] };
  await (await (await inspecting(server, { names })).client(1, { host: 'a.allowed.test' })).fetch();
  expect(server.sockets).toHaveLength(1);
});

it('a connection that NTLM has authenticated serves that client connection alone', async () => {
  const authenticated = new Set();
  const server = await origin(1, ({ headers, socket }, response) => {
    if (headers.authorization) authenticated.add(socket);
    response.writeHead(authenticated.has(socket) ? 200 : 401).end();
  });
  const { client } = await inspecting(server);
  const [first, second] = [await client(1), await client(1)];
  expect((await first.fetch('/', { headers: { authorization: 'NTLM dummy' } })).status).toBe(200);
  expect((await second.fetch()).status).toBe(401);
  expect((await first.fetch()).status).toBe(200);
});

it('a CONNECT cannot turn an inspected connection into a relay, where the server answers 200 to anything', async () => {
  const server = await rawOrigin((socket) => socket.write('HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n'));
  const { tls } = await inspecting(server, { more: 'deny: [{ host: allowed.test, methods: [DELETE] }]' });
  const socket = await tls({ ALPNProtocols: ['http/1.1'] });
  socket.write(`CONNECT allowed.test:${server.port} HTTP/1.1\r\n\r\n`);
  expect(String(await once(socket, 'data'))).toMatch(/^HTTP\/1.1 40\d outgate refused/);
});

it('the body of a GET cannot become a request, where the server does not read it', async () => {
  let received = '';
  const server = await rawOrigin((socket) => socket.write('HTTP/1.1 204 No Content\r\n\r\n'));
  server.server.on('secureConnection', (socket) => socket.on('data', (chunk) => (received += chunk)));
  const client = await (await inspecting(server, { rule: 'read-only: true' })).client(1);
  const body = 'DELETE / HTTP/1.1\r\n\r\n';
  await client.fetch('/', { body, headers: { 'content-length': body.length } });
  await eventually(() => expect(received).toContain('\r\nConnection: close\r\n'));
});

it('a Unicode spelling of the TLS name is no Host, since a server would take it for another site', async () => {
  const server = await origin(1);
  const socket = await (await inspecting(server)).tls({ ALPNProtocols: ['http/1.1'] });
  socket.write('GET / HTTP/1.1\r\nHost: \uff41llowed.test\r\n\r\n');
  expect(String(await once(socket, 'data'))).toMatch(/^HTTP\/1.1 400 outgate refused/);
});
