// Events as the gate would record them. No socket is opened, so real hosts may be named.
import { maskCommand } from '../../attribution/process/mask.ts';
import { loadProfile } from '../../attribution/profiles/load.ts';
import { FindingTracker } from '../../findings/tracker.ts';
import { parseHost } from '../../policy/host.ts';
import { parsePolicy } from '../../policy/parse.ts';

const START = Date.parse('2026-01-01T00:00:00Z');
const policy = parsePolicy(
  'catalog: { model: [llm.corp.test, judge.test], package-registry: [mirror.corp.test, registry.npm.test] }',
);

export const ALLOWED = { verdict: 'allow', reason: 'listed' };
export const LOOKUP = { channel: 'dns', port: undefined, queryType: 'A' };

/** A refused CONNECT of the runtime's, `at` seconds into the run, but for what `fields` say. */
export function event(host: string, { at = 0, ...fields } = {}) {
  const port = 'port' in fields ? fields.port : 443;
  return {
    time: START + at * 1000,
    run: 'test',
    channel: 'connect',
    verdict: 'deny',
    reason: 'unlisted',
    host,
    port,
    origin: 'runtime',
    evidence: 'before-model',
    category: host ? policy.categoryOf(parseHost(host), port) : 'other',
    count: 1,
    package: fields.path && policy.packageOf({ host: parseHost(host), port, http: { target: fields.path } }),
    ...fields,
  };
}

/** The `process` field for a command and its parents. */
export function by(...commands: (string | string[])[]) {
  const [own, ...parents] = commands.map((command, index) => ({
    pid: 100 - index,
    command: maskCommand(typeof command === 'string' ? command.split(' ') : command),
  }));
  return { process: { ...own, parents } };
}

export function track(events: object[], profile?: string) {
  const tracker = new FindingTracker();
  if (profile) tracker.useProfile(loadProfile(profile));
  for (const one of events) tracker.decision(one);
  return tracker;
}

export function allFindingsOf(events: object[], profile?: string) {
  return track(events, profile).snapshot();
}

/** Without `unasked-contact`, which is what any other traffic of the runtime's comes to. */
export function findingsOf(events: object[], profile?: string) {
  return allFindingsOf(events, profile).filter(({ kind }) => kind !== 'unasked-contact');
}
