// Tunnels and requests whose decision needs more than the name in them.
import { describe, expect, it } from 'vitest';
import { Asking } from '../../cli/engine/asking.ts';
import { clientHello } from './hello.ts';
import { allowing, eventually, startRig, tcpServer } from './rig.ts';

describe('a client that leaves while a person is being asked', () => {
  it.each([
    ['CONNECT', 'CONNECT new.test:443 HTTP/1.1\r\n\r\n'],
    ['SOCKS5', Buffer.from([5, 1, 0, 5, 1, 0, 3, 8, ...Buffer.from('new.test'), 1, 187])],
    ['a plain request', 'POST http://new.test/ HTTP/1.1\r\nContent-Length: 4\r\n\r\nbo'],
  ])('withdraws its question, and nothing is sent: %s', async (_protocol, request) => {
    const { approvals } = new Asking('test', undefined);
    const rig = await startRig('', { gate: { approvals } });
    const client = rig.ask(request);
    await eventually(() => expect(approvals.list()).toMatchObject([{ host: 'new.test' }]));
    client.socket.destroy();
    await rig.settled();
    expect([approvals.list(), rig.lookups, rig.events.map(({ verdict }) => verdict)]).toEqual([[], [], ['deny']]);
  });
});

describe('a CONNECT to an address that the stub gave for an allowed name', () => {
  async function tunnelByAddress() {
    const server = await tcpServer();
    const rig = await startRig(allowing('allowed.test', server.port), { names: { 'allowed.test': ['127.0.0.1'] } });
    return { server, rig, client: await rig.tunnel(`127.0.0.1:${server.port}`) };
  }

  it('carries TLS for that name', async () => {
    const { server, rig, client } = await tunnelByAddress();
    client.send(clientHello('allowed.test'));
    await eventually(() => expect(server.received()).toEqual(clientHello('allowed.test')));
    expect(rig.events).toMatchObject([{ host: 'allowed.test', address: '127.0.0.1', verdict: 'allow' }]);
  });

  it.each([
    ['TLS', clientHello('other.test')],
    ['HTTP', 'GET / HTTP/1.1\r\nHost: other.test\r\n\r\n'],
  ])('carries no %s for another', async (_protocol, opening) => {
    const { server, rig, client } = await tunnelByAddress();
    client.send(opening);
    await eventually(() => expect(rig.reasons()).toEqual(['allow listed', 'deny sni-mismatch']));
    expect(server.received()).toHaveLength(0);
  });
});
