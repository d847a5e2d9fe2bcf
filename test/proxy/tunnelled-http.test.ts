import { describe, expect, it } from 'vitest';
import { allowing, eventually, startRig, tcpServer, turns, webServer } from './rig.ts';

async function tunnelTo(server, options?) {
  const rig = await startRig(allowing('allowed.test', server.port), options);
  return { server, rig, client: await rig.tunnel(`allowed.test:${server.port}`) };
}

/** Lets the proxy read each piece by itself. */
async function sendInPieces(client, pieces) {
  for (const piece of pieces) {
    client.send(piece);
    await turns(4);
  }
}

const get = (host, path = '/') => `GET ${path} HTTP/1.1\r\nHost: ${host}\r\n\r\n`;

describe('a cleartext request in a tunnel', () => {
  it.each([
    ['encrypted-dns', ['GE', 'T /dns-query?name=a.test HTTP/1.1\r\n', 'Host: allowed.test\r\n\r\n']],
    ['encrypted-dns', ['POST / HTTP/1.1\r\nContent-Type: application/dns-message\r\n\r', '\n']],
    ['sni-mismatch', [get('other.test')]],
    ['sni-mismatch', ['GET / HTTP/1.1\r\n', 'Host: other.test:80\r\n', '\r\n']],
    ['sni-mismatch', [get('allowed.test', 'http://other.test/')]],
    ['sni-mismatch', [get('allowed.test', 'http://198.51.100.7/')]],
    ['sni-mismatch', [`\r\n${get('other.test')}`]],
    ['sni-mismatch', ['\r\n', 'PROP', 'FIND / HTTP/1.1\r\nHost: other.test\r\n\r\n']],
    ['sni-mismatch', ['CONNECT other.test:443 HTTP/1.1\r\n\r\n']],
    ['malformed', ['GET  / HTTP/1.1\r\nHost: other.test\r\n\r\n']],
    ['malformed', ['get\t/ http/1.1\r\nHost: other.test\r\n\r\n']],
    ['malformed', [' GET / HTTP/1.1\r\nHost: other.test\r\n\r\n']],
    ['malformed', ['GET http://other.test/\r\n']],
    ['malformed', ['GET / HTTP/1.1\r\nHost: allowed.test\r\nHost: other.test\r\n\r\n']],
    ['malformed', ['GET / HTTP/1.1\r\nHost: allowed.test\r\n other.test\r\n\r\n']],
    ['limit', ['GET / HTTP/1.1\r\n', `X-Padding: ${'x'.repeat(200)}`]],
    ['limit', [`${'\r\n'.repeat(9000)}${get('other.test')}`]],
    ['limit', [`${'\r\n'.repeat(8191)}${get('other.test')}`]],
  ])('is refused as %s, and no request line reaches the server: %#', async (reason, pieces) => {
    const { server, rig, client } = await tunnelTo(await tcpServer(), { limits: { headBytes: 200 } });
    await sendInPieces(client, pieces);
    await client.sees(`X-Outgate-Reason: ${reason}`);
    expect(rig.reasons()).toEqual(['allow listed', `deny ${reason}`]);
    expect(server.received().toString()).not.toContain('/');
  });

  it('is decided each time, and a refusal leaves the tunnel usable', async () => {
    const { server, rig, client } = await tunnelTo(await webServer((request, response) => response.end(request.url)));
    await client
      .send(get('ALLOWED.test:8000', '/one'), get('other.test', '/two'), get('allowed.test', '/3'))
      .sees('/3');
    expect(client.text.match(/HTTP\/1.1 \d+/g)).toEqual(['HTTP/1.1 200', 'HTTP/1.1 403', 'HTTP/1.1 200']);
    expect(server.requests.map(({ headers }) => headers.host)).toEqual(['ALLOWED.test:8000', 'allowed.test']);
    expect(rig.events).toMatchObject([
      { channel: 'connect', verdict: 'allow' },
      { channel: 'http', verdict: 'allow', path: '/one' },
      { channel: 'http', verdict: 'deny', sni: 'other.test' },
      { channel: 'http', verdict: 'allow', path: '/3' },
    ]);
    expect([server.sockets.length, rig.lookups.length]).toEqual([1, 1]);
  });

  it('has its bytes counted once, on its own event', async () => {
    const { rig, client } = await tunnelTo(await webServer());
    await client.send('GET / HTTP/1.0\r\n\r\n').reply();
    client.socket.end();
    await rig.settled();
    const [request, tunnel] = rig.outcomes;
    expect(tunnel).toMatchObject({ bytesSent: 0, bytesReceived: 0, inspection: 'inspected', ended: 'closed' });
    expect(request).toMatchObject({ status: 200, bytesReceived: rig.transferred.received });
  });

  it('to an allowed address may name any host but a denied one', async () => {
    const { port } = await webServer((request, response) => response.end(`for ${request.headers.host}`));
    const rig = await startRig(`allow: ["127.0.0.1:${port}"]\ndeny: [denied.test]`);
    const client = await rig.tunnel(`127.0.0.1:${port}`);
    await client.send(get('any.test')).sees('for any.test');
    await client.send(get('denied.test')).sees('will not help');
    expect(rig.reasons()).toEqual(['allow listed', 'allow listed', 'deny deny-rule']);
  });

  it('that is a CONNECT to an allowed proxy becomes a relay only once that has agreed', async () => {
    const answers = ['HTTP/1.1 405 No\r\nContent-Length: 2\r\n\r\nno', 'HTTP/1.1 200 OK\r\n\r\nbanner'];
    const server = await tcpServer((socket) => socket.once('data', () => socket.write(answers.shift())));
    const rig = await startRig(`allow: ["127.0.0.1:${server.port}"]\ndeny: [denied.test]`);
    const connect = 'CONNECT any.test:443 HTTP/1.1\r\n\r\n';
    await (await rig.tunnel(`127.0.0.1:${server.port}`)).send(connect, get('denied.test')).reply();
    server.sockets[0].end();
    await (await rig.tunnel(`127.0.0.1:${server.port}`)).send(connect, 'early').sees('banner');
    await eventually(() => expect(server.received().toString()).toMatch(/\r\n\r\nearly$/));
    expect(server.received().toString()).not.toContain('denied.test');
  });
});

it.each([
  [['PING', 'GET key', '\r\n', 'QUIT']],
  [['OPTION', 'S rtsp://allowed.test RTSP/1.0\r\n']],
  [['\0\0\0\x08', 'GET / HTTP/1.1\r\n']],
  [['x'.repeat(70_000), 'more']],
])('another protocol passes through a tunnel unchanged and without waiting: %#', async (pieces) => {
  const { server, rig, client } = await tunnelTo(await tcpServer());
  let sent = '';
  for (const piece of pieces) {
    client.send(piece);
    sent += piece;
    await eventually(() => expect(server.received().toString()).toBe(sent));
  }
  expect(rig.reasons()).toEqual(['allow listed']);
});
