import { describe, expect, it } from 'vitest';
import { clientHello } from './hello.ts';
import { allowing, echoServer, eventually, startRig, tcpServer, webServer } from './rig.ts';

const names = { 'first.allowed.test': ['127.0.0.1'], 'allowed.test': ['127.0.0.1'], 'far.allowed.test': ['127.0.0.5'] };

async function capturing(server, more = '') {
  const rig = await startRig(`${allowing('.allowed.test', server.port)}\n${more}`, { names });
  return { server, rig, client: await rig.captured('127.0.0.1', server.port) };
}

describe('captured TCP', () => {
  it('is named by its ClientHello, and goes to the address it aimed at', async () => {
    const { server, rig, client } = await capturing(await tcpServer());
    client.send(clientHello('allowed.test'));
    await eventually(() => expect(server.received()).toEqual(clientHello('allowed.test')));
    expect(rig.events).toMatchObject([{ channel: 'tcp', protocol: 'tls', host: 'allowed.test', address: '127.0.0.1' }]);
    expect(rig.lookups).toEqual([]);
  });

  it.each([
    ['other.test', 'unlisted'],
    ['far.allowed.test', 'address-mismatch'],
    [undefined, 'sni-mismatch'],
  ])('greeting %s is reset as %s, and nothing is dialled', async (name, reason) => {
    const { server, rig, client } = await capturing(await tcpServer());
    await client.send(clientHello(name)).reply();
    expect(client.error).toBe('ECONNRESET');
    expect(rig.reasons()).toEqual([`deny ${reason}`]);
    expect(server.sockets).toEqual([]);
  });

  it('passes an address mismatch in observe mode', async () => {
    const { rig, client } = await capturing(await echoServer(), 'mode: observe');
    await client.send(clientHello('far.allowed.test')).sees('far.allowed.test');
    expect(rig.reasons()).toEqual(['would-deny address-mismatch']);
  });

  it("is named by the stub's answers where the server speaks first, and a later hello is still checked", async () => {
    const { server, rig, client } = await capturing(await tcpServer((socket) => socket.write('220 ready')));
    await (await client.sees('220 ready')).send(clientHello('other.test')).reply();
    expect(rig.events).toMatchObject([{ host: 'first.allowed.test', verdict: 'allow' }, { reason: 'sni-mismatch' }]);
    expect(server.received()).toHaveLength(0);
  });

  it('carries a protocol that is neither TLS nor HTTP', async () => {
    const { client } = await capturing(await echoServer());
    expect((await client.send('SSH-2.0-client\r\n').sees('client')).text).toBe('SSH-2.0-client\r\n');
  });

  it.each(['stays silent', 'closes at once'])('to an unlisted address is on record when the client %s', async (how) => {
    const rig = await startRig('');
    const client = await rig.captured('127.0.0.7', 443);
    if (how === 'closes at once') client.socket.end();
    await client.reply();
    expect(rig.events).toMatchObject([{ host: '127.0.0.7', port: 443, reason: 'unlisted' }]);
  });

  it('to port 853 is encrypted DNS', async () => {
    const rig = await startRig('');
    await (await rig.captured('127.0.0.7', 853)).send(clientHello('resolver.test')).reply();
    expect(rig.events).toMatchObject([{ reason: 'encrypted-dns', category: 'encrypted-dns' }]);
  });

  it('decides each HTTP request by its Host', async () => {
    const { server, rig, client } = await capturing(await webServer());
    await client.send('GET /one HTTP/1.1\r\nHost: allowed.test\r\n\r\n').sees('hello');
    await client.send('GET /two HTTP/1.1\r\nHost: other.test\r\n\r\n').reply();
    expect(client.error).toBe('ECONNRESET');
    expect(rig.events).toMatchObject([
      { channel: 'tcp', host: 'allowed.test', path: '/one', verdict: 'allow' },
      { channel: 'tcp', host: 'other.test', reason: 'unlisted' },
    ]);
    expect(server.requests).toHaveLength(1);
  });

  it('to an allowed address may greet any name but a denied one', async () => {
    const server = await webServer();
    const rig = await startRig(`allow: ["127.0.0.1:${server.port}"]\ndeny: [denied.test]`);
    const client = await rig.captured('127.0.0.1', server.port);
    await client.send('GET / HTTP/1.1\r\nHost: any.test\r\n\r\n').sees('hello');
    await client.send('GET / HTTP/1.1\r\nHost: denied.test\r\n\r\n').reply();
    expect(rig.reasons()).toEqual(['allow listed', 'deny deny-rule']);
    expect(server.requests.map((request) => request.headers.host)).toEqual(['any.test']);
  });

  it('needs no server name where its address is listed beside a name', async () => {
    const { port, received } = await tcpServer();
    const policy = `allow: [{ host: allowed.test, ports: [${port}], private: true }, "127.0.0.1:${port}"]`;
    const rig = await startRig(policy, { names });
    (await rig.captured('127.0.0.1', port)).send(clientHello(undefined));
    await eventually(() => expect(received()).toEqual(clientHello(undefined)));
    expect(rig.events).toMatchObject([{ host: '127.0.0.1', verdict: 'allow' }]);
  });

  describe.each([
    ['TLS', (name) => clientHello(name), 1],
    ['HTTP', (name) => Buffer.from(`GET / HTTP/1.1\r\nHost: ${name}\r\n\r\n`), 2],
  ])('that is slow to greet in %s', (_protocol, greeting, events) => {
    async function greetLate(name) {
      const captured = await capturing(await tcpServer((socket) => socket.write('ready')));
      (await captured.client.sees('ready')).send(greeting(name));
      return captured;
    }

    it('may ask for another allowed name at its address', async () => {
      const { server, rig } = await greetLate('allowed.test');
      await eventually(() => expect(server.received()).toEqual(greeting('allowed.test')));
      expect(rig.reasons()).toEqual(Array(events).fill('allow listed'));
    });

    it.each(['other.test', 'far.allowed.test'])('may not ask for %s', async (name) => {
      const { server, rig } = await greetLate(name);
      await eventually(() => expect(rig.events).toHaveLength(2));
      expect(rig.events[1]).toMatchObject({ verdict: 'deny', reason: 'sni-mismatch', sni: name });
      expect(server.received()).toHaveLength(0);
    });
  });

  it("reaches the host's service through a listed localhost port", async () => {
    const { port } = await echoServer();
    const rig = await startRig(`allow: ["localhost:${port}"]`);
    await (await rig.captured('127.0.0.1', port, 'localhost')).send('ping').sees('ping');
    expect(rig.events).toMatchObject([{ channel: 'tcp', host: 'localhost', verdict: 'allow' }]);
  });
});
