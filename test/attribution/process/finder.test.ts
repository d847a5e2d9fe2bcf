import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { chmodSync } from 'node:fs';
import { createServer } from 'node:net';
import { dirname } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { canWrite } from '../../../attribution/notices.ts';
import { NETLINK_SOCK_DIAG, NetlinkSocket } from '../../../linux/netlink/socket.ts';
import { findSocketInTables } from '../../../linux/proc-net.ts';
import { Running, until } from '../../support/process.ts';
import { scratchFile } from '../../support/scratch.ts';

import { attributor, node, tcpPeer } from './clients.ts';

async function tcpClient(listenOn, dial, ...args) {
  const server = createServer();
  await once(server.listen(0, listenOn), 'listening');
  const client = new Running(node(`net.connect(${server.address().port}, '${dial}')`, ...args), {
    env: { PRIVATE: 'swordfish' },
  });
  const [socket] = await once(server, 'connection');
  onTestFinished(() => void server.close());
  onTestFinished(() => client.kill());
  return { client, peer: tcpPeer(socket.on('error', () => {})) };
}

async function udpClient(script) {
  const server = createSocket('udp4');
  await once(server.bind(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  const client = new Running(node(`const port = ${port}; ${script}`));
  const [, from] = await once(server, 'message');
  server.close();
  onTestFinished(() => client.kill());
  const peer = { localAddress: from.address, localPort: from.port, remoteAddress: '127.0.0.1', remotePort: port };
  return { client, peer: { transport: 'udp', ...peer } };
}

describe.runIf(process.platform === 'linux')('the process behind a socket', () => {
  test.each([
    ['IPv4', () => tcpClient('127.0.0.1', '127.0.0.1')],
    ['IPv6', () => tcpClient('::1', '::1')],
    ['IPv4 from an IPv6 socket', () => tcpClient('127.0.0.1', '::ffff:127.0.0.1')],
    ['IPv4 to an IPv6 socket', () => tcpClient('::ffff:127.0.0.1', '127.0.0.1')],
    ['unconnected UDP', () => udpClient("dgram.createSocket('udp4').send('x', port, '127.0.0.1')")],
    ['dual-stack UDP', () => udpClient("dgram.createSocket('udp6').send('x', port, '::ffff:127.0.0.1')")],
    [
      'connected UDP',
      () => udpClient("const s = dgram.createSocket('udp4'); s.connect(port, '127.0.0.1', () => s.send('x'))"),
    ],
  ])('is found for %s, also after a redirect', async (_, start) => {
    const { client, peer } = await start();
    const redirected = { ...peer, remotePort: 53 };
    expect(attributor().findProcess(peer)?.info.pid).toBe(client.pid);
    expect(attributor().findProcess(redirected)?.info.pid).toBe(client.pid);
    expect(findSocketInTables(process.pid, peer)).toMatchObject({ localPort: peer.localPort, uid: process.getuid() });
  });

  test('is the right one among clients that reuse their descriptors and each other’s ports', async () => {
    const server = createServer();
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    const finder = attributor();
    const found = [];
    server.on('connection', (socket) =>
      socket.once('data', async (pid) => {
        const heardAt = performance.now();
        // Clients that spoke in one turn of the event loop share what is read from /proc.
        await setImmediate();
        found.push([Number(pid), finder.findProcess(tcpPeer(socket), heardAt)?.info.pid]);
        socket.resetAndDestroy();
      }),
    );
    // A port that the other client holds is refused, and the next is tried.
    const script = `let turn = 0;
      const next = () => turn++ < 50000 && net
        .connect({ port: ${server.address().port}, host: '127.0.0.1', localAddress: '127.0.0.77', localPort: 20000 + turn % 23 })
        .on('error', () => {}).on('close', next).write(String(process.pid));
      for (let count = 0; count < 8; count++) next()`;
    const clients = [new Running(node(script)), new Running(node(script))];
    const connectionsOf = ({ pid }) => found.filter(([sender]) => sender === pid).length;
    await until(() => clients.every((client) => connectionsOf(client) >= 100));
    expect(found.filter(([sender, label]) => sender !== label)).toEqual([]);
    await Promise.all(clients.map((client) => client.kill()));
  });

  test('is the program that spoke, though the same process and descriptor were another program just before', async () => {
    const server = createServer();
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    const speak = `exec 3<>/dev/tcp/127.0.0.1/${server.address().port}; echo >&3; read -r <&3`;
    const client = new Running(['bash', '-c', `${speak}; exec bash -c '${speak}' second`, 'first']);
    const finder = attributor();
    for (const name of ['first', 'second']) {
      const [socket] = await once(server, 'connection');
      await once(socket, 'data');
      const { pid, command } = finder.findProcess(tcpPeer(socket), performance.now()).info;
      expect([pid, command.split(' ').at(-1)]).toEqual([client.pid, name]);
      socket.end('\n');
    }
    await client.exited;
  });

  test('is found for each of many connections that one client holds, in any order', async () => {
    const server = createServer();
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    const sockets = [];
    server.on('connection', (socket) => sockets.push(socket.on('error', () => {})));
    const client = new Running(
      node(`for (let n = 0; n < 200; n++) net.connect(${server.address().port}, '127.0.0.1')`),
    );
    onTestFinished(() => client.kill());
    await until(() => sockets.length === 200);
    const finder = attributor();
    const found = sockets.map((_, index) => finder.findProcess(tcpPeer(sockets[(index * 77) % 200]))?.info.pid);
    expect(new Set(found)).toEqual(new Set([client.pid]));
  });

  test('is found where the kernel lacks the module that answers for its transport', async () => {
    const { client, peer } = await tcpClient('127.0.0.1', '127.0.0.1');
    const sockDiag = NetlinkSocket.open(NETLINK_SOCK_DIAG);
    onTestFinished(() => sockDiag.close());
    const ask = sockDiag.ask.bind(sockDiag);
    const experimentalProtocol = 253;
    sockDiag.ask = (type, flags, request, decode) => ask(type, flags, request.fill(experimentalProtocol, 1, 2), decode);
    const sandbox = { sockDiag, initPid: process.pid };
    expect(attributor({ sandbox }).findProcess(peer)?.info.pid).toBe(client.pid);
  });

  test("is recorded with its secrets masked, and nothing of its environment or of outgate's ancestry", async () => {
    const { peer } = await tcpClient('127.0.0.1', '127.0.0.1', '--token', 'hunter2');
    const found = attributor().findProcess(peer);
    expect(found.info.command).toMatch(/--token \*\*\*$/);
    expect(found.info.parents).toEqual([]);
    expect(JSON.stringify(found)).not.toContain('swordfish');
  });

  test('is nobody once the client has gone, or with lookup off', async () => {
    const { client, peer } = await tcpClient('127.0.0.1', '127.0.0.1');
    expect(attributor({ lookUpProcesses: false }).findProcess(peer)).toBeUndefined();
    await client.kill();
    expect(attributor().findProcess(peer)).toBeUndefined();
    expect(attributor().findProcess({ ...peer, localAddress: 'no address' })).toBeUndefined();
  });

  test('whose account can write the policy is told of once', async () => {
    const notices = [];
    const { peer } = await tcpClient('127.0.0.1', '127.0.0.1');
    const watchful = attributor({
      policyFile: scratchFile('outgate.yaml', ''),
      onNotice: (each) => notices.push(each),
    });
    watchful.findProcess(peer);
    watchful.findProcess(peer);
    expect(notices).toMatchObject([{ kind: 'policy-writable' }]);
  });
});

test.each([
  [0o644, 0o755, false],
  [0o646, 0o755, true],
  [0o644, 0o777, true],
  [0o644, 0o1777, false],
])('a stranger and a policy of mode %i in a folder of mode %i: writable is %s', (fileMode, folderMode, expected) => {
  const file = scratchFile('outgate.yaml', '');
  chmodSync(file, fileMode);
  chmodSync(dirname(file), folderMode);
  expect(canWrite(file, 54_321, [54_321])).toBe(expected);
});

test.each(['darwin', 'win32'])('on %s declared origins hold, and the lack of lookup is told', (platform) => {
  const spy = vi.spyOn(process, 'platform', 'get').mockReturnValue(platform);
  const notices = [];
  const { attribute } = attributor({ onNotice: (each) => notices.push(each) });
  spy.mockRestore();
  const clues = { channel: 'connect', host: 'a.test', category: 'other' };
  expect(attribute(clues)).toEqual({ origin: 'unknown', evidence: 'no-process' });
  expect(attribute({ ...clues, declared: { origin: 'agent', by: 'proxy-user' } }).origin).toBe('agent');
  expect(notices).toMatchObject([{ kind: 'no-process-lookup' }]);
});
