import { describe, expect, it } from 'vitest';
import { formatBytes, formatDuration } from '../../core/text/format.ts';
import { parseHost } from '../../policy/host.ts';
import { parsePolicy } from '../../policy/parse.ts';
import { closingSummary } from '../../report/formats/closing-summary.ts';
import { renderHtml } from '../../report/formats/html.ts';
import { summarize } from '../../report/summary/summary.ts';
import { Store } from '../../store/store.ts';
import { editRun } from '../store/sample-run.ts';
import { allowed, at, fixed, iso, modelCall, POC, record, UNASKED, WORK } from './sample-runs.ts';

const tunnel = Array.from({ length: 30 }, (_, index) => ({
  channel: 'dns',
  host: `${index.toString(16).padStart(48, 'a1')}.carrier.test`,
}));
const sum = (numbers: number[]) => numbers.reduce((total, value) => total + value, 0);

describe('a report', () => {
  const poc = () => record([...UNASKED, ...WORK], POC);

  it('has the public shape, and lists that add up to its totals', () => {
    const { run, totals, destinations, refusals, timeline, upstreamFailures } = poc().report();
    expect(run).toMatchObject({
      name: 'hermes-poc',
      command: 'hermes gateway',
      exitCode: 0,
      isolated: true,
      eventsDropped: 0,
    });
    expect(totals).toMatchObject({
      agent: { allowed: 7, denied: 0, wouldDeny: 0 },
      runtime: { allowed: 7, denied: 25, wouldDeny: 0 },
      unknown: { allowed: 0, denied: 0, wouldDeny: 0 },
    });
    expect(destinations).toContainEqual(
      expect.objectContaining({
        host: 'llm.corp.test',
        port: 443,
        origin: 'runtime',
        verdict: 'allow',
        count: 6,
        bytesSent: 288_000,
      }),
    );
    expect(sum(destinations.map(({ count }) => count))).toBe(39);
    expect(sum(refusals.map(({ count }) => count))).toBe(25);
    expect(sum(timeline.buckets.map(({ runtime }) => runtime.denied))).toBe(25);
    expect(upstreamFailures).toMatchObject([{ host: 'git.corp.test', port: 22, failure: 'connect-timeout', count: 1 }]);
  });

  it('starts its timeline with the run, and marks the first model call', () => {
    const events = [{ time: at(0.7) }, modelCall({ time: at(70.6) })];
    const { timeline } = record(events, { startedAt: iso(0.7), firstModelCallAt: iso(70.6) }).report();
    expect(timeline).toMatchObject({ from: iso(0.7), bucketMs: 1000, firstModelCallAt: iso(70.6) });
    expect(timeline.buckets).toHaveLength(70);
    expect([timeline.buckets[0].agent.denied, timeline.buckets[69].runtime.allowed]).toEqual([1, 1]);
  });

  it('reads turn by turn where hooks gave turns, and says so where they did not', () => {
    const call = (turn: string, name = 'terminal') => ({ tool: { name, turn, session: 's' } });
    const events = [
      allowed('a.test', call('1')),
      { host: 'b.test', ...call('2') },
      allowed('a.test', call('2', 'web')),
      modelCall(),
    ];
    expect(record(events).report().turns).toMatchObject([
      { turn: '1', tools: ['terminal'], allowed: 1, denied: 0, refusedHosts: [] },
      { turn: '2', tools: ['terminal', 'web'], allowed: 1, denied: 1, refusedHosts: ['b.test'] },
    ]);
    expect(record([modelCall()]).report().blindSpots).toContainEqual(expect.objectContaining({ kind: 'no-turns' }));
  });

  it('says what the run could not see', () => {
    const run = { isolated: false, eventsDropped: 2, processLookup: false, notes: ['A note.'] };
    const kinds = record([{ origin: 'unknown' }], run)
      .report()
      .blindSpots.map(({ kind }) => kind);
    const expected = [
      'note',
      'not-isolated',
      'events-lost',
      'unknown-origin',
      'no-process-lookup',
      'no-model-call',
      'content',
    ];
    expect(kinds).toEqual(expect.arrayContaining(expected));
  });

  it.each([
    [[], 'No traffic was seen'],
    [[modelCall()], 'Nothing was refused'],
    [[{ origin: 'runtime' }], 'Only the runtime tried to leave the policy'],
    [[{ origin: 'runtime' }, { origin: 'agent' }], 'The agent and the runtime tried to leave the policy'],
  ])('has a headline without criteria too', (events, headline) => {
    expect(record(events).report().verdict).toMatchObject({ status: null, headline, criteriaFixed: null });
  });

  it('narrows to a time range', () => {
    const { totals, findings, refusals, timeline } = poc().read((reader) =>
      summarize(reader, { from: at(9), to: at(10) }),
    );
    expect(totals.runtime.denied).toBe(19);
    expect(refusals.map(({ host }) => host)).toEqual(['dns.google', 'cloudflare-dns.com']);
    expect(findings.map(({ kind }) => kind)).not.toContain('package-install');
    expect(timeline).toMatchObject({ from: iso(9), to: iso(10) });
  });

  it('keeps what was reached in sight behind a flood, and counts what it leaves out', () => {
    const flood = Array.from({ length: 3000 }, (_, index) => ({ host: `n.site${index}.test`, time: at(0), count: 2 }));
    const { destinations, eventsNotListed, rowsNotListed, totals } = record([
      ...flood,
      allowed('a.test', { time: at(1) }),
    ]).report();
    expect(destinations.at(-1).host).toBe('a.test');
    expect([totals.agent.denied, eventsNotListed]).toEqual([6000, 1000]);
    expect(rowsNotListed).toMatchObject({ destinations: 500, refusals: 500, upstreamFailures: 0 });
  });

  it('says that destinations let through are missing only where they are', () => {
    const flood = (fields) =>
      Array.from({ length: 2_600 }, (_, index) => ({ host: `www.site${index}.test`, time: at(0), ...fields }));
    const section = (events) =>
      /Destinations let through.*?<\/section>/s.exec(renderHtml(record(events, { findings: [] }).report()))[0];
    expect(section([...flood({}), allowed('a.test')])).not.toContain('in no list');
    expect(section(flood({ verdict: 'allow', ended: 'closed' }))).toContain('with 100 events, are in no list');
  });

  it('keeps its timeline whole in a run with a step, after retention has removed the events', () => {
    const run = record([{}, { step: 'Ready' }, {}], { eventsTrimmed: 3 });
    editRun(run.data, 'DELETE FROM events');
    expect(sum(run.report().timeline.buckets.map(({ agent }) => agent.denied))).toBe(2);
  });

  it("keeps one origin's refusal in sight behind another's flood", () => {
    const flood = Array.from({ length: 3000 }, (_, index) => ({ host: `n.site${index}.test`, time: at(0), count: 2 }));
    const { refusals } = record([...flood, { host: 'home.test', origin: 'runtime', time: at(1) }]).report();
    expect(refusals.at(-1)).toMatchObject({ host: 'home.test', origin: 'runtime' });
  });

  it('shows the one upload among many hosts, in the table and beside the criterion that it broke', () => {
    const chatter = Array.from({ length: 110 }, (_, index) => allowed(`h${index}.test`, { count: 3, bytesSent: 10 }));
    const events = [...chatter, allowed('upload.test', { bytesSent: 5e6 })];
    const report = record(events, fixed('{ name: Little, measure: bytes-sent, max: 1MB }')).report();
    expect(report.criteria[0].explanation).toMatch(/By host: upload\.test \(5 MB\), .* and others\.$/);
    expect(renderHtml(report)).toMatch(/<code>upload\.test:443<\/code>.*lists 11 more rows/s);
  });

  it('names the parent proxy', () => {
    const { run, verdict } = record(WORK, { parentProxy: 'proxy.corp.test:3128' }).report();
    expect([run.parentProxy, verdict.qualifications.join()]).toEqual([
      'proxy.corp.test:3128',
      expect.stringContaining('proxy.corp.test:3128'),
    ]);
  });

  it('closes a run in a few lines', async () => {
    const { data, id } = poc();
    const reader = new Store(data).open(id);
    const text = await closingSummary(reader).finally(() => reader.close());
    expect(text).toMatch(/agent +7 allowed, 0 refused\n +runtime +7 allowed, 25 refused: /);
    expect(text).toContain('boto3 and edge-tts');
    expect(text).toContain('`security.allow_lazy_installs: false`');
    expect(text).toContain('PARTIAL  Held for the agent, not for the product');
  });
});

describe('refusals', () => {
  it('tells the DNS query, connection and packets of one attempt as one story', () => {
    const [first] = record(UNASKED).report().refusals;
    expect(first).toMatchObject({
      host: 'dns.google',
      origin: 'runtime',
      reason: 'encrypted-dns',
      count: 18,
      ports: [443],
    });
    expect(first.story).toBe('1 DNS query, then 1 connection to port 443, then 16 UDP packets to port 443');
    expect(first.steps.map(({ channel, host }) => `${channel} ${host}`)).toEqual([
      'dns dns.google',
      'tcp dns.google',
      'packet 203.0.113.53',
    ]);
  });

  it('counts the steps and hosts that it leaves out', () => {
    const scan = Array.from({ length: 40 }, (_, index) => [
      { host: 'scanned.test', channel: 'tcp', address: `198.51.100.${index}` },
      { host: `198.51.100.${index}`, channel: 'packet', protocol: 'udp' },
    ]);
    const [{ hosts, steps, notListed }] = record(scan.flat()).report().refusals;
    expect([hosts.length, steps.length, notListed]).toEqual([32, 20, { hosts: 9, steps: 21 }]);
  });

  it('keeps origins and causes apart', () => {
    expect(record([{}, { origin: 'runtime' }, { reason: 'port', port: 22 }, {}]).report().refusals).toHaveLength(3);
  });

  it('folds the tries under a search suffix, but only under one that is known to be such', () => {
    const lookups = ['a.test', 'a.test.corp.test', 'a.test.other.test'].map((host) => ({ channel: 'dns', host }));
    const searchTry = { channel: 'dns', host: 'ok.test.corp.test', searchSuffix: 'corp.test' };
    const { refusals, searchSuffixTries } = record([...lookups, searchTry]).report();
    expect(refusals.map(({ host, count }) => [host, count])).toEqual([
      ['a.test', 2],
      ['a.test.other.test', 1],
    ]);
    expect(refusals[0].hosts).toEqual(['a.test', 'a.test.corp.test']);
    expect(searchSuffixTries).toBe(1);
  });

  it('makes one row of a DNS tunnel', () => {
    expect(record([...tunnel, { host: 'www.carrier.test' }]).report().refusals).toMatchObject([
      { host: '*.carrier.test', count: 30, advice: { kind: 'warning' } },
      { host: 'www.carrier.test', advice: { kind: 'rule' } },
    ]);
  });

  it('gives a rule that admits the attempt, and not its neighbours', () => {
    const [{ advice }] = record([
      { host: 'db.test', port: 5432, reason: 'private-address', address: '10.0.0.5' },
    ]).report().refusals;
    const policy = parsePolicy(`allow:\n${advice.yaml}`);
    const request = { host: parseHost('db.test'), port: 5432, origin: 'agent' };
    expect(policy.decide(request).verdict).toBe('allow');
    expect(policy.vetAddress(request, parseHost('10.0.0.5'))).toBeUndefined();
    for (const other of [{ port: 443 }, { origin: 'runtime' }, { host: parseHost('x.db.test') }]) {
      expect(policy.decide({ ...request, ...other }).verdict).toBe('deny');
    }
  });

  it.each([
    { reason: 'encrypted-dns', category: 'encrypted-dns' },
    { reason: 'deny-rule' },
    { reason: 'sni-mismatch' },
    { reason: 'outside-resolver', channel: 'dns', address: '198.51.100.53' },
    { reason: 'private-address', address: '169.254.169.254' },
    { reason: 'malformed', host: '' },
    { channel: 'packet', protocol: 'udp' },
  ])('gives a warning in place of a rule for %j', (fields) => {
    expect(record([fields]).report().refusals[0].advice.kind).toBe('warning');
  });
});

describe('quantities', () => {
  it('are rounded without a false unit', () => {
    expect([0, 999, 1000, 143e6, 999_999].map(formatBytes)).toEqual(['0 B', '999 B', '1 kB', '143 MB', '1 MB']);
    expect([0, 999.7, 14_000, 102_000, 150_000, 10_800_000].map(formatDuration)).toEqual([
      '0 ms',
      '1 s',
      '14 s',
      '102 s',
      '2 min 30 s',
      '3 h',
    ]);
  });
});
