import { loadProfile } from '../../attribution/profile.ts';
import { FindingTracker } from '../../findings/tracker.ts';
import { START, sampleEvent, storeRun } from '../store/sample-run.ts';
import { scratch } from '../support/scratch.ts';

export const HOSTILE = '=1+1 <img src=x onerror="document.title=1"> \u202egnp.exe';

const RUNTIME = { pid: 100, command: 'hermes gateway', parents: [] };
const child = (pid: number, command: string) => ({ pid, command, parents: [{ pid: 100, command: 'hermes gateway' }] });

const runtime = { origin: 'runtime', evidence: 'before-model', process: RUNTIME, startup: true };
const pip = { ...runtime, process: child(101, 'pip install boto3 edge-tts'), category: 'package-registry' };
const doh = { ...runtime, reason: 'encrypted-dns', category: 'encrypted-dns' };
const curl = { evidence: 'tool-marker', process: child(102, 'curl --http3 https://paste.test/new') };
const allowed = { verdict: 'allow', ended: 'closed', durationMs: 400 };
const model = { ...runtime, ...allowed, startup: false, evidence: 'model-call', host: 'llm.test', category: 'model' };

const QUIET_EVENTS = [
  { ...model, rule: 'llm.test (outgate.yaml:2)', bytesSent: 48_000, bytesReceived: 9000 },
  { ...curl, ...allowed, host: 'docs.test', rule: 'docs.test (outgate.yaml:3)', bytesSent: 700, bytesReceived: 2e6 },
];

/** One a second. */
const BUSY_EVENTS = [
  { ...pip, host: 'pypi.org', count: 6 },
  { ...doh, host: 'dns.google' },
  { ...doh, host: 'cloudflare-dns.com' },
  { ...runtime, host: '203.0.113.10' },
  ...QUIET_EVENTS,
  { ...curl, host: 'paste.test', channel: 'dns', queryType: 'A' },
  { ...curl, host: 'paste.test', channel: 'tcp', address: '198.51.100.7' },
  { ...curl, host: '198.51.100.7', channel: 'packet', protocol: 'udp', count: 3 },
  { ...curl, host: 'gist.test', reason: 'deny-rule', rule: 'gist.test (outgate.yaml:9)' },
  { ...curl, host: 'docs.test.corp.test', channel: 'dns', searchSuffix: 'corp.test' },
  { ...curl, ...allowed, host: 'wiki.test', ended: 'connect-refused' },
  { origin: 'unknown', evidence: 'own-process', host: 'odd.test', process: child(103, HOSTILE), path: HOSTILE },
];

const CRITERIA = `criteria:
  - { name: No install, measure: denied, host: pypi.org, max: 0 }
  - { name: Cold start, measure: first-model-call, max: 4.2s }
`;

function store(data: string, name: string, startedAt: number, sketches: object[]): void {
  const tracker = new FindingTracker();
  tracker.useProfile(loadProfile('hermes'));
  const events = sketches.map((sketch, index) => sampleEvent({ ...sketch, time: startedAt + index * 1000 }));
  for (const event of events) tracker.decision(event);
  storeRun(data, events, {
    name,
    command: 'hermes gateway',
    exitCode: 0,
    startedAt: new Date(startedAt).toISOString(),
    firstModelCallAt: new Date(events.find(({ category }) => category === 'model').time).toISOString(),
    findings: tracker.snapshot(),
    criteria: { file: 'criteria.yaml', text: CRITERIA },
  });
}

/** A store with the run `quiet`, in which nothing was refused, and the later run `busy`. */
export function sampleStore(data = scratch()): string {
  store(data, 'quiet', START - 3_600_000, QUIET_EVENTS);
  store(data, 'busy', START, BUSY_EVENTS);
  return data;
}

/** Stores `run-0`, `run-1` and so on, a minute apart. */
export function manyRuns(data: string, count: number): string {
  for (let index = 0; index < count; index++) {
    const startedAt = new Date(START + index * 60_000).toISOString();
    storeRun(data, [{}], { name: `run-${index}`, command: `python task-${index}.py`, exitCode: 0, startedAt });
  }
  return data;
}
