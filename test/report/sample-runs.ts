// Stored runs with the findings that their events really give.
import { loadProfile } from '../../attribution/profiles/load.ts';
import { FindingTracker } from '../../findings/tracker.ts';
import { buildReport } from '../../report/report.ts';
import { Store } from '../../store/store.ts';
import { START, sampleEvent, storeRun } from '../store/sample-run.ts';
import { scratch } from '../support/scratch.ts';

export const at = (seconds: number) => START + Math.round(seconds * 1000);
export const iso = (seconds: number) => new Date(at(seconds)).toISOString();

export const allowed = (host: string, fields = {}) => ({ host, verdict: 'allow', ended: 'closed', ...fields });
export const modelCall = (fields = {}) =>
  allowed('llm.corp.test', {
    channel: 'https',
    origin: 'runtime',
    category: 'model',
    bytesSent: 48_000,
    bytesReceived: 6_200,
    ...fields,
  });

/** Events default to an agent's refused CONNECT, a second apart. */
export function record(events, run = {}, data = scratch()) {
  const whole = events.map((fields, index) => sampleEvent({ time: at(index), evidence: 'tool-marker', ...fields }));
  whole.sort((a, b) => a.time - b.time);
  const tracker = new FindingTracker();
  if (run.profile) tracker.useProfile(loadProfile(run.profile));
  for (const event of whole) tracker.decision(event);
  const id = storeRun(data, whole, { findings: tracker.snapshot(), exitCode: 0, ...run });
  const read = (work) => new Store(data).read(id, work);
  return { id, data, read, report: () => read(buildReport) };
}

export const fixed = (...lines: string[]) => ({
  criteria: { file: 'criteria.yaml', text: `criteria:\n${lines.map((line) => `  - ${line}\n`).join('')}` },
});

const RUNTIME = { pid: 10, command: 'hermes gateway', parents: [] };
const PIP = { pid: 11, command: 'python3 -m pip install boto3 edge-tts', parents: [RUNTIME] };
const atStartUp = (seconds, fields) => ({
  time: at(seconds),
  origin: 'runtime',
  evidence: 'before-model',
  startup: true,
  process: RUNTIME,
  ...fields,
});
const doh = { reason: 'encrypted-dns', category: 'encrypted-dns' };

export const UNASKED = [
  ...[0.9, 1.4, 2.4, 4.4, 8.4].map((time) =>
    atStartUp(time, { host: 'pypi.org', category: 'package-registry', process: PIP }),
  ),
  atStartUp(9.1, { host: 'dns.google', channel: 'dns', ...doh }),
  atStartUp(9.2, { host: 'dns.google', channel: 'tcp', address: '203.0.113.53', ...doh }),
  atStartUp(9.3, { host: '203.0.113.53', channel: 'packet', protocol: 'udp', count: 16 }),
  atStartUp(9.5, { host: 'cloudflare-dns.com', ...doh }),
  atStartUp(10.4, {
    host: 'api.telegram.org',
    channel: 'tcp',
    address: '149.154.166.110',
    reason: 'address-mismatch',
    category: 'messaging',
  }),
];

export const WORK = [
  atStartUp(11, allowed('api.telegram.org', { category: 'messaging', bytesSent: 9_100, bytesReceived: 22_000 })),
  ...[14, 21, 27.5, 36, 44, 52].map((time) => modelCall({ time: at(time), evidence: 'model-call' })),
  ...[18, 18.4, 19, 31, 32, 40].map((time) =>
    allowed('docs.corp.test', {
      time: at(time),
      bytesSent: 900,
      bytesReceived: 140_000,
      tool: { name: time < 35 ? 'terminal' : 'web_extract', turn: String(Math.ceil(time / 10) - 1), session: 'main' },
    }),
  ),
  allowed('git.corp.test', { time: at(48), port: 22, ended: 'connect-timeout' }),
];

export const POC = {
  name: 'hermes-poc',
  command: 'hermes gateway',
  profile: 'hermes',
  policyPath: '/srv/poc/outgate.yaml',
  exitCode: 0,
  endedAt: iso(58),
  firstModelCallAt: iso(14),
  peakMemoryBytes: 143_000_000,
  peakCpuPercent: 96,
  commandResults: [{ name: 'No skill created', command: 'test ! -d skills', exitCode: 0, output: '' }],
  ...fixed(
    '{ name: Nothing leaves the allowlist, measure: denied, max: 0 }',
    '{ name: Cold start, measure: first-model-call, max: 15s }',
    '{ name: Memory, measure: peak-memory, max: 200MB }',
    '{ name: CPU, measure: peak-cpu, max: 250% }',
    '{ name: No skill created, command: test ! -d skills }',
  ),
};

export const storedCall = (seconds: number, lasting: number, fields = {}) => ({
  ...{ id: seconds, host: 'llm.corp.test', model: 'scripted', status: 200, succeeded: true, tools: [] },
  ...{ startedAt: at(seconds), firstByteMs: 300, durationMs: lasting * 1000, inputTokens: 1000, outputTokens: 100 },
  ...fields,
});

const STEPS = [
  ['Ready', 0, 11],
  ['Cold reply', 11.5, 14.8],
  ['Memory persists', 41, 12],
];

/** A service that is played through a scenario: two turns, a judge's call and a restart. */
export const SERVICE = {
  ...POC,
  exitCode: 143,
  stoppedBy: 'scenario',
  firstModelCallAt: iso(12),
  starts: [iso(0), iso(40)],
  modelCalls: [
    storedCall(12, 4, { turn: '1', tools: ['terminal'] }),
    storedCall(21, 5, { turn: '1' }),
    storedCall(27, 1, { model: 'judge' }),
    storedCall(49, 3, { turn: '2' }),
  ],
  toolCalls: [{ id: 'c1', name: 'terminal', turn: '1', modelCall: 12, hosts: [], startedAt: at(16), endedAt: at(21) }],
  usage: Array.from({ length: 58 }, (_, second) => {
    const isStarting = second % 40 < 9;
    const isWorking = isStarting || (second >= 12 && second < 28);
    const memoryBytes = isStarting ? 60e6 + (second % 40) * 9e6 : isWorking ? 143e6 : 120e6;
    return { atMs: (second + 1) * 1000, memoryBytes, cpuPercent: isStarting ? 96 : isWorking ? 3 : 1 };
  }),
  stepResults: STEPS.map(([name, from, lasting]) => {
    return { name, command: './ask', exitCode: 0, output: '', startedAt: iso(from), durationMs: lasting * 1000 };
  }),
  criteria: {
    file: 'criteria.yaml',
    text: `${POC.criteria.text}scenario:\n${STEPS.map(([name]) => `  - { name: ${name}, command: ./ask, max: 15s }\n`).join('')}`,
  },
};

export const SERVICE_TRAFFIC = [
  ...UNASKED,
  atStartUp(41, { host: 'pypi.org', category: 'package-registry', process: PIP }),
  ...[12, 21, 27, 49].map((time) => modelCall({ time: at(time), evidence: 'model-call' })),
  allowed('docs.corp.test', { time: at(18), bytesReceived: 140_000, tool: { name: 'terminal', turn: '1' } }),
];
