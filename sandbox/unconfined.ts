import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { constants } from 'node:os';
import { isatty } from 'node:tty';
import { errorCode } from '../core/errors.ts';
import { captureOutput } from './capture-output.ts';
import type { Exit } from './protocol.ts';
import type { Runner, TrafficHandlers } from './runner.ts';
import { startFailure } from './start-failure.ts';

const ON_WINDOWS = process.platform === 'win32';
/** A terminal sends these to the command itself. */
const KEYBOARD_SIGNALS: NodeJS.Signals[] = ON_WINDOWS ? ['SIGINT', 'SIGBREAK'] : ['SIGINT', 'SIGQUIT'];
const OTHER_SIGNALS: NodeJS.Signals[] = ON_WINDOWS ? [] : ['SIGTERM', 'SIGHUP', 'SIGUSR1', 'SIGUSR2'];

/** `--no-sandbox`: a proxy on this machine's loopback, which the command is free to ignore. Works on any system. */
export class Unconfined implements Runner {
  readonly #server = createServer({ allowHalfOpen: true, noDelay: true });
  readonly #closing = new AbortController();

  static async open(): Promise<Unconfined> {
    const unconfined = new Unconfined();
    await once(unconfined.#server.listen(0, '127.0.0.1'), 'listening');
    return unconfined;
  }

  get proxyPort(): number {
    return (this.#server.address() as AddressInfo).port;
  }

  async run([program = '', ...args]: string[], env: NodeJS.ProcessEnv, handlers: TrafficHandlers): Promise<Exit> {
    this.#server.on('error', () => {}).on('connection', (socket) => handlers.proxy(socket));
    let child: ChildProcess | undefined;
    // Before the command starts, or an early signal would end outgate and leave the command behind.
    const atTerminal = [0, 1, 2].some(isatty);
    for (const signal of KEYBOARD_SIGNALS) process.on(signal, () => atTerminal || child?.kill(signal));
    for (const signal of OTHER_SIGNALS) process.on(signal, () => child?.kill(signal));
    try {
      child = spawn(program, args, { env, stdio: 'inherit' });
      await once(child, 'spawn');
    } catch (error) {
      const { message, code } = startFailure(program, errorCode(error));
      process.stderr.write(message);
      return { code };
    }
    const [code, name] = (await once(child, 'exit')) as [number, null] | [null, NodeJS.Signals];
    return name === null ? { code } : { code: 128 + constants.signals[name], signal: constants.signals[name] };
  }

  capture(argv: string[], env: NodeJS.ProcessEnv, input: string): Promise<string> {
    return captureOutput(argv, env, input, this.#closing.signal);
  }

  async close(): Promise<void> {
    this.#closing.abort();
    this.#server.close();
  }
}
