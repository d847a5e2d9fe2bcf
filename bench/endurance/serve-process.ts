import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { parseEndpoint } from '../../core/endpoint.ts';
import { packageFile } from '../../core/package-file.ts';
import { within } from '../../core/within.ts';
import { eventually, TIMEOUT_MS } from './waiting.ts';

const FREE_PORTS = ['--proxy', '--dns', '--admin'].flatMap((flag) => [flag, '127.0.0.1:0']);

/** `wrapper` is a command that ends by replacing itself with its arguments. */
export function spawnOutgate(wrapper: string[], args: string[]): ChildProcessWithoutNullStreams {
  const [command = '', ...rest] = [...wrapper, process.execPath, packageFile('dist/cli/main.js'), ...args];
  return spawn(command, rest, { env: { PATH: process.env.PATH } });
}

/** One `outgate serve` process, seen from outside. */
export class ServeProcess {
  readonly child: ChildProcessWithoutNullStreams;
  readonly exited: Promise<number | null>;
  readonly ports = { proxy: 0, dns: 0, admin: 0 };
  run = '';
  /** Standard error, and every line of the log that is not about traffic. */
  messages = '';

  constructor(wrapper: string[], args: string[]) {
    this.child = spawnOutgate(wrapper, ['serve', ...FREE_PORTS, ...args]);
    // A run that is cut short must not leave a server behind.
    const end = () => this.child.kill('SIGKILL');
    process.on('exit', end);
    this.child.on('exit', () => process.off('exit', end));
    this.exited = new Promise((resolve) => this.child.on('exit', resolve));
    this.child.stderr.on('data', (chunk) => {
      this.messages += chunk;
    });
    createInterface(this.child.stdout).on('line', (line) => this.#read(line));
  }

  async ready(): Promise<void> {
    await eventually(() => this.run !== '' || this.child.exitCode !== null);
    if (this.run === '') throw new Error(`outgate did not start: ${this.messages}`);
  }

  get descriptors(): number {
    return readdirSync(`/proc/${this.child.pid}/fd`).length;
  }

  get firstFreeDescriptor(): number {
    const used = new Set(readdirSync(`/proc/${this.child.pid}/fd`).map(Number));
    let descriptor = 0;
    while (used.has(descriptor)) descriptor++;
    return descriptor;
  }

  /** Resident memory now, or at its peak. */
  megabytes(field: 'VmRSS' | 'VmHWM'): number {
    const status = readFileSync(`/proc/${this.child.pid}/status`, 'utf8');
    return Math.round((Number(new RegExp(`${field}:\\s*(\\d+)`).exec(status)?.[1]) * 1024) / 1e6);
  }

  /** The sum over the series of a metric whose labels hold this text. */
  async metric(name: string, label = ''): Promise<number> {
    const response = await fetch(`http://127.0.0.1:${this.ports.admin}/metrics`, {
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    const series = (await response.text()).split('\n').filter((line) => line.startsWith(name) && line.includes(label));
    return series.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
  }

  /** The exit code: null after a signal, and nothing if it goes on running. */
  stop(signal: NodeJS.Signals): Promise<number | null | undefined> {
    this.child.kill(signal);
    return within(TIMEOUT_MS, this.exited);
  }

  #read(line: string): void {
    if (line.endsWith('"msg":"listening"}')) {
      const listening = JSON.parse(line) as Record<'run' | keyof ServeProcess['ports'], string>;
      for (const name of ['proxy', 'dns', 'admin'] as const) this.ports[name] = parseEndpoint(listening[name]).port;
      this.run = listening.run;
    } else if (!line.endsWith('"msg":"decision"}') && !line.endsWith('"msg":"closed"}')) this.messages += `${line}\n`;
  }
}
