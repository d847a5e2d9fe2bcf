import { type ChildProcess, spawn } from 'node:child_process';
import { closeSync, readSync, writeSync } from 'node:fs';
import type { Server } from 'node:net';
import { constants } from 'node:os';
import { packageFile } from '../core/package-file.ts';
import { systemError } from '../linux/libc.ts';
import { childrenOf, innerPid } from '../linux/proc.ts';
import { receiveDescriptors, socketPair } from '../linux/sockets.ts';
import { type FromInit, type InsideSocket, RELAYED_SIGNALS, type SandboxPlan, type ToInit } from './protocol.ts';
import { checkSystem, diagnose, findProgram } from './requirements.ts';
import type { StartedProcess } from './runner.ts';

const NAMESPACES = [
  ...['--user', '--map-current-user', '--keep-caps', '--net'],
  // The host's new mounts still arrive inside, and none goes the other way.
  ...['--mount', '--propagation', 'slave'],
  ...['--pid', '--fork', '--kill-child', '--mount-proc'],
];

/** `unshare` waits in the command's process group, and must outlive whatever is sent to that. */
const IGNORE_SIGNALS = `trap '' ${RELAYED_SIGNALS.map((signal) => signal.slice('SIG'.length)).join(' ')}; exec "$@"`;

type InitReport<Type> = Extract<FromInit, { type: Type }>;

export interface InsideProcess extends StartedProcess {
  /** As outgate sees it. */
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
  #stderr = '';

  constructor() {
    checkSystem();
    const unshare = findProgram('unshare');
    this.#programs = { ip: findProgram('ip'), nft: findProgram('nft') };
    const [channel, farEnd] = socketPair();
    const init = [process.execPath, packageFile('dist/sandbox/init/main.js')];
    this.#channel = channel;
    this.#child = spawn('/bin/sh', ['-c', IGNORE_SIGNALS, 'outgate', unshare, ...NAMESPACES, ...init], {
      // The init starts with every capability inside, so NODE_OPTIONS and the like must not reach it.
      env: { PATH: process.env.PATH, LD_LIBRARY_PATH: process.env.LD_LIBRARY_PATH },
      stdio: [0, 1, 'pipe', 'ipc', farEnd, 2],
    });
    closeSync(farEnd);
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

  /** As outgate sees it. The init is the only child of `unshare`. */
  get pid(): number {
    return childrenOf(this.#child.pid ?? 0)[0] ?? 0;
  }

  /** Yields the sockets that were made inside. */
  async build(plan: SandboxPlan): Promise<(InsideSocket & { fd: number })[]> {
    void this.send({ type: 'build', plan, programs: this.#programs });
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

  /** Never rejects: an init that is gone shows in `next`. */
  send(order: ToInit, listener?: Server): Promise<void> {
    return new Promise((resolve) => this.#child.send(order, listener, () => resolve()));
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
}
