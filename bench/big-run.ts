import type { ProcessInfo } from '../core/event.ts';
import { packageFile } from '../core/package-file.ts';
import type { SettledEvent } from '../core/public-event.ts';
import type { Category } from '../core/vocabulary.ts';
import { readText } from '../policy/files/text-file.ts';
import { type RunSketch, writeRun } from './stored-run.ts';

/** Three hours, as a POC might last. */
const SPAN_MS = 3 * 3_600_000;
const EVENTS_PER_TOOL_CALL = 200;
const RUNTIME: ProcessInfo = { pid: 100, command: 'python3 -m runtime gateway', parents: [] };
const RUNTIME_HOSTS: [string, Category, boolean][] = [
  ['api.model.test', 'model', true],
  ['api.chat.test', 'messaging', true],
  ['packages.test', 'package-registry', false],
  ['doh.resolver.test', 'encrypted-dns', false],
  ['stats.vendor.test', 'telemetry', false],
];

export interface BigRunOptions {
  events?: number;
  /** Every refused name of the agent differs, as in a DNS tunnel. */
  distinctNames?: boolean;
  run?: RunSketch;
}

/** The runs that the report and the dashboard are measured on, by their names in the results. */
export function bigRunShapes(): [shape: string, options: BigRunOptions][] {
  const run = { criteria: { file: 'criteria.yaml', text: readText(packageFile('examples/criteria.yaml')) } };
  return [
    ['2,000 hosts', { run }],
    ['every refused name different', { run, distinctNames: true }],
  ];
}

/** Stores a long, mixed run in which no two events fold, and returns its id. */
export function fillBigRun(directory: string, { events = 1_000_000, distinctNames, run }: BigRunOptions = {}): string {
  const start = Date.now() - SPAN_MS;
  function* generate(): Generator<SettledEvent> {
    for (let index = 0; index < events; index++) {
      yield nthEvent(index, start + Math.floor((index / events) * SPAN_MS), distinctNames ?? false);
    }
  }
  const startedAt = new Date(start).toISOString();
  return writeRun(directory, generate(), { name: 'big', command: RUNTIME.command, exitCode: 0, startedAt, ...run });
}

function nthEvent(index: number, time: number, distinctNames: boolean): SettledEvent {
  const scatter = Math.imul(index, 0x9e3779b1) >>> 8;
  const call = Math.floor(index / EVENTS_PER_TOOL_CALL);
  const isRuntime = index % 20 === 0;
  const site = scatter % 2_000;
  const [host, category, isAllowed] = (isRuntime && RUNTIME_HOSTS[scatter % RUNTIME_HOSTS.length]) || [
    distinctNames ? `n${index.toString(36)}.tunnel${site % 50}.test` : `www.site${site}.test`,
    'other',
    !distinctNames && site % 3 > 0,
  ];
  const isLookup = index % 3 === 1;
  const isOpened = isAllowed && !isLookup;
  const refusal = category === 'encrypted-dns' ? category : 'unlisted';
  return {
    time,
    run: '',
    channel: isLookup ? 'dns' : 'connect',
    verdict: isAllowed ? 'allow' : 'deny',
    reason: isAllowed ? 'listed' : refusal,
    rule: isAllowed ? `${host} (outgate.yaml:${isRuntime ? 1 : site})` : undefined,
    host,
    port: isLookup ? undefined : 443,
    protocol: isLookup ? 'udp' : 'tcp',
    queryType: isLookup ? 'A' : undefined,
    origin: isRuntime ? 'runtime' : 'agent',
    evidence: isRuntime ? "the runtime's own process" : 'a tool marker in its environment',
    category,
    process: isRuntime
      ? RUNTIME
      : { pid: 1_000 + call, command: `python3 crawl.py --part ${call}`, parents: [RUNTIME] },
    // A distinct detail keeps the events of the runtime's few hosts from folding.
    detail: isRuntime ? `attempt ${index}` : undefined,
    count: 1,
    tool: isRuntime || call % 50 > 0 ? undefined : { name: 'terminal', turn: String(call), session: 'first' },
    ended: isOpened ? (scatter % 97 === 0 ? 'connect-timeout' : 'closed') : undefined,
    bytesSent: isOpened ? scatter % 4_000 : undefined,
    bytesReceived: isOpened ? scatter % 400_000 : undefined,
    durationMs: isOpened ? scatter % 900 : undefined,
  };
}
