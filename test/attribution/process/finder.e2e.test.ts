import { once } from 'node:events';
import { describe, expect, test } from 'vitest';
import { CLIENT_V4, CLIENT_V6, useLab } from '../../support/lab.ts';
import { needs } from '../../support/needs.ts';
import { attributor, node, tcpPeer } from './clients.ts';

describe.runIf(needs('lab'))('a client in another network namespace', () => {
  const lab = useLab();

  test.each([
    // Every lab has the usual addresses, and an address that two namespaces hold names neither.
    [`203.0.113.${64 + (process.pid % 190)}`, '198.51.100.10', CLIENT_V4],
    [`2001:db8:c::${((process.pid % 0xf000) + 16).toString(16)}`, '2001:db8::10', CLIENT_V6],
  ])('is found by its address %s', async (own, far, gateway) => {
    await lab.client.sh(`ip address add ${own} dev eth0 ${own.includes(':') ? 'nodad' : ''}`);
    await lab.host.namespace.sh(`ip route add ${own} via ${gateway}`);
    const server = await lab.host.tcp(own.includes(':') ? 7006 : 7004, () => {});
    const client = lab.spawn(
      node(`net.connect({ port: ${server.address().port}, host: '${far}', localAddress: '${own}' })`),
    );
    const [socket] = await once(server, 'connection');
    expect(attributor().findProcess(tcpPeer(socket))?.info.pid).toBe(client.pid);
  });
});
