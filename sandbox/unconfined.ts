// Processes that run directly on the host: the command under `--no-sandbox`, and the criteria that `check` runs.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Socket } from 'node:net';
import { constants } from 'node:os';
import { isatty } from 'node:tty';
import { errorCode } from '../core/errors.ts';
import type { Listener } from '../net/connection.ts';
import { listen } from '../net/sockets.ts';
import type { Exit } from './protocol.ts';
import { failedToStart, type Runner, type RunnerListener, type StartedProcess, type StepProcess } from './runner.ts';

const ON_WINDOWS = process.platform === 'win32';
/** A terminal sends these to the command itself. */
const KEYBOARD_SIGNALS: NodeJS.Signals[] = ON_WINDOWS ? ['SIGINT', 'SIGBREAK'] : ['SIGINT', 'SIGQUIT'];
const OTHER_SIGNALS: NodeJS.Signals[] = ON_WINDOWS ? [] : ['SIGTERM', 'SIGHUP', 'SIGUSR1', 'SIGUSR2'];

/** Rejects if the child could not be started. */
async function pidOf(child: ChildProcess): Promise<number> {
  if (child.pid === undefined) await once(child, 'spawn');
  return child.pid ?? 0;
}

async function exitOf(child: ChildProcess): Promise<Exit> {
  const [code, name] = (await once(child, 'exit')) as [number, null] | [null, NodeJS.Signals];
  return name === null ? { code } : { code: 128 + constants.signals[name], signal: constants.signals[name] };
}

/** The shell gets a process group of its own, so that `kill` also ends what the shell started. */
export async function startShell(script: string, env?: NodeJS.ProcessEnv): Promise<StepProcess & { pid: number }> {
  const child = spawn(script, { env, shell: true, detached: !ON_WINDOWS, stdio: ['ignore', 'pipe', 'pipe'] });
  const pid = await pidOf(child);
  return {
    pid,
    output: [child.stdout, child.stderr] as Socket[],
    exited: exitOf(child),
    kill(signal) {
      if (child.exitCode === null && child.signalCode === null) process.kill(ON_WINDOWS ? pid : -pid, signal);
    },
  };
}

/** `--no-sandbox`: a proxy on this machine's loopback, which the command is free to ignore. Works on any system. */
export class Unconfined implements Runner {
  #server: Listener | undefined;
  #listener: RunnerListener | undefined;
  #command: ChildProcess | undefined;

  static async open(): Promise<Unconfined> {
    const unconfined = new Unconfined();
    unconfined.#server = await listen(
      { address: '127.0.0.1', port: 0 },
      {
        accept: (connection, peer) =>
          unconfined.#listener ? unconfined.#listener.proxy(connection, peer) : connection.abort(),
        onError: (error) => unconfined.#listener?.onError(error),
      },
    );
    return unconfined;
  }

  get proxyPort(): number {
    return this.#server?.endpoint.port ?? 0;
  }

  async serve(listener: RunnerListener): Promise<void> {
    this.#listener = listener;
    const atTerminal = [0, 1, 2].some(isatty);
    for (const signal of KEYBOARD_SIGNALS) process.on(signal, () => atTerminal || this.#command?.kill(signal));
    for (const signal of OTHER_SIGNALS) process.on(signal, () => this.#command?.kill(signal));
  }

  async startCommand([program = '', ...args]: string[], env: NodeJS.ProcessEnv): Promise<StartedProcess> {
    try {
      const child = spawn(program, args, { env, stdio: 'inherit' });
      const pid = await pidOf(child);
      this.#command = child;
      this.#listener?.started(pid, undefined);
      let wasAsked = false;
      return {
        exited: exitOf(child).then((exit) => ({ ...exit, wasAsked })),
        kill(signal) {
          wasAsked = child.kill(signal) || wasAsked;
        },
      };
    } catch (error) {
      return failedToStart(program, errorCode(error));
    }
  }

  async startStep(name: string, script: string, env: NodeJS.ProcessEnv): Promise<StepProcess> {
    const shell = await startShell(script, env);
    this.#listener?.started(shell.pid, name);
    return shell;
  }

  async close(): Promise<void> {
    this.#server?.close();
  }
}
