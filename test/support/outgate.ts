// The built CLI, on this machine's loopback or inside a lab.
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseEndpoint } from '../../core/endpoint.ts';
import { FakeDns } from './fake-dns.ts';
import { exec, type Outcome, Running, type RunOptions } from './process.ts';
import { scratch, scratchFile } from './scratch.ts';

export const PROJECT = fileURLToPath(new URL('../..', import.meta.url)).slice(0, -1);
export const OUTGATE = [process.execPath, join(PROJECT, 'dist/cli/main.js')];

export function outgate(args: string[], options?: RunOptions): Promise<Outcome> {
  return exec([...OUTGATE, ...args], options);
}

export interface ServeOptions extends RunOptions {
  /** In a lab, runs as its ordinary user. */
  asUser?: boolean;
  /** The policy file's text. */
  policy?: string;
  lab?: { spawn(argv: string[], options: RunOptions): Running; fetch(url: string): Promise<Response> };
}

export type Served = Awaited<ReturnType<typeof serve>>;

/**
 * Starts `outgate serve` on free ports with a new store, and waits until it listens. Outside a lab it gets a resolver
 * that knows no name unless `args` names another, so that no test ever asks the machine's own.
 */
export async function serve(args: string[] = [], { policy, lab, ...options }: ServeOptions = {}) {
  const data = args.includes('--data') ? args[args.indexOf('--data') + 1] : join(scratch(), 'data');
  const policyFile = policy === undefined ? undefined : scratchFile('outgate.yaml', policy);
  const defaults = {
    '--proxy': '127.0.0.1:0',
    '--dns': '127.0.0.1:0',
    '--admin': '127.0.0.1:0',
    '--data': data,
    '--policy': policyFile,
    '--upstream-dns': lab || args.includes('--upstream-dns') ? undefined : (await FakeDns.start()).endpoint,
  };
  const unset = Object.entries(defaults).filter(([flag, value]) => value && !args.includes(flag));
  const argv = [...OUTGATE, 'serve', ...unset.flat(), ...args] as string[];
  const running = lab ? lab.spawn(argv, options) : new Running(argv, options);
  const { run, proxy, dns, admin, agentProxy, runtimeProxy } = await running.until(() =>
    running.lines.find((line) => line.msg === 'listening'),
  );
  const decisions = () => running.lines.filter((line) => line.msg === 'decision');
  return Object.assign(running, {
    ...{ run, proxy, dns, admin, agentProxy, runtimeProxy, data, policyFile },
    proxyPort: proxy && parseEndpoint(proxy).port,
    dnsPort: dns && parseEndpoint(dns).port,
    decisions,
    /** Waits for a logged decision that has all these fields. */
    decision: (fields: object) =>
      running.until(() =>
        decisions().find((event) => Object.entries(fields).every(([name, value]) => event[name] === value)),
      ),
    /** Asks the admin server. */
    fetch: (path: string) => (lab ?? globalThis).fetch(`http://${admin}${path}`),
  });
}
