// Runs scripted runtimes in a lab, under `run` or behind `serve`, and yields what outgate made of them.
import { join } from 'node:path';
import type { Lab } from '../support/lab.ts';
import { OUTGATE, serve } from '../support/outgate.ts';
import { jsonLines, succeed } from '../support/process.ts';
import { scratch, scratchFile } from '../support/scratch.ts';

export const POLICY = 'allow: [model.test]\ncatalog: { model: [model.test] }\n';

const PARTS = 'askModel, bash, converse, curl, get, hook, relaunch, role, run, signal, start, waitFor';
const IMPORTS = `import { ${PARTS} } from '${new URL('scripted-runtime.mjs', import.meta.url)}';`;

/** The command of a program made of these steps. Its file name is what a profile is detected from. */
export function script(steps: string, name = 'assistant'): string[] {
  return [process.execPath, scratchFile(`${name}.mjs`, `${IMPORTS}\n${steps}`)];
}

export interface Scenario {
  policy?: string;
  flags?: string[];
  asUser?: boolean;
  cwd?: string;
  env?: Record<string, string>;
}

export async function underRun(
  lab: Lab,
  command: string[],
  { policy = POLICY, flags = [], ...options }: Scenario = {},
) {
  const data = ['--data', join(scratch(), 'data')];
  const args = ['run', '--policy', scratchFile('outgate.yaml', policy), ...data, ...flags, '--', ...command];
  const env = { OUTGATE: OUTGATE.join(' '), ...options.env };
  const { code, stdout, stderr } = await lab.outgate(args, { cwd: scratch(), ...options, env });
  if (code !== 0) throw new Error(`The run ended with ${code}:\n${stdout}${stderr}`);
  const events = jsonLines(await succeed(lab.outgate(['events', '--json', ...data], options)));
  return { events, said: stderr, data };
}

export async function behindServe(lab: Lab, commands: string[][], { policy = POLICY, flags = [], env }: Scenario = {}) {
  const served = await serve(flags, { lab, policy });
  const options = { cwd: scratch(), env: { OUTGATE: OUTGATE.join(' '), http_proxy: `http://${served.proxy}`, ...env } };
  for (const command of commands) await succeed(lab.exec(command, options));
  await served.stop();
  return { events: served.decisions(), said: served.stdout + served.stderr };
}

/** Each host's distinct labels, as "origin evidence". */
export function labels(events): Record<string, string> {
  const hosts = [...new Set<string>(events.map(({ host }) => host))];
  const of = (host) =>
    events.filter((event) => event.host === host).map(({ origin, evidence }) => `${origin} ${evidence}`);
  return Object.fromEntries(hosts.map((host) => [host, [...new Set(of(host))].join(', ')]));
}
