import { loadProfile } from '../../attribution/profiles/load.ts';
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

const tool = (name: string, id: string, turn: string) => ({ evidence: 'tool-marker', tool: { name, id, turn } });
const request = (method: string, host: string, path: string, status = 200) => ({
  ...{ ...allowed, channel: 'https', method, host, path, status },
  ...{ bytesSent: 900, bytesReceived: 4000 },
});
const prompt = { ...model, ...request('POST', 'llm.test', '/v1/messages'), secret: 'LLM_KEY' };

/** One a second. Turn 1 begins at the second event, and turn 2 at the eighth. */
const TALK_EVENTS = [
  { ...pip, channel: 'https', method: 'GET', host: 'pypi.org', path: '/simple/boto3/', package: pypi('boto3') },
  prompt,
  { ...tool('Bash', 'a', '1'), ...request('GET', 'files.test', '/six-1.16.0.whl'), package: pypi('six', '1.16.0') },
  { ...tool('WebFetch', 'b', '1'), ...request('GET', 'docs.test', '/guide', 503) },
  { ...runtime, ...request('POST', 'llm.test', '/api/event_logging'), category: 'telemetry', startup: false },
  { ...tool('Bash', 'a', '1'), host: 'paste.test' },
  prompt,
  prompt,
  {
    ...tool('Bash', 'a', '2'),
    ...allowed,
    host: 'db.test',
    port: 5432,
    inspection: 'not-http',
    bytesSent: 300,
    bytesReceived: 80,
  },
];

function pypi(name: string, version?: string) {
  return { ecosystem: 'PyPI', name, version };
}

/** A store with the inspected run `talk`, of two turns, which is older than those of `sampleStore`. */
export function conversationStore(data = scratch()): string {
  const at = (second: number) => START - 7_200_000 + second * 1000;
  const call = (id: number, second: number, turn: string | undefined, tools: string[] = []) => ({
    ...{ id, host: 'llm.test', model: turn ? 'large' : 'small', status: 200, succeeded: true, turn, tools },
    ...{ startedAt: at(second), durationMs: 400, inputTokens: 1000, outputTokens: 50 },
  });
  const span = (name: string, id: string, turn: string, modelCall: number, from: number, to: number) => ({
    ...{ name, id, turn, modelCall, hosts: [], startedAt: at(from), endedAt: at(to) },
  });
  storeRun(data, TALK_EVENTS, {
    ...{ name: 'talk', command: 'agent', exitCode: 0, firstModelCallAt: new Date(at(1)).toISOString() },
    startedAt: new Date(at(0)).toISOString(),
    modelCalls: [
      call(1, 1, '1', ['Bash', 'WebFetch', 'Read']),
      call(2, 4, undefined),
      call(3, 6, '1'),
      call(4, 7, '2', ['Bash']),
    ],
    toolCalls: [
      span('Bash', 'a', '1', 1, 1.5, 6),
      span('WebFetch', 'b', '1', 1, 1.6, 6),
      span('Read', 'c', '1', 1, 1.7, 6),
      span('Bash', 'a', '2', 4, 7.5, 9),
    ],
  });
  return data;
}
