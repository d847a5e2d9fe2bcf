import { type ChildProcess, spawn } from 'node:child_process';
import { closeSync } from 'node:fs';
import type { Server } from 'node:net';
import { packageFile } from '../core/package-file.ts';
import { receiveDescriptors, socketPair } from '../linux/sockets.ts';
import { type FromInit, type Handout, type Plan, RELAYED_SIGNALS, type ToInit } from './protocol.ts';
import { checkSystem, diagnose, findProgram } from './requirements.ts';

const NAMESPACES = [
  ...['--user', '--map-current-user', '--keep-caps', '--net'],
  // The host's new mounts still arrive inside, and none goes the other way.
  ...['--mount', '--propagation', 'slave'],
  ...['--pid', '--fork', '--kill-child', '--mount-proc'],
];

/** `unshare` waits in the command's process group, and must outlive whatever is sent to that. */
const DEAF = `trap '' ${RELAYED_SIGNALS.map((signal) => signal.slice('SIG'.length)).join(' ')}; exec "$@"`;

type Report<Type> = Extract<FromInit, { type: Type }>;

/** The sandbox's init, as seen from outside. It boots while outgate is still loading, and does nothing until told. */
export class InitProcess {
  readonly #child: ChildProcess;
  readonly #programs: { ip: string; nft: string };
  readonly #channel: number;
  readonly #ended: Promise<void>;
  #complaints = '';

  constructor() {
    checkSystem();
    const unshare = findProgram('unshare');
    this.#programs = { ip: findProgram('ip'), nft: findProgram('nft') };
    const [channel, farEnd] = socketPair();
    const init = [process.execPath, packageFile('dist/sandbox/init/main.js')];
    this.#channel = channel;
    this.#child = spawn('/bin/sh', ['-c', DEAF, 'outgate', unshare, ...NAMESPACES, ...init], {
      // The init starts with every capability inside, so NODE_OPTIONS and the like must not reach it.
      env: { PATH: process.env.PATH, LD_LIBRARY_PATH: process.env.LD_LIBRARY_PATH },
      stdio: [0, 1, 'pipe', 'ipc', farEnd, 2],
    });
    closeSync(farEnd);
    this.#child.stderr?.on('data', (text) => {
      this.#complaints += text;
    });
    this.#child.on('error', (error) => {
      this.#complaints += `${error.message}\n`;
    });
    const closed = (emitter: NodeJS.EventEmitter | null, event: string): Promise<void> =>
      new Promise((resolve) => emitter?.once(event, resolve));
    this.#ended = Promise.all([closed(this.#child, 'exit'), closed(this.#child.stderr, 'close')]).then(() => {});
  }

  /** Of `unshare`, whose only child is the init. */
  get parentPid(): number {
    return this.#child.pid ?? 0;
  }

  /** Yields the sockets that were made inside. */
  async build(plan: Plan): Promise<(Handout & { fd: number })[]> {
    void this.send({ type: 'build', plan, programs: this.#programs });
    const { handouts } = await this.next('built');
    const descriptors = receiveDescriptors(this.#channel, handouts.length);
    closeSync(this.#channel);
    return handouts.map((handout, index) => ({ ...handout, fd: descriptors[index] ?? -1 }));
  }

  /** Never rejects: an init that is gone shows in `next`. */
  send(order: ToInit, listener?: Server): Promise<void> {
    return new Promise((resolve) => this.#child.send(order, listener, () => resolve()));
  }

  on<Type extends FromInit['type']>(type: Type, listener: (report: Report<Type>) => void): void {
    this.#child.on('message', (report: FromInit) => report.type === type && listener(report as Report<Type>));
  }

  /** Rejects with a `SandboxError` if the init ends first. */
  next<Type extends FromInit['type']>(type: Type): Promise<Report<Type>> {
    return new Promise((resolve, reject) => {
      this.on(type, resolve);
      void this.#ended.then(() => reject(diagnose(this.#complaints)));
    });
  }

  /** Settles when no process is left inside. */
  end(): Promise<void> {
    if (this.#child.connected) this.#child.disconnect();
    return this.#ended;
  }
}
