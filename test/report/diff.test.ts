import { describe, expect, it } from 'vitest';
import { diffRuns } from '../../report/diff/diff.ts';
import { renderDiff } from '../../report/formats/diff-text.ts';
import { formatDestination } from '../../report/wording.ts';
import { allowed, at, fixed, POC, record, UNASKED, WORK } from './sample-runs.ts';

function compare(before, after, run = {}, laterRun = {}) {
  const [earlier, later] = [record(before, run), record(after, { ...run, ...laterRun })];
  return earlier.read((first) => later.read((second) => diffRuns(first, second)));
}

const places = (changes) => changes.map(formatDestination);
const install = (origin) => ({
  host: 'pypi.org',
  origin,
  category: 'package-registry',
  process: { pid: 2, command: 'pip install boto3', parents: [] },
});

describe('diff', () => {
  it('shows exactly the unasked traffic: as new one way, as gone the other', () => {
    const unasked = [
      'pypi.org:443',
      'dns.google:443',
      '203.0.113.53:443',
      'cloudflare-dns.com:443',
      '149.154.166.110:443',
    ];
    const upgrade = compare(WORK, [...UNASKED, ...WORK], POC);
    expect([places(upgrade.destinations.new), upgrade.destinations.gone, upgrade.foundNew]).toEqual([
      unasked,
      [],
      true,
    ]);
    expect(upgrade.findings.new).toHaveLength(4);

    const fix = compare([...UNASKED, ...WORK], WORK, POC);
    expect([places(fix.destinations.gone), fix.destinations.new, fix.foundNew]).toEqual([unasked, [], false]);
    expect(fix.findings.gone).toHaveLength(4);
  });

  it('sees no change in a count, a channel or a DNS query before the connection', () => {
    const before = [allowed('a.test'), { host: 'b.test', channel: 'dns' }];
    const after = [
      allowed('a.test', { channel: 'dns' }),
      allowed('a.test', { channel: 'tcp', count: 9 }),
      { host: 'b.test' },
    ];
    expect(compare(before, after)).toMatchObject({
      destinations: { new: [], gone: [], originChanged: [] },
      foundNew: false,
    });
  });

  it('takes another port, a bare DNS query, and a connection where there was only a query for new', () => {
    const before = [allowed('a.test'), allowed('c.test', { channel: 'dns' })];
    const after = [
      allowed('a.test'),
      allowed('a.test', { port: 22 }),
      { host: 'b.test', channel: 'dns' },
      allowed('c.test'),
    ];
    expect(places(compare(before, after).destinations.new)).toEqual(['a.test:22', 'b.test', 'c.test:443']);
  });

  it('fails on a destination or finding that has another origin', () => {
    expect(compare([install('agent')], [install('runtime')])).toMatchObject({
      destinations: {
        new: [],
        gone: [],
        originChanged: [{ before: [{ origin: 'agent' }], after: [{ origin: 'runtime' }] }],
      },
      findings: { new: [], gone: [], originChanged: [{ before: { origin: 'agent' }, after: { origin: 'runtime' } }] },
      foundNew: true,
    });
  });

  it('shows an origin that has left a destination, and does not fail on it', () => {
    const { destinations, foundNew } = compare([install('agent'), install('runtime')], [install('agent')]);
    expect([places(destinations.originChanged), foundNew]).toEqual([['pypi.org:443'], false]);
  });

  it('shows an origin that became known, and does not fail on it', () => {
    const { destinations, findings, foundNew } = compare([install('unknown')], [install('agent')]);
    expect([places(destinations.originChanged), findings.originChanged.length, foundNew]).toEqual([
      ['pypi.org:443'],
      1,
      false,
    ]);
  });

  it('shows a destination that is now refused, and does not fail on it', () => {
    const { destinations, foundNew } = compare([allowed('a.test')], [{ host: 'a.test' }]);
    expect([places(destinations.nowRefused), foundNew]).toEqual([['a.test:443'], false]);
  });

  const flood = Array.from({ length: 2_100 }, (_, index) => ({ host: `n${index}.a.test`, time: at(0) }));
  const more = { ...install('agent'), process: { pid: 3, command: 'pip install boto3 edge-tts', parents: [] } };
  const memory = (peakMemoryBytes) => ({
    peakMemoryBytes,
    ...fixed('{ name: Memory, measure: peak-memory, max: 1kB }'),
  });
  const work = [allowed('a.test')];
  const get = allowed('a.test', { channel: 'https', method: 'GET', path: '/' });
  const push = { ...get, method: 'POST', path: '/repo/git-receive-pack' };
  const download = (name) => ({ ...get, package: { ecosystem: 'PyPI', name, version: '1.0' } });

  it.each([
    [
      'refused became allowed',
      [{ host: 'a.test' }],
      work,
      {},
      {},
      '+ a.test:443 [other]: was agent (refused), now agent (allowed)',
    ],
    ['a refused query became a connection', [{ host: 'a.test', channel: 'dns' }], work, {}, {}, 'Now let through'],
    [
      "one origin's refusal was lifted",
      [{ host: 'a.test', origin: 'runtime' }, ...work],
      [allowed('a.test', { origin: 'runtime' }), ...work],
      {},
      {},
      'Now let through',
    ],
    ['held became failed', work, work, memory(1), memory(2000), 'Memory: was held against 1 kB, now failed'],
    ['an install gained a package', [install('agent')], [more], {}, {}, 'New: edge-tts.'],
    ['the later command was not found', work, [], {}, { exitCode: 127 }, 'the command ended with exit code 127'],
    ['a new host past 2,000 names', flood, [...flood, { host: 'new.a.test', time: at(1) }], {}, {}, '+ new.a.test:443'],
    ['a large upload', work, [allowed('a.test', { bytesSent: 5e6 })], {}, {}, 'was sent 0 B, now 5 MB'],
    [
      'a refused request became allowed',
      [get, { ...push, verdict: 'deny', reason: 'request' }],
      [get, push],
      {},
      {},
      '+ POST a.test/repo/git-receive-pack',
    ],
    [
      'a registry was asked for another package',
      [download('boto3')],
      [download('boto3'), download('left-pad')],
      {},
      {},
      '+ left-pad (PyPI)',
    ],
    ['a secret went to another host', [get], [{ ...get, secret: 'TOKEN' }], {}, {}, '+ TOKEN toward a.test'],
    [
      'a host that got only the placeholder now gets the secret',
      [{ ...get, secret: 'TOKEN', secretMisuse: true }],
      [{ ...get, secret: 'TOKEN' }],
      { findings: [] },
      {},
      '+ TOKEN toward a.test',
    ],
    ['the baseline lost its seal', work, work, { isSealed: false }, { isSealed: true }, 'it is no baseline'],
    ['inspection was given up', [get], [allowed('a.test', { inspection: 'off' })], {}, {}, 'were not inspected'],
    ['isolation was given up', work, work, {}, { isolated: false }, 'only what came through the proxy'],
    ['both runs lost events', work, work, { eventsDropped: 1 }, {}, 'In the later run, the store lost 1 event'],
  ])('shows and fails: %s', (_, before, after, run, laterRun, shown) => {
    const diff = compare(before, after, run, laterRun);
    expect([diff.foundNew, renderDiff(diff)]).toEqual([true, expect.stringContaining(shown)]);
  });

  describe('between criteria', () => {
    const base = {
      quiet: 'measure: denied, max: 0',
      sent: 'measure: bytes-sent, min: 10, max: 1kB',
      step: 'command: ./ask, max: 9s',
      restart: 'restart,',
      codes: '0',
    };
    const criteriaWith = (changes) => {
      const { quiet, sent, step, restart, codes } = { ...base, ...changes };
      const criteria = [quiet && `{ name: Quiet, ${quiet} }`, `{ name: Sent, ${sent} }`].filter(Boolean);
      const text = `exit-codes: [${codes}]\ncriteria: [${criteria}]\nscenario: [${restart} { name: Ask, ${step} }]`;
      return { criteria: { file: 'c.yaml', text }, stoppedBy: 'scenario' };
    };
    const sending = [allowed('a.test', { bytesSent: 20 })];
    const diffTo = (laterRun) => compare(sending, sending, criteriaWith({}), laterRun);

    it.each([
      [{ quiet: 'measure: denied, max: 5' }, 'The criterion “Quiet” was loosened.'],
      [{ quiet: '' }, 'The criterion “Quiet” was removed.'],
      [{ quiet: 'measure: denied, origin: agent, max: 0' }, 'The criterion “Quiet” was redefined.'],
      [{ sent: 'measure: bytes-sent, min: 1, max: 1kB' }, 'The criterion “Sent” was loosened.'],
      [{ sent: 'measure: bytes-sent, min: 10' }, 'The criterion “Sent” was loosened.'],
      [{ step: 'command: ./ask' }, 'The criterion “Ask” was loosened.'],
      [{ step: 'command: "true", max: 9s' }, 'The criterion “Ask” was redefined.'],
      [{ restart: '' }, 'The criterion “Ask” was loosened.'],
      [{ codes: '0, 1' }, '`exit-codes` now also accepts 1.'],
    ])('fails on %j', (changes, regression) => {
      expect(diffTo(criteriaWith(changes))).toMatchObject({ foundNew: true, regressions: [regression] });
    });

    it('fails on a restart that moved ahead of a step, and not on one more restart', () => {
      const playing = (...steps: string[]) => {
        const scenario = steps.map((step) => (step === 'restart' ? step : `{ name: ${step}, command: ./ask }`));
        return { criteria: { file: 'c.yaml', text: `scenario: [${scenario}]` }, stoppedBy: 'scenario' };
      };
      const regressionsOf = (...steps: string[]) =>
        compare(sending, sending, playing('Tell', 'restart', 'Recall'), playing(...steps)).regressions;
      expect(regressionsOf('restart', 'Tell', 'Recall')).toEqual(['The criterion “Tell” was redefined.']);
      expect(regressionsOf('restart', 'Tell', 'restart', 'Recall')).toEqual([]);
    });

    it('fails on a later run that has none', () => {
      expect(diffTo({ criteria: undefined }).criteria.map(({ weakened }) => weakened)).toEqual(
        Array(3).fill('removed'),
      );
    });

    it('shows one that was tightened or added, and does not fail', () => {
      const diff = compare(
        sending,
        sending,
        criteriaWith({ quiet: '' }),
        criteriaWith({ sent: 'measure: bytes-sent, min: 10, max: 500' }),
      );
      expect([diff.criteria.map(({ name }) => name), diff.regressions]).toEqual([['Quiet', 'Sent'], []]);
    });
  });

  it('fails where a request that is now allowed may be hidden among too many others', () => {
    const crawl = Array.from({ length: 50_000 }, (_, index) => ({ ...get, path: `/${index}`, time: at(0), count: 2 }));
    const diff = compare([get, { ...push, verdict: 'deny', reason: 'request' }], [...crawl, { ...push, time: at(1) }]);
    expect(diff.regressions).toEqual([expect.stringContaining('Some requests cannot be compared')]);
  });

  it('calls no package new where the earlier run reached its registry unread', () => {
    const unread = allowed('a.test', { category: 'package-registry', inspection: 'off' });
    expect(compare([unread], [download('boto3')], { findings: [] }).regressions).toEqual([]);
  });

  it('sees no change in the same flood', () => {
    expect(renderDiff(compare(flood, flood))).toContain('no change');
  });

  it('warns where a run may have missed something that is no change for the worse', () => {
    const { cautions, foundNew } = compare([], [], { eventsDropped: 1, name: 'poc' }, { eventsDropped: 0 });
    expect([cautions, foundNew]).toEqual([
      ['In run poc, the store lost 1 event.', 'In both runs, no traffic was seen at all.'],
      false,
    ]);
  });
});
