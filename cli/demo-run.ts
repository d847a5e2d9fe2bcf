import { type Endpoint, formatAuthority } from '../core/endpoint.ts';
import { UsageError } from '../core/errors.ts';
import { CRITERIA_TEXT, policyText, RUNTIME_COMMAND } from '../demo/script.ts';
import type { StandIns } from '../demo/stand-ins.ts';
import { startProgram } from '../demo/start-program.ts';
import { Sources } from '../policy/document/sources.ts';
import { DEFAULT_POLICY_FILE, loadPolicy } from '../policy/load.ts';
import { startEngine } from './engine/engine.ts';
import { listenAsProxy, listenAsResolver } from './engine/listeners.ts';

const FREE_PORT = { address: '127.0.0.1', port: 0 };
/** The store may hold real runs, which a demo has no business retiring. */
const KEEP_EVERYTHING = { keepFor: Number.MAX_SAFE_INTEGER, keepSize: Number.MAX_SAFE_INTEGER };

const authorityOf = ({ address, port }: Endpoint) => formatAuthority(address, port);

interface DemoRun {
  name: string;
  offSwitchesSet: boolean;
  data: string;
  processLookup: boolean;
}

/** Runs the scripted runtime once against the engine that `serve` and `run` use, and yields the run's id. */
export async function recordDemoRun({ offSwitchesSet, ...flags }: DemoRun, standIns: StandIns): Promise<string> {
  const { port, resolver } = standIns;
  const engine = await startEngine({
    flags: {
      ...flags,
      ...KEEP_EVERYTHING,
      otlp: 'off',
      profile: 'hermes',
      upstreamDns: [authorityOf(resolver)],
    },
    // The text comes from the script: no file of that name is read.
    policy: await loadPolicy(
      { policy: DEFAULT_POLICY_FILE },
      Object.assign(new Sources(), { read: () => policyText(port) }),
    ),
    kind: 'run',
    command: RUNTIME_COMMAND.split(' '),
    warn: (text) => console.error(`outgate: ${text}`),
  });
  const listener = await listenAsProxy(engine, FREE_PORT);
  const proxy = authorityOf(listener.endpoint);
  const dns = authorityOf(await listenAsResolver(engine, FREE_PORT));
  engine.journal.update({ proxy, dns, criteria: { file: 'criteria.yaml', text: CRITERIA_TEXT } });
  engine.journal.note('A real agent. This is the demo, whose runtime, tools and model are scripted stand-ins.');
  if (!(await engine.journal.flush())) throw new UsageError('The demo needs a store. Name another folder with --data.');
  const exitCode = await startProgram(RUNTIME_COMMAND, { proxy, dns, port, offSwitchesSet });
  listener.close();
  await engine.close({ exitCode });
  return engine.runId;
}
