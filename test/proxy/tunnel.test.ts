import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { clientHello, serverNameExtension } from './hello.ts';
import { allowing, echoServer, eventually, fakeTime, inFakeTime, startRig, tcpServer, turns } from './rig.ts';

async function allowedTunnel(onConnection?, options?) {
  const server = await tcpServer(onConnection);
  const rig = await startRig(allowing('allowed.test', server.port), options);
  return { server, rig, target: `allowed.test:${server.port}` };
}

const echo = (socket) => socket.pipe(socket);
const digest = (bytes) => createHash('sha256').update(bytes).digest('hex');

describe('a tunnel', () => {
  it.each(['HTTP/1.1\r\nHost: x\r\n\r\n', 'HTTP/1.0\r\n\r\n', 'HTTP/1.0\n\n'])(
    'forwards early bytes once, after %j',
    async (rest) => {
      const { server, rig, target } = await allowedTunnel(echo);
      const client = await rig.ask(`CONNECT ${target} ${rest}early`).sees('early');
      client.socket.end(' late');
      expect(await client.reply()).toBe('HTTP/1.1 200 Connection established\r\n\r\nearly late');
      expect(server.received().toString()).toBe('early late');
      await rig.settled();
      expect(rig.outcomes).toMatchObject([{ ended: 'closed', bytesSent: 10, bytesReceived: 10, address: '127.0.0.1' }]);
      expect(rig.transferred).toEqual({ sent: 10, received: 10 });
    },
  );

  it('reaches IPv6', async () => {
    const { port } = await echoServer('::1');
    const rig = await startRig(`allow: ["[::1]:${port}"]`);
    await (await rig.tunnel(`[::1]:${port}`)).send('six').sees('six');
    expect(rig.events).toMatchObject([{ host: '::1', verdict: 'allow' }]);
  });

  it('lets the server speak first', async () => {
    const { rig, target } = await allowedTunnel((socket) => socket.write('220 ready\r\n'));
    expect((await (await rig.tunnel(target)).sees('ready')).text).toBe('220 ready\r\n');
  });

  it('gives the whole reply to a client that has half-closed, even before the allow', async () => {
    const reply = randomBytes(3_000_000);
    const { rig, target } = await allowedTunnel((socket) => socket.on('end', () => socket.end(reply)));
    const client = rig.connect(target);
    client.socket.end('question');
    await client.reply();
    expect(digest(client.bytes.subarray(-reply.length))).toBe(digest(reply));
    await rig.settled();
    expect(rig.endings()).toEqual(['closed']);
  });

  it('keeps concurrent bulk streams apart while their readers stall', async () => {
    const { rig, target } = await allowedTunnel(echo);
    const transfer = async () => {
      const payload = Buffer.concat([Buffer.of(0), Buffer.alloc(12_000_000, randomBytes(100_003))]);
      const client = await rig.tunnel(target);
      client.socket.on(
        'data',
        () => client.chunks.length % 40 === 0 && setImmediate(() => client.socket.resume()) && client.socket.pause(),
      );
      client.socket.end(payload);
      await client.ended;
      return digest(client.bytes) === digest(payload);
    };
    expect(await Promise.all([transfer(), transfer(), transfer()])).toEqual([true, true, true]);
  });

  it('reports its bytes while it is still open', async () => {
    fakeTime();
    const { rig, target } = await allowedTunnel(echo);
    (await rig.tunnel(target)).send('12345');
    await inFakeTime(() => expect(rig.transferred).toEqual({ sent: 5, received: 5 }));
    expect(rig.outcomes).toEqual([]);
  });

  it('is not ended by silence', async () => {
    const wait = fakeTime();
    const { server, rig, target } = await allowedTunnel();
    const client = await rig.tunnel(target);
    await eventually(() => expect(server.sockets).toHaveLength(1));
    wait(3600);
    server.sockets[0].write('thought');
    expect((await client.sees('thought')).error).toBeUndefined();
  });

  it('refuses a DoH request that it carries in the clear', async () => {
    const { server, rig, target } = await allowedTunnel();
    await (await rig.tunnel(target)).send('GET /dns-query?name=a.test HTTP/1.1\r\n\r\n').sees('403');
    expect(rig.events[1]).toMatchObject({ verdict: 'deny', reason: 'encrypted-dns', path: '/dns-query' });
    expect(server.received()).toHaveLength(0);
  });
});

describe('the ClientHello in a tunnel', () => {
  it.each([1, 2, 4, 5, 6, 9, 1000, -1])('is replayed unchanged when split at byte %i', async (at) => {
    const { server, rig, target } = await allowedTunnel();
    const hello = clientHello('ALLOWED.test', { recordBytes: 700 });
    const client = (await rig.tunnel(target)).send(hello.subarray(0, at));
    await turns(4);
    client.send(hello.subarray(at), 'after');
    await eventually(() => expect(server.received()).toEqual(Buffer.concat([hello, Buffer.from('after')])));
    expect(rig.reasons()).toEqual(['allow listed']);
  });

  it.each([
    ['another name', clientHello('other.test'), 'sni-mismatch'],
    ['another name, a byte to a record', clientHello('other.test', { recordBytes: 1 }), 'sni-mismatch'],
    ['no name', clientHello(undefined), 'sni-mismatch'],
    ['two extensions', clientHello('allowed.test', { extensions: [serverNameExtension('other.test')] }), 'malformed'],
    [
      'two names',
      clientHello(undefined, { extensions: [serverNameExtension('allowed.test', 'other.test')] }),
      'malformed',
    ],
    ['a NUL in the name', clientHello('allowed.test\0.other.test'), 'malformed'],
    ['an alert in front', Buffer.concat([Buffer.of(21, 3, 1, 0, 2, 1, 90), clientHello('other.test')]), 'malformed'],
    ['too many bytes', clientHello('allowed.test', { padding: 40_000 }), 'malformed'],
  ])('with %s is cut before a byte goes upstream', async (_case, hello, reason) => {
    const { server, rig, target } = await allowedTunnel();
    await (await rig.tunnel(target)).send(hello).reply();
    await rig.settled();
    expect(rig.reasons()).toEqual(['allow listed', `deny ${reason}`]);
    expect(rig.endings()).toEqual(['refused']);
    expect(server.received()).toHaveLength(0);
  });

  it('is recorded with the name it asked for, also when it came with the CONNECT, and in observe mode', async () => {
    const { port } = await tcpServer();
    const rig = await startRig(`mode: observe\n${allowing('allowed.test', port)}`);
    await rig.ask(`CONNECT allowed.test:${port} HTTP/1.1\r\n\r\n`, clientHello('other.test')).reply();
    expect(rig.events[1]).toMatchObject({
      verdict: 'deny',
      reason: 'sni-mismatch',
      host: 'allowed.test',
      sni: 'other.test',
    });
  });

  it('must be finished in time', async () => {
    fakeTime();
    const { server, rig, target } = await allowedTunnel(undefined, { limits: { headMs: 1000 } });
    const client = (await rig.tunnel(target)).send(clientHello('allowed.test').subarray(0, 100));
    await inFakeTime(() => expect(client.error).toBe('ECONNRESET'));
    expect(rig.reasons()).toEqual(['allow listed', 'deny limit']);
    expect(server.received()).toHaveLength(0);
  });

  it('needs no name where the address was allowed, but any name faces the deny rules', async () => {
    const server = await tcpServer();
    const rig = await startRig(`allow: ["127.0.0.1:${server.port}"]\ndeny: [denied.test]`);
    await (await rig.tunnel(`127.0.0.1:${server.port}`)).send(clientHello('denied.test')).reply();
    (await rig.tunnel(`127.0.0.1:${server.port}`)).send(clientHello(undefined));
    await eventually(() => expect(server.received()).toEqual(clientHello(undefined)));
    expect(rig.reasons()).toEqual(['allow listed', 'deny deny-rule', 'allow listed']);
  });
});

describe('a reset', () => {
  it('by the client in mid-relay reaches the server', async () => {
    const { server, rig, target } = await allowedTunnel(echo);
    (await (await rig.tunnel(target)).send('x').sees('x')).socket.resetAndDestroy();
    await eventually(() => expect(server.sockets[0].closed).toBe(true));
    expect(rig.endings()).toEqual(['client-reset']);
  });

  it('by the server in mid-relay reaches the client as a reset, not as a clean end', async () => {
    const { rig, target } = await allowedTunnel((socket) => socket.on('data', () => socket.resetAndDestroy()));
    const client = (await rig.tunnel(target)).send('x');
    await client.reply();
    expect(client.error).toBe('ECONNRESET');
    expect(rig.endings()).toEqual(['upstream-reset']);
  });

  it.runIf(process.platform === 'linux')('at any stage leaves no socket behind', async () => {
    const slowly = () => turns(3).then(() => ['127.0.0.1']);
    const { rig, target } = await allowedTunnel(echo, { names: { 'allowed.test': slowly } });
    const descriptors = () => readdirSync('/proc/self/fd').length;
    const before = descriptors();
    const requests = [
      '',
      'CONN',
      `CONNECT ${target} HTTP/1.1\r\n\r\nearly`,
      'CONNECT no.test:1 HTTP/1.1\r\n\r\n',
      '\x05\x01\x00',
    ];
    for (let round = 0; round < 100; round++) {
      const { socket } = rig.client();
      await once(socket, 'connect');
      socket.write(requests[round % requests.length]);
      await turns(Math.floor(round / 10));
      socket.resetAndDestroy();
    }
    await rig.settled();
    await eventually(() => expect(descriptors()).toBeLessThanOrEqual(before));
  });
});
