// Memory and start-up, of outgate with its default settings.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Figure, median } from '../figure.ts';
import { clientHello, connectRequest } from './loads.ts';
import { ALLOWED } from './network.ts';
import { type Subject, startOutgate, startSquid, stop } from './subjects.ts';

const OPEN_TUNNELS = 5000;
const STARTS = 7;
const SETTLE_MS = 3000;
const [HOST = ''] = ALLOWED;

export async function residentMegabytes({ process }: Subject): Promise<number> {
  await sleep(SETTLE_MS);
  return (Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${process.pid}/status`, 'utf8'))?.[1]) * 1024) / 1e6;
}

async function openTunnel({ name, port }: Subject, hello: Buffer): Promise<Socket> {
  const socket = connect(port, '127.0.0.1');
  socket.write(connectRequest(HOST));
  const [reply] = await once(socket, 'data');
  if (!String(reply).includes(' 200 ')) throw new Error(`${name} refused a tunnel: ${reply}`);
  socket.write(hello);
  await once(socket, 'data');
  return socket;
}

async function memoryWithTunnels(subject: Subject, hello: Buffer): Promise<number> {
  const sockets: Socket[] = [];
  while (sockets.length < OPEN_TUNNELS) sockets.push(await openTunnel(subject, hello));
  const megabytes = await residentMegabytes(subject);
  for (const socket of sockets) socket.destroy();
  await stop(subject);
  return megabytes;
}

async function secondsToFirstTunnel(hello: Buffer): Promise<number> {
  const started = performance.now();
  const outgate = await startOutgate('outgate', []);
  const socket = await openTunnel(outgate, hello);
  const seconds = (performance.now() - started) / 1000;
  socket.destroy();
  await stop(outgate);
  return seconds;
}

export async function footprint(): Promise<Figure[]> {
  const hello = await clientHello(HOST);
  const starts: number[] = [];
  while (starts.length < STARTS) starts.push(await secondsToFirstTunnel(hello));

  const outgate = await startOutgate('outgate', []);
  (await openTunnel(outgate, hello)).destroy();
  const idle = await residentMegabytes(outgate);
  const ours = await memoryWithTunnels(outgate, hello);
  const squid = await memoryWithTunnels(await startSquid(), hello);
  return [
    { name: 'Memory, idle', value: idle, unit: 'MB', target: { atMost: 100 }, detail: 'resident, after one tunnel' },
    {
      name: 'Memory with 5,000 tunnels open',
      value: ours / squid,
      unit: '× Squid',
      target: { atMost: 1 },
      detail: `outgate ${Math.round(ours)} MB, Squid ${Math.round(squid)} MB`,
    },
    {
      name: 'Start to first tunnel',
      value: median(starts),
      unit: 's',
      target: { atMost: 0.8 },
      detail: `median of ${STARTS}`,
    },
  ];
}
