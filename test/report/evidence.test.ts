// A pass needs evidence that the work was done and wholly recorded.
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { UsageError } from '../../core/errors.ts';
import { judge } from '../../report/criteria/judge.ts';
import { closingSummary } from '../../report/formats/closing-summary.ts';
import { renderHtml } from '../../report/formats/html.ts';
import { renderJunit } from '../../report/formats/junit.ts';
import { judgeRun, liveEvidence } from '../../report/report.ts';
import { markStart } from '../../store/starts.ts';
import { Store } from '../../store/store.ts';
import { editRun } from '../store/sample-run.ts';
import { allowed, fixed, iso, modelCall, record } from './sample-runs.ts';

const CRITERIA = fixed(
  '{ name: Traffic, measure: denied, max: 0 }',
  '{ name: Memory, measure: peak-memory, max: 1GB }',
);
const FACTS = { ...CRITERIA, peakMemoryBytes: 1e6 };
const ANSWERED = { namesModel: true, firstModelCallAt: iso(1) };
const LIVE = { exitCode: undefined, endedAt: undefined };
const fetched = allowed('docs.test', { bytesReceived: 100 });
const failed = (ended, fields = {}) => allowed('docs.test', { ended, ...fields });

/** Reads a stored run as if its writer were still at work. */
const whileLive = (reader) =>
  Object.assign(reader, { run: ((stored) => () => ({ ...stored, state: 'live' }))(reader.run()) });

describe('a run proves no pass', () => {
  it.each([
    ['the command crashed after one request', [fetched], { exitCode: 1 }, 'exit code 1'],
    ['the command was killed, and not by outgate', [modelCall()], { ...ANSWERED, exitCode: 137 }, 'exit code 137'],
    ['it was stopped before a model answered', [fetched], { exitCode: 143, stoppedBy: 'SIGTERM' }, 'stopped early'],
    ['it crashed after a signal', [modelCall()], { ...ANSWERED, exitCode: 139, stoppedBy: 'SIGHUP' }, 'exit code 139'],
    ['its ending is not on record', [fetched], { exitCode: undefined }, 'no exit code'],
    ['the resolver is dead', [failed('resolver-failed')], {}, 'nothing reached'],
    ['every query failed', [failed('resolver-failed', { channel: 'dns' })], {}, 'nothing reached'],
    [
      'names resolved and no host answered',
      [failed(undefined, { channel: 'dns' }), failed('unreachable')],
      {},
      'nothing reached',
    ],
    [
      'every request in an inspected tunnel failed',
      [failed('closed', { inspection: 'inspected' }), failed('unreachable', { channel: 'https' })],
      {},
      'nothing reached',
    ],
    ['every request got a 503', [failed('closed', { channel: 'http', status: 503 })], {}, 'nothing reached'],
    ['the client gave up on a host that hangs', [failed('client-reset')], {}, 'nothing reached'],
    ['the named model was never called', [fetched], { namesModel: true }, 'no model answered'],
    ['the model was called and never answered', [fetched, modelCall({ bytesReceived: 0 })], {}, 'no model answered'],
    ['events were lost', [fetched], { eventsDropped: 2 }, '2 events lost'],
    ['attempts were dropped undecided', [fetched], { attemptsDropped: 1 }, '1 attempt dropped'],
    ['outgate was killed', [fetched], LIVE, 'interrupted'],
  ])('where %s', (_, events, facts, caveat) => {
    const judgement = record(events, { ...FACTS, ...facts }).read(judgeRun);
    expect(judgement.criteria.map(({ status }) => status)).toEqual(['inconclusive', 'inconclusive']);
    expect(judgement.verdict).toMatchObject({ status: 'inconclusive', caveat });
    expect(renderJunit(judgement, ['held'])).toContain('failures="0" errors="2"');
  });

  it('where the command crashed and every criterion is a command that held', () => {
    const commandResults = [{ name: 'No skills', command: 'test ! -d skills', exitCode: 0, output: '' }];
    const facts = { ...fixed('{ name: No skills, command: test ! -d skills }'), commandResults };
    expect(record([], facts).read(judgeRun).verdict.status).toBe('held');

    const judgement = record([], { ...facts, exitCode: 1 }).read(judgeRun);
    expect(judgement).toMatchObject({
      criteria: [{ status: 'held' }],
      verdict: {
        status: 'inconclusive',
        headline: 'The criterion held, but the run proves no pass',
        caveat: 'exit code 1',
      },
    });
    expect(renderJunit(judgement, ['held'])).toContain('tests="2" failures="0" errors="1"');
  });

  it('from outside, while its command is still going', () => {
    const { verdict } = record([fetched], { ...FACTS, ...LIVE }).read((reader) => judgeRun(whileLive(reader)));
    expect(verdict).toMatchObject({ status: 'inconclusive', caveat: 'still running' });
  });

  it('in the closing summary, where the store could not take the end of the run', async () => {
    const { data, id } = record([fetched], { ...FACTS, ...LIVE });
    const reader = whileLive(new Store(data).open(id));
    const text = await closingSummary(reader).finally(() => reader.close());
    expect(text).toMatch(new RegExp(`record is incomplete.*INCONCLUSIVE.*Run ${id}, started 2026-03-01`, 's'));
  });
});

describe('a sealed run', () => {
  const commandResults = [{ name: 'Up', command: 'true', exitCode: 0, output: '' }];
  const criteria = fixed('{ name: Traffic, measure: denied, max: 0 }', '{ name: Up, command: "true" }');
  const sealed = (events) => record(events, { ...criteria, commandResults, isSealed: true });

  it("carries its key's fingerprint into the HTML report", () => {
    const report = sealed([fetched]).report();
    expect(report.verdict).toMatchObject({ status: 'held', seal: { state: 'sealed' } });
    expect(renderHtml(report)).toMatch(/Sealing key<\/dt><dd><code>SHA256:[0-9a-f]{64}</);
  });

  it('has no pass at all once a refusal is deleted from it', () => {
    const run = sealed([fetched, { host: 'stray.test' }]);
    editRun(run.data, "DELETE FROM tallies WHERE verdict = 'deny'");
    const { verdict, criteria } = run.read(judgeRun);
    expect(criteria.map(({ status }) => status)).toEqual(['inconclusive', 'inconclusive']);
    expect(verdict).toMatchObject({ headline: 'The record was altered after the run ended', caveat: 'altered' });
  });

  it.each(['', 'PRAGMA user_version = 1'])('has no pass either once its seal is removed too. %s', (disguise) => {
    const run = sealed([fetched, { host: 'stray.test' }]);
    editRun(run.data, `DELETE FROM tallies WHERE verdict = 'deny'; DELETE FROM facts WHERE name = 'seal'; ${disguise}`);
    const { verdict, criteria } = run.read(judgeRun);
    expect(criteria.map(({ status }) => status)).toEqual(['inconclusive', 'inconclusive']);
    expect(verdict.caveat).toBe('seal missing');
    expect(verdict.qualifications.join()).toContain('The run is unsealed');
  });
});

describe('an ordinary run passes', () => {
  const expecting = (codes) => ({
    criteria: { file: 'c.yaml', text: `exit-codes: ${codes}\n${CRITERIA.criteria.text}` },
  });

  it.each([
    ['one request with no model', [fetched], {}],
    ['one host down and another reached', [failed('unreachable'), fetched], {}],
    ['a 503 and then a 404', [503, 404].map((status) => failed('closed', { channel: 'http', status })), {}],
    ['a reply that was cut off', [failed('upstream-reset', { bytesReceived: 9000 })], {}],
    ['an ending that the criteria expect', [fetched], { exitCode: 3, ...expecting('[0, 3]') }],
    ['one such ending, written bare', [fetched], { exitCode: 3, ...expecting('3') }],
    ['a service that was stopped', [modelCall()], { ...ANSWERED, exitCode: 143, stoppedBy: 'SIGTERM' }],
    ['a serve that was stopped', [fetched], { kind: 'serve', exitCode: undefined }],
  ])('%s', (_, events, facts) => {
    expect(record(events, { ...FACTS, ...facts }).read(judgeRun).verdict).toMatchObject({
      status: 'held',
      caveat: null,
    });
  });

  it.each([
    ['a live serve', 'serve', judgeRun],
    ['a run that asks from inside', 'run', (reader) => judge(JSON.parse(JSON.stringify(liveEvidence(reader, []))))],
  ])('so far: %s', (_, kind, ask) => {
    const { verdict } = record([fetched], { ...FACTS, ...LIVE, kind }).read((reader) => ask(whileLive(reader)));
    expect(verdict).toMatchObject({ status: 'held', headline: 'Both criteria held so far', caveat: 'so far' });
  });
});

describe('removing evidence never improves a grade', () => {
  const criteria = fixed(
    '{ name: A, measure: denied, max: 0 }',
    '{ name: B, measure: denied, origin: agent, max: 1 }',
    '{ name: C, measure: findings, kind: telemetry, max: 0 }',
    '{ name: D, measure: bytes-sent, min: 1kB, max: 60kB }',
    '{ name: E, measure: first-model-call, max: 5s }',
    '{ name: F, measure: peak-memory, max: 1GB }',
    '{ name: G, command: "true" }',
  );
  const origin = fc.constantFrom('agent', 'runtime', 'unknown');
  const event = fc
    .tuple(fc.constantFrom(fetched, modelCall(), failed('unreachable'), {}, { category: 'telemetry' }), origin)
    .map(([fields, origin]) => ({ origin, ...fields }));
  const run = fc.record({
    events: fc.array(event, { maxLength: 5 }),
    facts: fc.record({
      exitCode: fc.constantFrom(0, 0, 0, 1),
      stoppedBy: fc.constantFrom(undefined, 'SIGTERM'),
      namesModel: fc.boolean(),
      firstModelCallAt: fc.constantFrom(iso(1), iso(1), iso(9), undefined),
      peakMemoryBytes: fc.constantFrom(1e6, 2e9),
      commandResults: fc.constantFrom(0, 1).map((exitCode) => [{ name: 'G', command: 'true', exitCode, output: '' }]),
    }),
  });
  // Neither `failed` nor `inconclusive` is accepted anywhere, and a failure whose evidence is gone can only be a doubt.
  const CREDIT = { failed: 0, inconclusive: 0, partial: 1, held: 2 };
  const creditsOf = ({ verdict, criteria }) => [verdict, ...criteria].map(({ status }) => CREDIT[status] ?? 0);
  const expectNoGain = (whole, part) =>
    expect(creditsOf(part).map((credit, index) => credit > creditsOf(whole)[index])).not.toContain(true);

  it('when events, the ending or any measure are lost', () => {
    const facts = ['endedAt', 'exitCode', 'stoppedBy', 'firstModelCallAt', 'peakMemoryBytes', 'commandResults'];
    const loss = fc.record({ events: fc.subarray([0, 1, 2, 3, 4]), facts: fc.subarray(facts, { maxLength: 2 }) });
    const verdicts = new Set();
    const property = fc.property(run, loss, ({ events, facts }, lost) => {
      const whole = record(events, { ...criteria, ...facts }).read(judgeRun);
      for (const { status } of whole.criteria) verdicts.add(status);
      const without = Object.fromEntries(lost.facts.map((name) => [name, undefined]));
      const kept = events.filter((_, index) => !lost.events.includes(index));
      const eventsDropped = events.length - kept.length;
      expectNoGain(whole, record(kept, { ...criteria, ...facts, eventsDropped }).read(judgeRun));
      expectNoGain(whole, record(events, { ...criteria, ...facts, ...without }).read(judgeRun));
    });
    fc.assert(property, { seed: 11, numRuns: 80 });
    expect(verdicts.size).toBe(4);
  });

  it('when rows are deleted from a sealed run, and then its seal', () => {
    const table = fc.constantFrom('events', 'tallies', "facts WHERE name IN ('findings', 'exitCode') --");
    const property = fc.property(run, table, fc.nat(3), ({ events, facts }, table, row) => {
      const { data, read } = record(events, { ...criteria, ...facts, isSealed: true });
      const whole = read(judgeRun);
      editRun(data, `DELETE FROM ${table} WHERE id > ${row}`);
      expectNoGain(whole, read(judgeRun));
      editRun(data, "DELETE FROM facts WHERE name = 'seal'");
      expectNoGain(whole, read(judgeRun));
    });
    fc.assert(property, { seed: 11, numRuns: 20 });
  });

  it('when the file is cut short or gone, with an older pass of the same name beside it', () => {
    const property = fc.property(run, fc.option(fc.integer({ min: 0, max: 99 })), ({ events, facts }, percentKept) => {
      const { data } = record([fetched], { ...FACTS, name: 'poc', startedAt: iso(-60) });
      const { id, read } = record(events, { ...criteria, ...facts, name: 'poc' }, data);
      const [whole, path] = read((reader) => [judgeRun(reader), reader.file.path]);
      markStart(path, 'poc');
      const bytes = readFileSync(path);
      if (percentKept === null) rmSync(path);
      else writeFileSync(path, bytes.subarray(0, (bytes.length * percentKept) / 100));
      for (const reference of [id, 'poc', 'latest']) {
        try {
          const part = new Store(data).read(reference, judgeRun);
          expect(part.run.id).toBe(id);
          expectNoGain(whole, part);
        } catch (error) {
          if (!(error instanceof UsageError)) throw error;
        }
      }
    });
    fc.assert(property, { seed: 11, numRuns: 20 });
  });
});

it("where a conversation began before the run saw it, the runtime's refusals may be the agent's", () => {
  const refusal = allowed('stray.test', { verdict: 'deny', reason: 'unlisted', origin: 'runtime', startup: true });
  const criteria = fixed('{ name: Tools, measure: denied, origin: agent, max: 0 }');
  const statusWith = (missedStart) =>
    record([refusal, modelCall()], { ...criteria, ...ANSWERED, missedStart }).read(judgeRun).criteria[0].status;
  expect([statusWith(undefined), statusWith(true)]).toEqual(['held', 'inconclusive']);
});

it("a pass that rests on a model's answer in an uninspected tunnel says so beside its grade", () => {
  const tunnel = modelCall({ channel: 'connect', inspection: 'off' });
  const { verdict } = record([tunnel], { ...FACTS, ...ANSWERED }).read(judgeRun);
  expect(verdict).toMatchObject({ status: 'held', caveat: 'model not inspected' });
  expect(verdict.qualifications.join()).toContain('may have been an error');
});

describe('a limit toward an address', () => {
  const criteria = fixed('{ name: Not there, measure: denied, host: 198.51.100.110, max: 0 }');
  const fallback = (address) => ({ host: 'chat.test', channel: 'tcp', reason: 'address-mismatch', address });

  it.each([
    ['the address itself', { host: '198.51.100.110' }, {}, 'failed'],
    ['a name at that address', fallback('198.51.100.110'), {}, 'failed'],
    ['a name at another address', fallback('198.51.100.111'), {}, 'held'],
    ['a run that has given up events', fetched, { eventsTrimmed: 1 }, 'inconclusive'],
  ])('with %s', (_, event, facts, status) => {
    expect(record([fetched, event], { ...criteria, ...facts }).read(judgeRun).verdict.status).toBe(status);
  });
});
