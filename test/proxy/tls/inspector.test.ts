// Which connections are inspected, which pass through, and which fail closed.
import { text } from 'node:stream/consumers';
import { connect, createServer } from 'node:tls';
import { describe, expect, it } from 'vitest';
import { parsePolicy } from '../../../policy/parse.ts';
import { clientHello } from '../hello.ts';
import { echoServer, eventually, listen, tcpServer, webServer } from '../rig.ts';
import { authority, inspecting, origin, policyFor, privateAuthority, publicAuthority } from './rig.ts';

const RULED = { rule: 'read-only: true' };
const tlsEcho = (options?) =>
  listen(
    createServer({ ...publicAuthority.issue(), ...options }, (socket) => socket.on('error', () => {}).pipe(socket)),
  );
const inspectionsOf = async (rig) => {
  await rig.settled();
  return rig.outcomes.flatMap(({ inspection }) => inspection ?? []);
};
const refusalOf = async (rig) => {
  await eventually(() => expect(rig.events.at(-1).verdict).toBe('deny'));
  return rig.events.at(-1);
};

describe.each([1, 2])('in HTTP/%i, a request', (version) => {
  it.each([
    ['a host that is not allowed', 'denied.test', 403],
    ['an address', '127.0.0.1', 403],
    ['an allowed host, which a new connection would reach', 'www.allowed.test', 421],
  ])('that names %s in place of the TLS name is refused', async (_case, host, status) => {
    const { server, rig, client } = await inspecting(await origin(version));
    const http = await client(version);
    expect(await http.fetch('/', { host })).toMatchObject({ status, headers: { 'x-outgate-reason': 'sni-mismatch' } });
    expect(rig.events[1]).toMatchObject({ channel: 'https', verdict: 'deny', host: 'allowed.test' });
    expect((await http.fetch('/', { host: 'ALLOWED.test' })).status).toBe(200);
    expect(server.requests).toHaveLength(1);
  });

  it.each([
    ['/any', { 'content-type': 'application/dns-message' }],
    ['/dns-query', {}],
  ])('that is DoH (%s %j) is refused on any host', async (path, headers) => {
    const { server, rig, client } = await inspecting(await origin(version));
    const init = { method: 'POST', body: 'query', headers };
    expect((await (await client(version)).fetch(path, init)).status).toBe(403);
    expect([rig.events[1].reason, server.requests]).toEqual(['encrypted-dns', []]);
  });

  it.each(['/public/../secret', '/public/%2e%2e/secret', '/public/..;x/secret', '//secret', '/secret?/public/x'])(
    'for %s is never judged as one path and served as another',
    async (path) => {
      const { server, client } = await inspecting(await origin(version), { rule: 'paths: [/public/**]' });
      const http = await client(version);
      expect([(await http.fetch(path)).status >= 400, (await http.fetch('/public/x')).status]).toEqual([true, 200]);
      expect(server.requests.map(({ url }) => url)).toEqual(['/public/x']);
    },
  );

  it('whose server has gone since the handshake gets a 502', async () => {
    const { server, rig, client } = await inspecting(await origin(version));
    const http = await client(version);
    server.server.close();
    for (const socket of server.sockets) socket.destroy();
    expect((await http.fetch()).status).toBe(502);
    expect(rig.endings()).toEqual(['connect-refused']);
  });
});

describe('is inspected:', () => {
  it('a client that offers no ALPN, where its server speaks HTTP', async () => {
    const { client, requestEvents } = await inspecting(await origin(1));
    await (await client(1, { ALPNProtocols: undefined })).fetch();
    expect(requestEvents()).toHaveLength(1);
  });

  it('an allowed address, with a certificate for that address', async () => {
    const server = await origin(1, undefined, publicAuthority.issue('127.0.0.1'));
    const policy = `inspect: true\nallow: ["127.0.0.1:${server.port}"]\ndeny: [denied.test]`;
    const http = await (await inspecting(server, { policy })).client(1, { host: '127.0.0.1' });
    expect([(await http.fetch()).status, (await http.fetch('/', { host: 'denied.test' })).status]).toEqual([200, 403]);
  });

  it('a captured connection', async () => {
    const server = await origin(1);
    const { rig, requestEvents } = await inspecting(server, { names: { 'allowed.test': ['127.0.0.1'] } });
    const { socket } = await rig.captured('127.0.0.1', server.port);
    const secured = connect({ socket, servername: 'allowed.test', ca: authority.certificate });
    secured.write('GET /direct HTTP/1.1\r\nHost: allowed.test\r\nConnection: close\r\n\r\n');
    expect(await text(secured)).toMatch(/hello$/);
    expect(requestEvents()).toMatchObject([{ host: 'allowed.test', path: '/direct' }]);
  });

  it('a host with request rules, even with inspection off', async () => {
    const server = await origin(1);
    const policy = policyFor(server.port, RULED.rule).replace('inspect: true', 'inspect: false');
    const http = await (await inspecting(server, { policy })).client(1);
    expect((await http.fetch('/', { method: 'DELETE' })).status).toBe(403);
  });

  it('a server that would take a client certificate, where the client has none', async () => {
    const { client } = await inspecting(await origin(1, undefined, { requestCert: true, rejectUnauthorized: false }));
    const first = await client(1);
    expect((await first.fetch()).text).toBe('hello');
    expect((await (await client(1, { session: first.socket.getSession() })).fetch()).text).toBe('hello');
  });
});

describe('passes through, for the client to verify:', () => {
  it.each([
    ['a host with inspect: false', 'off', publicAuthority, { rule: 'inspect: false' }],
    ['a server with a private authority', 'unverified', privateAuthority, {}],
  ])('%s', async (_case, cause, issuer, options) => {
    const { rig, client, requestEvents } = await inspecting(await origin(1, undefined, issuer.issue()), options);
    const http = await client(1, { ca: issuer.cert });
    expect((await http.fetch()).text).toBe('hello');
    http.socket.end();
    expect([await inspectionsOf(rig), requestEvents()]).toEqual([[cause], []]);
    expect(rig.outcomes[0].bytesReceived).toBeGreaterThan(500);
  });

  it("a server with another host's certificate", async () => {
    const { server, tls } = await inspecting(await origin(1, undefined, publicAuthority.issue('other.test')));
    const ca = [publicAuthority.cert, authority.certificate];
    await expect(tls({ ca })).rejects.toMatchObject({ code: 'ERR_TLS_CERT_ALTNAME_INVALID' });
    expect(server.requests).toEqual([]);
  });

  it.each([['mqtt'], [undefined]])('TLS that is not HTTP, with ALPN %s', async (protocol) => {
    const ALPNProtocols = protocol && [protocol];
    const { rig, tls } = await inspecting(await tlsEcho({ ALPNProtocols }));
    const socket = await tls({ ALPNProtocols, ca: publicAuthority.cert });
    expect(await text(socket.end('ping'))).toBe('ping');
    expect(await inspectionsOf(rig)).toEqual(['not-http']);
  });

  it('a protocol in which the server speaks first', async () => {
    const server = await tcpServer((socket) => socket.write('SSH-2.0-server\r\n'));
    const { rig } = await inspecting(server);
    (await (await rig.tunnel(`allowed.test:${server.port}`)).sees('SSH')).send('SSH-2.0-client\r\n');
    await eventually(() => expect(server.received().toString()).toBe('SSH-2.0-client\r\n'));
  });

  it('until a new policy gives the host request rules', async () => {
    const server = await origin(1, undefined, privateAuthority.issue());
    const { rig, tls } = await inspecting(server);
    const socket = await tls({ ca: privateAuthority.cert });
    rig.gate.reload(parsePolicy(policyFor(server.port, RULED.rule)));
    await eventually(() => expect(socket.destroyed).toBe(true));
    expect((await refusalOf(rig)).reason).toBe('not-inspected');
  });
});

describe('a client that sends no server name', () => {
  const NAMELESS = { servername: '' };

  it("reaches a database inside TLS that outgate has verified by the tunnel's name", async () => {
    const names = [];
    const server = await tlsEcho({ SNICallback: (name, done) => names.push(name) && done(null) });
    const socket = await (await inspecting(server)).tls(NAMELESS);
    expect(await text(socket.end('ping'))).toBe('ping');
    expect(new Set(names)).toEqual(new Set(['allowed.test']));
  });

  it("is held to the tunnel's name in HTTP", async () => {
    const http = await (await inspecting(await origin(1))).client(1, { ...NAMELESS, ALPNProtocols: undefined });
    expect([(await http.fetch()).status, (await http.fetch('/', { host: 'other.test' })).status]).toEqual([200, 403]);
  });

  it.each([
    ['the server cannot be verified', privateAuthority, {}],
    ['inspection is off for the host', publicAuthority, { rule: 'inspect: false' }],
    ["it rejects outgate's certificate", publicAuthority, {}],
  ])('is refused where %s', async (_case, issuer, options) => {
    const { rig, tls } = await inspecting(await tlsEcho(issuer.issue()), options);
    await expect(tls({ ...NAMELESS, ca: issuer.cert })).rejects.toThrow();
    await rig.settled();
    expect(rig.reasons()).toEqual(['allow listed', 'deny sni-mismatch']);
  });
});

describe('a host with request rules is never reached unread', () => {
  it('by offering another protocol', async () => {
    const { server, rig, tls } = await inspecting(await origin(1), RULED);
    await expect(tls({ ALPNProtocols: ['other'], ca: publicAuthority.cert })).rejects.toThrow();
    expect(await refusalOf(rig)).toMatchObject({ reason: 'not-inspected', detail: expect.stringMatching(/not HTTP/) });
    expect(server.requests).toEqual([]);
  });

  it('by offering no protocol and then speaking another', async () => {
    const { rig, tls } = await inspecting(await tlsEcho(), RULED);
    expect(await text((await tls()).end('\0ping'))).not.toContain('ping');
    expect((await refusalOf(rig)).reason).toBe('malformed');
  });

  it('where its certificate cannot be verified', async () => {
    const { rig, tls } = await inspecting(await origin(1, undefined, privateAuthority.issue()), RULED);
    await expect(tls({ ca: privateAuthority.cert })).rejects.toThrow();
    expect((await refusalOf(rig)).detail).toMatch(/cannot be verified/);
  });

  it.each([['ping'], ['\0\0\0\x08'], ['PING\r\n'], [clientHello('allowed.test').subarray(0, 1)]])(
    'in cleartext that is not HTTP: %j',
    async (bytes) => {
      const server = await echoServer();
      const { rig } = await inspecting(server, RULED);
      (await rig.tunnel(`allowed.test:${server.port}`)).socket.end(bytes);
      await refusalOf(rig);
      expect(server.received()).toHaveLength(0);
    },
  );

  it('where the server speaks first', async () => {
    const server = await tcpServer((socket) => socket.write('banner'));
    const { rig } = await inspecting(server, RULED);
    expect(await rig.connect(`allowed.test:${server.port}`).reply()).not.toContain('banner');
    expect((await refusalOf(rig)).reason).toBe('not-inspected');
  });

  it('and plain HTTP meets the same rules, however it comes', async () => {
    const server = await webServer();
    const { rig } = await inspecting(server, { ...RULED, names: { 'allowed.test': ['127.0.0.1'] } });
    const site = `allowed.test:${server.port}`;
    const clients = [
      [rig.client(), `http://${site}/`],
      [await rig.tunnel(site), '/'],
      [await rig.captured('127.0.0.1', server.port), '/'],
    ];
    for (const [client, target] of clients) {
      const request = (method, more = '') => `${method} ${target} HTTP/1.1\r\nHost: ${site}\r\n${more}\r\n`;
      await client.send(request('DELETE')).sees('X-Outgate-Reason: request');
      await client.send(request('GET', 'Connection: Upgrade\r\nUpgrade: h2c\r\n')).sees('hello');
    }
    expect(server.requests.map(({ method }) => method)).toEqual(['GET', 'GET', 'GET']);
  });
});

describe('fails closed, with the cause on record:', () => {
  it.each(['TLSv1.2', 'TLSv1.3'])("a client that does not trust outgate's certificate, in %s", async (maxVersion) => {
    const { rig, tls } = await inspecting(await origin(1));
    await expect(tls({ ca: publicAuthority.cert, maxVersion })).rejects.toThrow();
    const detail = "the client rejected outgate's certificate";
    expect(await refusalOf(rig)).toMatchObject({ reason: 'not-inspected', host: 'allowed.test', detail });
    await expect(tls({ ca: publicAuthority.cert, maxVersion })).rejects.toThrow();
  });

  it.each([
    ['TLSv1.2', true],
    ['TLSv1.3', true],
    ['TLSv1.3', false],
  ])('a client with its own certificate, in %s (required: %s)', async (maxVersion, rejectUnauthorized) => {
    const options = { requestCert: true, rejectUnauthorized, ca: privateAuthority.cert, maxVersion };
    const { server, rig, tls } = await inspecting(await origin(1, undefined, options));
    await tls(privateAuthority.issue('client.test')).catch(() => {});
    const detail = 'the server asks for a client certificate';
    expect(await refusalOf(rig)).toMatchObject({ reason: 'not-inspected', detail });
    expect(server.requests).toEqual([]);
  });

  it.each(['before', 'after'])(
    'but not a spare connection that a client closes unused, %s its request',
    async (when) => {
      const { rig, tls, client } = await inspecting(await origin(1));
      const [spare, http] = await Promise.all([tls(), client(1)]);
      if (when === 'before') spare.destroy();
      await eventually(() => expect(rig.proxy.connections).toBe(when === 'before' ? 1 : 2));
      await http.fetch();
      http.socket.destroy();
      await eventually(() => expect(rig.proxy.connections).toBe(when === 'before' ? 0 : 1));
      spare.destroy();
      await rig.settled();
      expect(rig.reasons()).toEqual(Array(3).fill('allow listed'));
    },
  );
});

it('a tunnel that is aborted while its TLS is shutting down frees its connection', async () => {
  const { rig, tls } = await inspecting(await origin(1, (_, response) => response.end('hello')));
  const sink = rig.outcomes.push.bind(rig.outcomes);
  // The request's outcome is recorded just before its response ends, and with it the connection.
  rig.outcomes.push = (outcome) => {
    process.nextTick(() => void rig.gate.close());
    return sink(outcome);
  };
  (await tls()).resume().write('POST / HTTP/1.1\r\nConnection: close\r\nContent-Length: 0\r\n\r\n');
  await eventually(() => expect(rig.outcomes).toHaveLength(2));
  await rig.settled();
});

it('a client that closes as soon as its handshake is done has rejected the certificate, as git does', async () => {
  const { rig, tls } = await inspecting(await origin(1));
  (await tls()).end();
  expect((await refusalOf(rig)).reason).toBe('not-inspected');
});
