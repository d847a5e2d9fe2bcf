// Process 1 of the sandbox. It builds the sandbox, starts the command and reports to outgate. When it ends, for whatever
// cause, the kernel ends every process inside, and the mounts and rules go with their namespaces.
import { closeSync, readSync, writeSync } from 'node:fs';
import { errorCode, errorMessage } from '../../core/errors.ts';
import { sendDescriptors } from '../../linux/sockets.ts';
import { type FromInit, SIDE_CHANNEL_FD, type ToInit } from '../protocol.ts';
import { confine } from './confine.ts';
import { addFiles, arrangeFiles } from './files.ts';
import { buildNetwork, connectInside } from './network.ts';
import { Processes } from './processes.ts';
import { signalRelay } from './signals.ts';

type Request<Type> = Extract<ToInit, { type: Type }>;

const report = (message: FromInit): void => void process.send?.(message);
const relaySignal = signalRelay();
const processes = new Processes(report);

/** Gives descriptors to outgate, and keeps no copy. */
function handOver(descriptors: number[]): void {
  sendDescriptors(SIDE_CHANNEL_FD, descriptors);
  for (const fd of descriptors) closeSync(fd);
}

function build({ plan, programs, capabilities }: Request<'build'>): void {
  const sockets = buildNetwork(programs, plan.hostPorts);
  handOver(sockets.map(([, fd]) => fd));
  arrangeFiles(plan);
  confine(capabilities);
  report({ type: 'built', sockets: sockets.map(([socket]) => socket) });
}

function start({ role, argv, env }: Request<'start'>): void {
  const { pid, outputFd } = role === 'step' ? processes.startStep(argv, env) : processes.startCommand(argv, env);
  writeSync(SIDE_CHANNEL_FD, Int32Array.of(pid));
  if (pid < 0) return;
  if (outputFd !== undefined) handOver([outputFd]);
  readSync(SIDE_CHANNEL_FD, Buffer.alloc(1));
}

function add({ files }: Request<'add-files'>): void {
  addFiles(files);
  report({ type: 'files-added' });
}

async function connect({ id, addresses, port }: Request<'connect'>): Promise<void> {
  try {
    process.send?.({ type: 'connected', id } satisfies FromInit, await connectInside(addresses, port));
  } catch (error) {
    report({ type: 'connected', id, errorCode: errorCode(error) ?? 'ECONNREFUSED' });
  }
}

process.on('uncaughtException', (error) => {
  writeSync(2, `${errorMessage(error)}\n`);
  process.exit(1);
});
process.on('disconnect', () => process.exit());
process.on('message', (request: ToInit) => {
  if (request.type === 'build') build(request);
  else if (request.type === 'add-files') add(request);
  else if (request.type === 'connect') void connect(request);
  else if (request.type === 'start') start(request);
  else if (request.type === 'kill') processes.kill(request.pid, request.signal);
  else if (processes.commandPid !== undefined) relaySignal(request.signal, processes.commandPid);
});
