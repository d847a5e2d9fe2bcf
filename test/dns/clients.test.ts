import { once } from 'node:events';
import { createServer } from 'node:net';
import { describe, expect, onTestFinished, test } from 'vitest';
import { decode, edns, overTcp, overUdp, query, startStub } from './harness.ts';

const POLICY = 'allow: [allowed.test]\ndeny: [denied.test]';

/** Serves as in a sandbox, with what the client's socket is said to have been. */
async function redirected(stub, original) {
  const originalOf = (localAddress, localPort) => ({ transport: 'udp', localAddress, localPort, ...original });
  const { port } = await stub.serveUdp({ address: '127.0.0.1', port: 0 }, originalOf);
  return async (message: Buffer) => decode(await overUdp(port, message));
}

describe('a query sent to an outside resolver', () => {
  const outside = { remoteAddress: '203.0.113.53', remotePort: 53 };
  const stray = { reason: 'outside-resolver', host: 'allowed.test', address: '203.0.113.53', port: 53 };

  test('is refused even for an allowed name, and recorded with the server', async () => {
    const { stub, events, upstream } = await startStub(POLICY);
    const send = await redirected(stub, outside);
    expect(await send(query('allowed.test', 'A', edns()))).toMatchObject({
      rcode: 'NXDOMAIN',
      extendedError: { code: 15, text: expect.stringContaining('outside resolver') },
    });
    expect(events).toMatchObject([{ ...stray, verdict: 'deny' }]);
    expect(upstream.queries).toEqual([]);
  });

  test('is refused over TCP too', async () => {
    const { stub, events } = await startStub(POLICY);
    const original = { transport: 'tcp', localAddress: '127.0.0.1', localPort: 1, ...outside };
    const server = createServer({ pauseOnConnect: true }, (socket) => stub.serveTcp(socket, original));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    expect(await overTcp(server.address().port, query('allowed.test'))).toMatchObject([{ rcode: 'NXDOMAIN' }]);
    expect(events).toMatchObject([{ ...stray, protocol: 'tcp' }]);
  });

  test('is answered by the stub under observe, where deny rules still hold', async () => {
    const { stub, events, upstream } = await startStub(`mode: observe\n${POLICY}`);
    const send = await redirected(stub, outside);
    expect((await send(query('allowed.test'))).data).toEqual(['198.51.100.10']);
    expect((await send(query('denied.test'))).rcode).toBe('NXDOMAIN');
    expect(events).toMatchObject([
      { ...stray, verdict: 'would-deny' },
      { verdict: 'deny', reason: 'deny-rule', address: '203.0.113.53' },
    ]);
    expect(upstream.names).toEqual(['allowed.test']);
  });

  test('is not one that was sent to loopback', async () => {
    const { stub } = await startStub(POLICY);
    const send = await redirected(stub, { remoteAddress: '127.0.0.53', remotePort: 53 });
    expect((await send(query('allowed.test'))).data).toEqual(['198.51.100.10']);
  });
});

describe('a client on another machine', () => {
  const from = (localAddress) => ({ localAddress, remoteAddress: '127.0.0.1', remotePort: 53 });

  test.each(['enforce', 'observe'])('gets REFUSED under %s, in a reply of no use for a flood', async (mode) => {
    const { stub, events, upstream } = await startStub(`mode: ${mode}\n${POLICY}`);
    const send = await redirected(stub, from('203.0.113.9'));
    const message = query('allowed.test');
    expect(await send(message)).toMatchObject({ rcode: 'REFUSED', bytes: message.length });
    expect(events).toMatchObject([{ verdict: 'deny', reason: 'unauthenticated', source: '203.0.113.9' }]);
    expect(upstream.queries).toEqual([]);
  });

  test('is served by its own rules once the policy names it', async () => {
    const { stub, events } = await startStub('clients: { build: { from: [203.0.113.0/24], allow: [allowed.test] } }');
    expect((await (await redirected(stub, from('203.0.113.9')))(query('allowed.test'))).rcode).toBe('NOERROR');
    expect((await (await redirected(stub, from('127.0.0.1')))(query('allowed.test'))).rcode).toBe('NXDOMAIN');
    expect(events[0].client).toBe('build');
  });
});

describe('a search-list try of an allowed name', () => {
  /** Asks in turn, and returns the suffix of each marked event by name. */
  async function suffixes(asked: string[], policy = POLICY) {
    const { ask, events } = await startStub(policy, { resolvConf: 'search Corp.Test. lan\n' });
    for (const name of asked) await ask(name);
    expect(events).toHaveLength(asked.length);
    return Object.fromEntries(events.flatMap(({ host, searchSuffix }) => (searchSuffix ? [[host, searchSuffix]] : [])));
  }

  test.each(['corp.test', 'lan', 'cluster.local', 'svc.cluster.local', 'agents.svc.cluster.local'])(
    'is marked under the known suffix %s',
    async (suffix) => {
      expect(await suffixes([`allowed.test.${suffix}`])).toEqual({ [`allowed.test.${suffix}`]: suffix });
    },
  );

  test('is marked under observe too', async () => {
    expect(await suffixes(['allowed.test.lan'], `mode: observe\n${POLICY}`)).toEqual({ 'allowed.test.lan': 'lan' });
  });

  test.each([
    ['under a made-up suffix', ['allowed.test.evil.test']],
    ['under a made-up suffix after the bare name', ['allowed.test', 'allowed.test.evil.test']],
    ['under a made-up suffix, though the bare name follows', ['allowed.test.secret.evil.test', 'allowed.test']],
    ['where the name is not allowed', ['other.test.corp.test', 'other.test']],
    ['with data before a known suffix', ['allowed.test.secret.corp.test']],
  ])('is an incident %s', async (_, asked) => {
    expect(await suffixes(asked)).toEqual({});
  });
});
