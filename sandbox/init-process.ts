import { type ChildProcess, spawn } from 'node:child_process';
import { closeSync, readSync, writeSync } from 'node:fs';
import type { Socket } from 'node:net';
import { constants } from 'node:os';
import { errorMessage } from '../core/errors.ts';
import { packageFile } from '../core/package-file.ts';
import { systemError } from '../linux/libc.ts';
import { childrenOf, innerPid } from '../linux/proc.ts';
import { receiveDescriptors, socketPair } from '../linux/sockets.ts';
import { type FromInit, type InsideSocket, RELAYED_SIGNALS, type SandboxPlan, type ToInit } from './protocol.ts';
import { checkSystem, diagnose, findProgram } from './requirements.ts';
import { keptCapabilities, mapAllIds } from './root.ts';
import type { StartedProcess } from './runner.ts';

const NAMESPACES = [
  ...['--user', '--keep-caps', '--net'],
  // The host's new mounts still arrive inside, and none goes the other way.
  ...['--mount', '--propagation', 'slave'],
  ...['--pid', '--fork', '--kill-child', '--mount-proc'],
];

/** `unshare` waits in the command's process group, and must outlive whatever is sent to that. */
const IGNORE_SIGNALS = `trap '' ${RELAYED_SIGNALS.map((signal) => signal.slice('SIG'.length)).join(' ')}; exec "$@"`;

/** Asks outgate to map the ids, and waits for it. Node itself may lie in a folder that only a mapped root can enter. */
const AWAIT_MAPPING = ['/bin/sh', '-c', 'echo >&6 && read -r _ <&6 && exec "$@" 6<&-', 'outgate'];

type InitReport<Type> = Extract<FromInit, { type: Type }>;

export type OpenSocket = InsideSocket & { fd: number };

export interface InsideProcess extends StartedProcess {
  /** The process id as outgate sees it. */
  pid: number;
  /** Steps only: the pipe that holds their standard output and error. */
  outputFd: number | undefined;
}

/** The sandbox's init, as seen from outside. It boots while outgate is still loading, and does nothing until told. */
export class InitProcess {
  readonly #child: ChildProcess;
  readonly #programs: { ip: string; nft: string };
  readonly #channel: number;
  readonly #ended: Promise<void>;
  readonly #capabilities = keptCapabilities();
  /** The connections that the init has yet to answer, each with a socket or an error code. */
  readonly #connecting = new Map<number, (result: Socket | string | undefined) => void>();
  #lastConnectId = 0;
  #stderr = '';

  constructor() {
    checkSystem();
    const unshare = findProgram('unshare');
    this.#programs = { ip: findProgram('ip'), nft: findProgram('nft') };
    const [channel, farEnd] = socketPair();
    const init = [process.execPath, packageFile('dist/sandbox/init/main.js')];
    this.#channel = channel;
    const mapsAllIds = this.#capabilities !== 0n;
    const command = [unshare, ...NAMESPACES, ...(mapsAllIds ? AWAIT_MAPPING : ['--map-current-user']), ...init];
    this.#child = spawn('/bin/sh', ['-c', IGNORE_SIGNALS, 'outgate', ...command], {
      // The init starts with every capability inside, so NODE_OPTIONS and the like must not reach it.
      env: { PATH: process.env.PATH, LD_LIBRARY_PATH: process.env.LD_LIBRARY_PATH },
      stdio: [0, 1, 'pipe', 'ipc', farEnd, 2, ...(mapsAllIds ? ['pipe' as const] : [])],
      serialization: 'advanced',
    });
    closeSync(farEnd);
    if (mapsAllIds) this.#mapIdsWhenAsked(this.#child.stdio.at(-1) as Socket);
    this.#child.on('message', (report: FromInit, socket) => {
      if (report.type === 'connected') this.#connecting.get(report.id)?.(report.errorCode ?? (socket as Socket));
    });
    this.#child.stderr?.on('data', (text) => {
      this.#stderr += text;
    });
    this.#child.on('error', (error) => {
      this.#stderr += `${error.message}\n`;
    });
    const closed = (emitter: NodeJS.EventEmitter | null, event: string): Promise<void> =>
      new Promise((resolve) => emitter?.once(event, resolve));
    this.#ended = Promise.all([closed(this.#child, 'exit'), closed(this.#child.stderr, 'close')]).then(() => {});
  }

  /** The process id as outgate sees it. The init is the only child of `unshare`. */
  get pid(): number {
    return childrenOf(this.#child.pid ?? 0)[0] ?? 0;
  }

  /** Builds the sandbox, and returns the sockets that were made inside. */
  async build(plan: SandboxPlan): Promise<OpenSocket[]> {
    void this.send({ type: 'build', plan, programs: this.#programs, capabilities: this.#capabilities });
    const { sockets } = await this.next('built');
    const descriptors = receiveDescriptors(this.#channel, sockets.length);
    return sockets.map((socket, index) => ({ ...socket, fd: descriptors[index] ?? -1 }));
  }

  /**
   * Starts a process inside, or rejects with a `code` such as `ENOENT`. This blocks for the init's reply, a matter of
   * milliseconds, so that no traffic of the new process is handled before the caller knows whose it is.
   */
  async start(role: 'command' | 'step', argv: string[], env: NodeJS.ProcessEnv): Promise<InsideProcess> {
    await this.send({ type: 'start', role, argv, env });
    const reply = Int32Array.of(-constants.errno.EPIPE);
    readSync(this.#channel, reply);
    const [insidePid = 0] = reply;
    if (insidePid < 0) throw systemError('exec', insidePid);
    const pid = childrenOf(this.pid).find((child) => innerPid(child) === insidePid) ?? 0;
    try {
      const [outputFd] = role === 'step' ? receiveDescriptors(this.#channel, 1) : [];
      return {
        pid,
        outputFd,
        exited: this.next('exited', (report) => report.pid === insidePid).then(({ exit }) => exit),
        kill: (signal) => void this.send({ type: 'kill', pid: insidePid, signal }),
      };
    } finally {
      writeSync(this.#channel, '.');
    }
  }

  /** Returns a socket of the sandbox's network, connected to the first of these addresses that accepts. */
  async connect(addresses: string[], port: number): Promise<Socket> {
    const id = ++this.#lastConnectId;
    void this.send({ type: 'connect', id, addresses, port });
    const result = await new Promise<Socket | string | undefined>((resolve) => this.#connecting.set(id, resolve));
    this.#connecting.delete(id);
    if (typeof result === 'object') return Object.assign(result, { allowHalfOpen: true });
    throw Object.assign(new Error(`no server inside the sandbox accepts on port ${port}`), { code: result });
  }

  /** Never rejects. If the init is gone, `next` reports that. */
  send(request: ToInit): Promise<void> {
    return new Promise((resolve) => this.#child.send(request, () => resolve()));
  }

  /** Returns a function that removes the listener. */
  on<Type extends FromInit['type']>(type: Type, listener: (report: InitReport<Type>) => void): () => void {
    const filtered = (report: FromInit) => report.type === type && listener(report as InitReport<Type>);
    this.#child.on('message', filtered);
    return () => this.#child.off('message', filtered);
  }

  /** Rejects with a `SandboxError` if the init ends first. */
  next<Type extends FromInit['type']>(
    type: Type,
    matches: (report: InitReport<Type>) => boolean = () => true,
  ): Promise<InitReport<Type>> {
    return new Promise((resolve, reject) => {
      const stopListening = this.on(type, (report) => {
        if (!matches(report)) return;
        stopListening();
        resolve(report);
      });
      void this.#ended.then(() => reject(diagnose(this.#stderr)));
    });
  }

  /** Settles when no process is left inside. */
  end(): Promise<void> {
    if (this.#child.connected) this.#child.disconnect();
    return this.#ended;
  }

  #mapIdsWhenAsked(channel: Socket): void {
    channel
      .on('error', () => {})
      .once('data', () => {
        try {
          mapAllIds(this.#child.pid ?? 0);
          channel.end('\n');
        } catch (error) {
          this.#stderr += `${errorMessage(error)}\n`;
          channel.destroy();
        }
      });
  }
}
