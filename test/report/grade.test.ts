import { describe, expect, it } from 'vitest';
import { allowed, at, fixed, iso, modelCall, POC, record, UNASKED, WORK } from './sample-runs.ts';

const stray = (origin, fields = {}) => ({ host: 'stray.test', origin, ...fields });

function grade(criterion: string, events, run = {}) {
  return record(events, { namesModel: false, ...fixed(`{ name: It, ${criterion} }`), ...run }).report().criteria[0];
}

describe('a limit on refusals', () => {
  it.each([
    ['nothing refused', [], 0, 'held', 0],
    ['the runtime alone', ['runtime'], 0, 'partial', 1],
    ['the agent', ['agent'], 0, 'failed', 1],
    ['both', ['agent', 'runtime'], 0, 'failed', 2],
    ['an unknown origin', ['unknown'], 0, 'failed', 1],
    ['the runtime and an unknown origin', ['runtime', 'unknown'], 0, 'failed', 2],
    ['the agent within the limit, and the runtime beyond', ['agent', 'runtime'], 1, 'partial', 2],
    ['the agent and an unknown origin together beyond the limit', ['agent', 'unknown', 'runtime'], 1, 'failed', 3],
    ['exactly the limit', ['agent', 'runtime'], 2, 'held', 2],
  ])('with %s', (_, origins, max, status, measured) => {
    const events = [modelCall(), ...origins.map((origin) => stray(origin))];
    expect(grade(`measure: denied, max: ${max}`, events)).toMatchObject({ status, measured, threshold: max });
  });

  it('words a partial result as the POC did', () => {
    const { verdict, criteria } = record([...UNASKED, ...WORK], POC).report();
    expect(verdict).toMatchObject({ status: 'partial', headline: 'Held for the agent, not for the product' });
    expect(criteria[0].explanation).toContain('held for the agent, not for the product');
    expect(criteria[0].byOrigin).toEqual({ agent: 0, runtime: 25, unknown: 0 });
  });

  it('names a partial criterion in the headline where the agent strayed elsewhere', () => {
    const criteria = fixed('{ name: No install, measure: denied, category: package-registry, max: 0 }');
    const { verdict } = record([...UNASKED, ...WORK, stray('agent')], { ...POC, ...criteria }).report();
    expect(verdict.headline).toBe('“No install” held for the agent, not for the product');
  });

  it.each([
    ['agent', ['runtime'], 'held', 0],
    ['agent', ['unknown'], 'failed', 1],
    ['runtime', ['agent'], 'held', 0],
    ['runtime', ['runtime'], 'failed', 1],
    ['runtime', ['unknown'], 'inconclusive', 0],
    ['unknown', ['agent', 'runtime'], 'held', 0],
  ])('narrowed to %s, with refusals of %s, is %s', (origin, origins, status, measured) => {
    const events = origins.map((whose) => stray(whose));
    expect(grade(`measure: denied, origin: ${origin}, max: 0`, events)).toMatchObject({ status, measured });
  });

  it('counts would-deny and every folded packet, but no search-suffix try', () => {
    const events = [
      stray('agent', { verdict: 'would-deny' }),
      stray('agent', { channel: 'packet', count: 192 }),
      { channel: 'dns', host: 'docs.test.corp.test', searchSuffix: 'corp.test' },
    ];
    expect(grade('measure: denied, max: 0', events).measured).toBe(193);
  });

  it.each([
    ['host: A.test.', 1],
    ['host: "*.a.test"', 2],
    ['host: .a.test', 3],
    ['host: 192.0.2.1', 1],
    ['category: telemetry', 1],
    ['category: telemetry, host: a.test', 0],
  ])('narrowed by %s counts %i', (narrowing, measured) => {
    const events = ['a.test', 'x.a.test', 'nota.test', '192.0.2.1'].map((host) => ({ host }));
    const all = [...events, { host: 'y.a.test', category: 'telemetry' }];
    expect(grade(`measure: denied, ${narrowing}, max: 0`, all).measured).toBe(measured);
  });

  it('finds a host behind a flood of other names', () => {
    const flood = Array.from({ length: 2_100 }, (_, index) => ({ host: `n${index}.a.test`, time: at(0) }));
    const events = [...flood, { host: 'secret.a.test', time: at(1) }];
    expect(grade('measure: denied, host: secret.a.test, max: 0', events)).toMatchObject({
      status: 'failed',
      measured: 1,
    });
  });
});

describe('the other measures', () => {
  it.each([
    ['measure: findings, max: 0', 'failed', 4],
    ['measure: findings, kind: package-install, origin: runtime, max: 0', 'failed', 1],
    ['measure: findings, kind: package-install, origin: agent, max: 0', 'held', 0],
    ['measure: findings, kind: dns-tunnel, max: 0', 'held', 0],
    ['measure: findings, host: dns.google, max: 0', 'failed', 1],
    ['measure: findings, kind: package-install, category: package-registry, max: 0', 'failed', 1],
    ['measure: findings, category: telemetry, max: 0', 'held', 0],
    ['measure: bytes-sent, max: 100kB', 'failed', 302_500],
    ['measure: bytes-sent, origin: agent, max: 100kB', 'held', 5_400],
    ['measure: bytes-sent, category: model, max: 1MB', 'held', 288_000],
    ['measure: first-model-call, max: 13.9s', 'failed', 14_000],
    ['measure: peak-memory, max: 142MB', 'failed', 143_000_000],
    ['measure: peak-memory, max: 142MiB', 'held', 143_000_000],
    ['measure: peak-cpu, max: 95%', 'failed', 96],
  ])('%s', (criterion, status, measured) => {
    const { criteria: _, ...run } = POC;
    expect(grade(criterion, [...UNASKED, ...WORK], run)).toMatchObject({ status, measured });
  });

  it('says by how much, where rounding would hide a failure', () => {
    const { explanation } = grade('measure: peak-memory, max: 200MB', [], { peakMemoryBytes: 200_004_000 });
    expect(explanation).toBe('Peak memory: 200 MB against a limit of 200 MB. It is over by 4 kB.');
  });

  it('takes the first answered model connection where no process was watched', () => {
    const events = [modelCall({ ended: 'connect-refused', bytesReceived: 0 }), allowed('a.test'), modelCall()];
    expect(grade('measure: first-model-call, max: 5s', events, { isolated: false }).measured).toBe(2000);
  });
});

describe('a limit on findings that do not list all their hosts', () => {
  const hosts = (count) => Array.from({ length: count }, (_, index) => `h${index}.test`);
  const fronted = [
    ...hosts(40).map((host) => ({ host, reason: 'sni-mismatch' })),
    { host: 'stats.test', reason: 'sni-mismatch', category: 'telemetry' },
  ];
  const storms = hosts(20).map((host) => ({ host, count: 25 }));
  const tunnel = Array.from({ length: 30 }, (_, index) => ({
    channel: 'dns',
    host: `${index.toString(16).padStart(48, 'a1')}.x.carrier.test`,
  }));
  const runs = { fronted, storms, tunnel: [...tunnel, allowed('docs.test')] };

  it.each([
    ['fronted', 'host: h0.test, max: 0', 'failed'],
    ['fronted', 'host: h39.test, max: 0', 'inconclusive'],
    ['fronted', 'category: telemetry, max: 0', 'inconclusive'],
    ['fronted', 'host: h39.test, max: 1', 'held'],
    ['fronted', 'host: never-tried.test, max: 0', 'held'],
    ['fronted', 'host: h39.test, origin: runtime, max: 0', 'held'],
    ['storms', 'max: 18', 'inconclusive'],
    ['storms', 'max: 10', 'failed'],
    ['tunnel', 'host: "*.carrier.test", max: 0', 'failed'],
    ['tunnel', 'host: .x.carrier.test, max: 0', 'inconclusive'],
    ['tunnel', 'host: docs.test, max: 0', 'held'],
  ])('%s, with %s, is %s', (run, narrowing, status) => {
    expect(grade(`measure: findings, ${narrowing}`, runs[run]).status).toBe(status);
  });
});

describe('a limit that an unasked contact could break', () => {
  const contact = (host, fields = {}) => ({
    ...{ key: `unasked-contact/runtime/${host}`, kind: 'unasked-contact', origin: 'runtime', severity: 'low' },
    ...{ count: 1, passed: 1, hosts: [host], summary: '', fix: '', evidence: [], firstAt: iso(1), lastAt: iso(1) },
    ...fields,
  });
  const events = [modelCall(), allowed('odd.test', { origin: 'runtime', bytesSent: 5000 })];

  it.each([
    ['findings, kind: telemetry, max: 0', 'inconclusive'],
    ['findings, category: update, max: 0', 'inconclusive'],
    ['findings, kind: telemetry, host: docs.test, max: 0', 'held'],
    ['findings, kind: telemetry, origin: agent, max: 0', 'held'],
    ['findings, kind: dns-tunnel, max: 0', 'held'],
    ['findings, kind: unasked-contact, max: 0', 'failed'],
    ['findings, max: 0', 'failed'],
    ['bytes-sent, category: telemetry, max: 4kB', 'inconclusive'],
    ['bytes-sent, category: telemetry, max: 6kB', 'held'],
    ['denied, category: telemetry, max: 0', 'held'],
  ])('%s is %s', (criterion, status) => {
    const run = { findings: [contact('odd.test')], firstModelCallAt: iso(0) };
    expect(grade(`measure: ${criterion}`, events, run).status).toBe(status);
  });
});

describe('a limit that hidden traffic could break', () => {
  it.each([
    ['findings, kind: telemetry, max: 0', 'inconclusive'],
    ['findings, max: 0', 'inconclusive'],
    ['findings, kind: sni-mismatch, max: 0', 'inconclusive'],
    ['bytes-sent, category: telemetry, max: 1kB', 'inconclusive'],
    ['findings, kind: telemetry, host: docs.test, max: 0', 'held'],
    ['findings, kind: package-install, max: 0', 'held'],
    ['denied, max: 0', 'held'],
  ])('%s is %s without inspection, and holds with it', (criterion, status) => {
    const statusWith = (event) => grade(`measure: ${criterion}`, [event], { firstModelCallAt: iso(0) }).status;
    const tunnel = (inspection) => modelCall({ channel: 'connect', inspection });
    expect([tunnel('off'), tunnel(undefined), modelCall()].map(statusWith)).toEqual([status, status, 'held']);
  });
});

describe('a minimum', () => {
  const sent = (origin) => allowed('a.test', { origin, bytesSent: 1000 });

  it.each([
    ['min: 1kB', ['agent'], {}, { status: 'held', bound: 'min', narrow: true, margin: 0 }],
    ['min: 950', ['agent'], {}, { status: 'held', narrow: true, margin: 50 }],
    ['min: 500', ['agent'], {}, { status: 'held', narrow: false }],
    ['min: 2kB', ['agent'], {}, { status: 'failed', measured: 1000, threshold: 2000 }],
    ['min: 2kB', ['agent'], { exitCode: 1 }, { status: 'failed' }],
    ['min: 2kB', ['agent'], { eventsDropped: 1 }, { status: 'inconclusive' }],
    ['min: 500', ['agent'], { exitCode: 1 }, { status: 'inconclusive' }],
    ['origin: agent, min: 2kB', ['agent', 'unknown'], {}, { status: 'inconclusive', measured: 1000 }],
    ['min: 100, max: 1100', ['agent'], {}, { status: 'held', bound: 'max', narrow: true }],
    ['min: 1500, max: 9kB', ['agent'], {}, { status: 'failed', bound: 'min' }],
    ['min: 100, max: 900', ['agent'], {}, { status: 'failed', bound: 'max' }],
  ])('%s, sent by %j in a run with %j', (bounds, origins, run, result) => {
    expect(grade(`measure: bytes-sent, ${bounds}`, origins.map(sent), run)).toMatchObject(result);
  });
});

describe('a narrow pass', () => {
  it.each([
    [14, 'held', true, 1000],
    [13.5, 'held', true, 1500],
    [13.499, 'held', false, undefined],
    [15, 'held', true, 0],
    [15.001, 'failed', false, undefined],
  ])('at %f s against 15 s', (seconds, status, narrow, margin) => {
    const result = grade('measure: first-model-call, max: 15s', [modelCall()], { firstModelCallAt: iso(seconds) });
    expect([result.status, result.narrow, result.margin]).toEqual([status, narrow, margin]);
  });

  it('states its margin, and is never against zero', () => {
    const [zero, coldStart] = record(WORK, POC).report().criteria;
    expect(zero).toMatchObject({ status: 'held', narrow: false });
    expect(coldStart.explanation).toContain('margin of 1 s (6.7%)');
  });
});

describe('a run in which no model was seen to answer', () => {
  const early = stray('runtime', { evidence: 'before-model', startup: true });

  it.each([
    ['max: 0', 'inconclusive'],
    ['origin: agent, max: 0', 'inconclusive'],
    ['origin: agent, max: 1', 'held'],
    ['max: 1', 'held'],
    ['origin: runtime, max: 0', 'failed'],
  ])('with %s on one refusal is %s', (limit, status) => {
    expect(grade(`measure: denied, ${limit}`, [early]).status).toBe(status);
  });

  it.each([
    ['a model call', [], { firstModelCallAt: iso(1) }],
    ["a tool's traffic", [allowed('docs.test')], {}],
    ['traffic after a hooked tool call', [stray('runtime', { startup: false })], {}],
  ])('is told from one with %s', (_, later, run) => {
    expect(grade('measure: denied, max: 0', [early, ...later], run).status).toBe('partial');
  });

  it('does not lay the refusals on the runtime, and says what to name', () => {
    const { headline, qualifications } = record([early]).report().verdict;
    expect(headline).toBe('Something tried to leave the policy, and no model answered');
    expect(qualifications.join()).toContain('`catalog.model`');
  });
});

describe('missing evidence', () => {
  it.each([
    ['lost events', [modelCall()], { eventsDropped: 3 }, 'lost 3 events'],
    ['lost events, where it would be partial', [stray('runtime')], { eventsDropped: 1 }, 'lost 1 event'],
    ['an interrupted run', [modelCall()], { endedAt: undefined }, 'was interrupted'],
    ['no traffic', [], {}, 'no traffic was seen at all'],
  ])('makes a pass inconclusive: %s', (_, events, run, cause) => {
    const result = grade('measure: denied, max: 0', events, run);
    expect(result.status).toBe('inconclusive');
    expect(result.explanation).toContain(cause);
  });

  it('leaves a failure standing', () => {
    const run = { eventsDropped: 3, exitCode: 1, peakCpuPercent: 60 };
    expect(grade('measure: denied, max: 0', [stray('agent')], run).status).toBe('failed');
    expect(grade('measure: peak-cpu, max: 50%', [], run).status).toBe('failed');
  });

  it.each([
    'measure: peak-memory, max: 1GB',
    'measure: peak-cpu, max: 1%',
    'measure: first-model-call, max: 1h',
    'command: "true"',
  ])('is a measure not taken: %s', (criterion) => {
    expect(grade(criterion, [allowed('a.test')])).toMatchObject({ status: 'inconclusive', measured: null });
  });

  it('makes a peak inconclusive where the run was interrupted', () => {
    const run = { endedAt: undefined, peakMemoryBytes: 1 };
    expect(grade('measure: peak-memory, max: 1GB', [modelCall()], run).status).toBe('inconclusive');
  });

  it('is told where the command failed, since a crash refuses nothing', () => {
    const told = (exitCode) =>
      record(WORK, { ...POC, exitCode })
        .report()
        .verdict.qualifications.join();
    expect(told(3)).toContain('ended with exit code 3');
    expect(told(0)).not.toContain('exit code');
  });

  it('outranks partial in the verdict, and yields to a failure', () => {
    const criteria = fixed('{ name: A, measure: denied, max: 0 }', '{ name: B, measure: peak-cpu, max: 1% }');
    expect(record([stray('runtime')], criteria).report().verdict.status).toBe('inconclusive');
    expect(record([stray('agent')], criteria).report().verdict.status).toBe('failed');
  });

  it('is not what a run without isolation has, but its verdict says how far it reaches', () => {
    const { verdict } = record(WORK, { ...POC, isolated: false }).report();
    expect(verdict.status).toBe('held');
    expect(verdict.qualifications.join()).toContain('covers only what came through the proxy');
  });
});
