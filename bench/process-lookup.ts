// What finding and judging a client's process adds to a connection, on a machine that runs 200 more processes.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { createAttributor } from '../attribution/create-attributor.ts';
import { type Figure, median } from './figure.ts';

const BYSTANDERS = 200;
const SAMPLES = 300;

export async function measure(): Promise<Figure[]> {
  const attributor = createAttributor({ lookUpProcesses: true, namedModels: () => 'remote' });
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  const children: ChildProcess[] = Array.from({ length: BYSTANDERS }, () =>
    spawn('sleep', ['120'], { stdio: 'ignore' }),
  );

  /** Runs a loop whose body connects once and waits to be hung up on. */
  async function sample(name: string, body: string): Promise<Figure> {
    children.push(spawn('bash', ['-c', `for _ in $(seq ${SAMPLES}); do ${body}; done`], { stdio: 'ignore' }));
    const times: number[] = [];
    while (times.length < SAMPLES) {
      const [socket] = (await once(server, 'connection')) as [Socket];
      const ends = { localAddress: '127.0.0.1', remoteAddress: '127.0.0.1', remotePort: port };
      const start = performance.now();
      const process = attributor.findProcess({ transport: 'tcp', localPort: socket.remotePort ?? 0, ...ends });
      const attempt = { channel: 'connect', host: 'a.test', port: 443, category: 'other' } as const;
      attributor.attribute({ process, declared: undefined, source: undefined, ...attempt });
      times.push(performance.now() - start);
      socket.destroy();
      if (!process) throw new Error('A client was not found');
    }
    const slow = times.toSorted((a, b) => a - b)[Math.floor(SAMPLES * 0.99)] ?? 0;
    const detail = `median of ${SAMPLES}, ${BYSTANDERS} idle processes; p99 ${slow.toFixed(2)} ms`;
    return { name, value: median(times), unit: 'ms', target: { atMost: 1 }, detail };
  }

  try {
    const connection = `read -r < /dev/tcp/127.0.0.1/${port}`;
    return [
      await sample('Process lookup, a new process each time', `bash -c '${connection}'`),
      await sample('Process lookup, the same process', connection),
    ];
  } finally {
    for (const child of children) child.kill();
    server.close();
  }
}
