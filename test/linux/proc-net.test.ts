import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { RemotePorts } from '../../linux/proc-net.ts';
import { node } from '../attribution/process/clients.ts';
import { Running } from '../support/process.ts';

test.runIf(process.platform === 'linux')(
  'each connection of a process is reported once, and no listener is',
  async () => {
    const server = createServer();
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    const { port } = server.address();
    const dial = `net.connect(${port}, '127.0.0.1')`;
    const client = new Running(
      node(`net.createServer().listen(0, '127.0.0.1', () => ${dial}.on('data', () => ${dial}))`),
    );
    onTestFinished(() => client.kill());
    const ports = new RemotePorts(client.pid);

    const [first] = await once(server, 'connection');
    expect(ports.ofNewConnections()).toEqual([port]);
    expect(ports.ofNewConnections()).toEqual([]);
    first.on('error', () => {}).write('again');
    const [second] = await once(server, 'connection');
    second.on('error', () => {});
    expect(ports.ofNewConnections()).toEqual([port]);
  },
);
