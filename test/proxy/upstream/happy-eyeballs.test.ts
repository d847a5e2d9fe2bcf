import { createServer } from 'node:net';
import { afterEach, describe, expect, it, vi } from 'vitest';
import * as sockets from '../../../net/sockets.ts';
import { parseHost } from '../../../policy/host.ts';
import { race } from '../../../proxy/upstream/happy-eyeballs.ts';
import { echoServer, fakeTime, inFakeTime, listen } from '../rig.ts';

/** Holds back the dial to one loopback address, as a far-away host would. */
function delayDial(slowAddress, delayMs) {
  const { connect: dial } = sockets;
  const dialled = [];
  vi.spyOn(sockets, 'connect').mockImplementation((endpoint, onConnect) => {
    const late = (error) => setTimeout(() => connection.isClosed || onConnect(error), delayMs).unref();
    const connection = dial(endpoint, endpoint.address === slowAddress ? late : onConnect);
    dialled.push({ address: endpoint.address, connection });
    return connection;
  });
  return dialled;
}

const hosts = (...addresses) => addresses.map(parseHost);

async function raced(addresses, port, timeLimitMs) {
  fakeTime();
  let isSettled = false;
  const { connected } = race(addresses, port, timeLimitMs);
  connected.catch(() => {}).finally(() => (isSettled = true));
  await inFakeTime(() => expect(isSettled).toBe(true));
  return connected;
}

afterEach(() => vi.restoreAllMocks());

describe('vetted addresses race', () => {
  it('a slow first address is not given up for a dead second one', async () => {
    const { port } = await echoServer('127.0.0.2');
    const dialled = delayDial('127.0.0.2', 700);
    const { connection, address } = await raced(hosts('127.0.0.2', '127.0.0.3'), port, 30_000);
    connection.destroy();
    expect([address, dialled.length]).toEqual(['127.0.0.2', 2]);
  });

  it('a silent first address loses to the other family, and its socket is freed', async () => {
    const { port } = await echoServer('::1');
    await listen(createServer(), '127.0.0.2', port);
    const dialled = delayDial('127.0.0.2', 60_000);
    const { connection } = await raced(hosts('127.0.0.2', '127.0.0.3', '::1'), port, 30_000);
    connection.destroy();
    expect(dialled.map(({ address }) => address)).toEqual(['127.0.0.2', '::1']);
    expect(dialled[0].connection.isClosed).toBe(true);
  });

  it('until the time limit', async () => {
    const { port } = await echoServer('127.0.0.2');
    const dialled = delayDial('127.0.0.2', 60_000);
    await expect(raced(hosts('127.0.0.2'), port, 50)).rejects.toMatchObject({ failure: 'connect-timeout' });
    expect(dialled[0].connection.isClosed).toBe(true);
  });
});
