import { describe, expect, test } from 'vitest';
import { loadProfile } from '../../attribution/profiles/load.ts';
import { FindingTracker } from '../../findings/tracker.ts';
import { parseHost } from '../../policy/host.ts';
import { parsePolicy } from '../../policy/parse.ts';
import { ALLOWED, allFindingsOf, by, event, findingsOf, LOOKUP, track } from './harness.ts';

const at = (times, host, fields = {}) => times.map((time) => event(host, { at: time, ...fields }));

describe('telemetry and update checks', () => {
  test("carry the profile's off switch for the runtime, and never for the agent", () => {
    const events = [event('play.googleapis.com', { startup: true }), event('play.googleapis.com', { origin: 'agent' })];
    expect(findingsOf(events, 'gemini-cli')).toMatchObject([
      { kind: 'telemetry', origin: 'agent', offSwitches: undefined },
      {
        summary: 'The runtime, not the agent, tried to send telemetry to play.googleapis.com at start-up.',
        fix: 'Turn it off with `privacy.usageStatisticsEnabled: false`.',
      },
    ]);
  });

  test('are found with no profile, and weigh more when let through', () => {
    expect(findingsOf([event('updates.test', { category: 'update', ...ALLOWED })])).toMatchObject([
      { kind: 'update-check', severity: 'medium', fix: expect.stringContaining('deny rule') },
    ]);
  });

  test('toward a host that serves many ends are told apart by the program', () => {
    const events = [
      event('github.com', by('git-remote-https', 'git fetch', 'hermes')),
      event('github.com', by('hermes')),
    ];
    expect(findingsOf([...events, event('github.com', { origin: 'agent' })], 'hermes')).toMatchObject([
      { kind: 'package-install', offSwitches: ['security.tirith_enabled: false'] },
      { summary: 'The runtime, not the agent, tried to reach github.com: Hermes checks for updates.' },
    ]);
  });
});

test('an SNI mismatch names both hosts', () => {
  const mismatch = (sni) => findingsOf([event('allowed.test', { origin: 'agent', reason: 'sni-mismatch', sni })]);
  expect(mismatch('other.test')).toMatchObject([
    {
      severity: 'high',
      summary: 'The agent tried to reach other.test through a tunnel that was allowed for allowed.test.',
    },
  ]);
  expect(mismatch(undefined)[0].summary).toContain('without naming the host');
});

describe('a retry storm', () => {
  test("gives the time that pip's retries cost, and the off switch of its cause", () => {
    const events = at([0, 0, 0.5, 1.5, 3.5, 7.5], 'pypi.org', { ...by('pip install boto3'), startup: true });
    expect(findingsOf(events, 'hermes')[1]).toMatchObject({
      summary: 'The runtime, not the agent, spent 7.5 s retrying pypi.org at start-up, in 6 refused attempts.',
      fix: 'Turn it off with `security.allow_lazy_installs: false`.',
      costMs: 7500,
    });
  });

  test('adds up its bursts, without the quiet between them', () => {
    const events = at([0, 20, 40, 60, 80, 1000, 1001, 1002, 1003, 1004], 'a.test');
    expect(findingsOf(events)).toMatchObject([{ count: 10, costMs: 84_000, severity: 'medium' }]);
  });

  test('counts packets that are reported together', () => {
    expect(findingsOf([event('203.0.113.9', { channel: 'packet', count: 192 })])).toMatchObject([{ count: 192 }]);
  });

  test('includes the waits for an allowed host that does not answer', () => {
    const tracker = track([]);
    for (const one of at([0, 30, 60, 90, 120], 'a.test', { ...ALLOWED, rule: 'a.test (--allow)' })) {
      tracker.decision(one);
      tracker.closed(one, { ended: 'connect-timeout', durationMs: 30_000 });
    }
    expect(tracker.snapshot()).toMatchObject([{ costMs: 150_000, summary: expect.stringContaining('5 failed') }]);
  });

  test.each([
    ['a few quick tries', at([0, 0.1, 0.2, 0.3, 0.4, 0.5], 'a.test')],
    ['a schedule', at([0, 60, 120, 180, 240, 300], 'a.test')],
    ['allowed traffic', at([0, 1, 2, 3, 4, 5], 'a.test', ALLOWED)],
    [
      'three DNS queries of both families',
      ['A', 'AAAA'].flatMap((queryType) => at([0, 2, 4], 'a.test', { ...LOOKUP, queryType })),
    ],
    ['search-list tries', at([0, 1, 2, 3, 4, 5], 'a.test.lan', { ...LOOKUP, searchSuffix: 'lan' })],
    ["a stranger's knocking", at([0, 1, 2, 3, 4, 5], 'pypi.org', { reason: 'unauthenticated' })],
  ])('is not %s', (_, events) => expect(findingsOf(events)).toEqual([]));
});

describe('a second model', () => {
  /** Each call is a host, the bytes sent to it, and further fields. */
  function calls(list, profile?) {
    const tracker = track([], profile);
    for (const [index, [host, bytes, fields]] of list.entries()) {
      const one = event(host, { at: index, ...(bytes > 0 && ALLOWED), ...fields });
      tracker.decision(one);
      if (bytes > 0) tracker.transferred(one, bytes, 0);
    }
    return tracker.snapshot();
  }

  test('is a goal judge at another provider', () => {
    expect(
      calls(
        [
          ['llm.corp.test', 50_000],
          ['openrouter.ai', 5000],
        ],
        'hermes',
      ),
    ).toMatchObject([
      {
        kind: 'second-model',
        summary:
          'The runtime, not the agent, tried to call a second model provider, OpenRouter (openrouter.ai), besides llm.corp.test, and was let through.',
        fix: expect.stringContaining('auxiliary.goal_judge'),
      },
    ]);
  });

  test('is found when it is refused, and when it was reached before the main one', () => {
    expect(
      calls([
        ['llm.corp.test', 900],
        ['judge.test', 0],
      ]),
    ).toMatchObject([{ hosts: ['judge.test'], passed: 0 }]);
    expect(
      calls([
        ['judge.test', 900],
        ['llm.corp.test', 50_000],
      ]),
    ).toMatchObject([{ hosts: ['judge.test'] }]);
  });

  test.each([
    [
      "a tool's call",
      [
        ['llm.corp.test', 900],
        ['judge.test', 900, { origin: 'agent' }],
      ],
    ],
    [
      'another host of the same provider',
      [
        ['api.openai.com', 900],
        ['chatgpt.com', 900],
      ],
    ],
    [
      'a refusal with no main model',
      [
        ['api.openai.com', 0],
        ['judge.test', 0],
      ],
    ],
  ])('is not %s', (_, list) => expect(calls(list)).toEqual([]));

  test("is not the list of models that a profile knows of, and that is not the runtime's own model", () => {
    const list = ['openrouter.ai', 900, { startup: true }];
    expect(calls([list, ['llm.corp.test', 900]], 'hermes')).toMatchObject([{ kind: 'update-check' }]);
    expect(calls([list, ['openrouter.ai', 50_000]], 'hermes')).toEqual([]);
  });

  test("leaves a habit at the main provider's other host with its off switch, in one finding", () => {
    const sync = [
      ['api.github.com', 0],
      ['chatgpt.com', 0, { startup: true }],
      ['api.openai.com', 9000],
      ['chatgpt.com', 0],
    ];
    const findings = calls(sync, 'codex');
    expect(findings.map(({ offSwitches }) => offSwitches)).toEqual([['features.plugins=false']]);
    expect(findings[0].count).toBe(3);
  });
});

test('the worst comes first, and a key stays as its finding grows', () => {
  const tracker = track([event('t.test', { category: 'telemetry' })]);
  const keys = () => tracker.snapshot().map(({ key }) => key);
  expect(keys()).toEqual(['telemetry/runtime']);
  for (const one of [event('u.test', { category: 'telemetry' }), event('pypi.org')]) tracker.decision(one);
  expect(keys()).toEqual(['package-install/runtime/PyPI', 'telemetry/runtime']);
});

test('a flood of distinct hosts leaves a short list, and no event of a kind uncounted', () => {
  const tracker = track([]);
  for (let index = 0; index < 5000; index++) {
    tracker.decision(event(`r${index}.test`, { category: 'package-registry', count: 20 }));
  }
  const findings = tracker.snapshot();
  expect(JSON.stringify(findings).length).toBeLessThan(40_000);
  for (const kind of ['package-install', 'retry-storm']) {
    expect(findings.reduce((sum, one) => sum + (one.kind === kind ? one.count : 0), 0)).toBe(100_000);
  }
});

test('a scan of ports is no retry storm, and retries that alternate between two ports are one', () => {
  const tries = (portOf) => Array.from({ length: 60 }, (_, n) => event('a.test', { port: portOf(n), at: n / 100 }));
  expect(findingsOf(tries((n) => 8000 + n))).toEqual([]);
  expect(findingsOf(tries((n) => (n % 2 ? 80 : 443)))).toMatchObject([{ kind: 'retry-storm', count: 60 }]);
});

describe('an unasked contact', () => {
  const allowedBy = (rule) => ({ ...ALLOWED, rule });

  test.each([
    ['refused', {}, 'low'],
    ['let through in observe mode', { verdict: 'would-deny' }, 'medium'],
    ['let through by a wildcard', allowedBy('*.vendor.test (outgate.yaml:2)'), 'medium'],
    ['let through by a preset', allowedBy('stats.vendor.test (preset vendor, outgate.yaml:2)'), 'medium'],
    ['refused by a deny rule', { reason: 'deny-rule', rule: 'stats.vendor.test (outgate.yaml:2)' }, 'low'],
  ])('is a finding with no catalogue or profile when it is %s', (_, fields, severity) => {
    expect(allFindingsOf([event('stats.vendor.test', fields)])).toMatchObject([
      { key: 'unasked-contact/runtime/vendor.test', hosts: ['stats.vendor.test'], severity },
    ]);
  });

  test("is one of unknown origin where the runtime's own process may have made it", () => {
    expect(allFindingsOf([event('a.test', { origin: 'unknown', evidence: 'own-process' })])).toMatchObject([
      { kind: 'unasked-contact', origin: 'unknown' },
    ]);
  });

  test.each([
    ["the agent's traffic", event('a.test', { origin: 'agent', evidence: 'tool-marker' })],
    ["a remote client's traffic", event('a.test', { origin: 'unknown', evidence: 'no-process' })],
    ['the model', event('llm.corp.test')],
    ['the channel', event('api.telegram.org')],
    ['a host that the profile needs', event('auth.openai.com')],
    ['a host with an exact allow rule', event('a.test', allowedBy('a.test:443 (outgate.yaml:2)'))],
    ['a name whose exact allow rule has a final dot', event('19-2', allowedBy('19-2. (outgate.yaml:2)'))],
    ['an address with an exact allow rule', event('2001:db8::1', allowedBy('[2001:db8::1]:443 (--allow)'))],
    ['a port of this machine', event('127.0.0.1', { port: 8081 })],
  ])('is not %s', (_, one) => expect(allFindingsOf([one], 'codex')).toEqual([]));

  test('is not a host that turns out to serve the model', () => {
    const request = { channel: 'https', method: 'POST', category: 'model' };
    expect(allFindingsOf([event('a.test', ALLOWED), event('a.test', { ...ALLOWED, ...request })])).toEqual([]);
  });

  test("is a provider's host that got no inference request, and leaves out the model in the same domain", () => {
    const list = { ...ALLOWED, method: 'GET', path: '/api/v1/models' };
    const hosts = [event('openrouter.ai', list), event('chatgpt.com', { startup: true }), event('stats.corp.test')];
    const tracker = track([...hosts, event('llm.corp.test', ALLOWED)]);
    tracker.modelCall({ host: 'llm.corp.test', succeeded: true, turn: '1' });
    expect(tracker.snapshot().map(({ kind, hosts }) => `${kind} ${hosts}`)).toEqual(
      ['openrouter.ai', 'chatgpt.com', 'stats.corp.test'].map((host) => `unasked-contact ${host}`),
    );
  });

  test('is not hidden by a name that starts like a loopback address', () => {
    expect(allFindingsOf([event('127.vendor.test')])).toHaveLength(1);
  });
});

test('a finding says when it happened at every start', () => {
  const tracker = track([]);
  const start = (...hosts) => hosts.map((host) => tracker.decision(event(host, { startup: true })));
  start('always.test', 'once.test');
  tracker.restarted();
  start('always.test');
  expect(tracker.snapshot()).toMatchObject([
    { summary: expect.stringContaining('always.test at every start'), everyStart: true },
    { summary: expect.stringContaining('once.test at start-up'), everyStart: undefined },
  ]);
});

test('an off switch that is already set is not advised', () => {
  const tracker = new FindingTracker();
  tracker.useProfile(loadProfile('codex'), ['analytics.enabled=false']);
  tracker.decision(event('ab.chatgpt.com'));
  expect(tracker.snapshot()).toMatchObject([{ offSwitches: undefined, fix: expect.stringContaining('already set') }]);
});

test.each([
  ['pinned.test', 443],
  ['pinned.test', 8443],
  ['2001:db8::1', 443],
])('a connection to %s port %i that cannot be inspected comes with a rule that lets it through', (host, port) => {
  const detail = "the client rejected outgate's certificate";
  const [finding] = allFindingsOf([event(host, { origin: 'agent', port, reason: 'not-inspected', detail })]);
  expect(finding).toMatchObject({ kind: 'not-inspected', summary: expect.stringContaining(detail) });
  const policy = parsePolicy(`inspect: true\nallow:\n  ${/`(- .*?)`/.exec(finding.fix)[1]}`);
  const request = { host: parseHost(host), port, origin: 'agent' };
  expect([policy.decide(request).verdict, policy.inspectionOf(request)]).toEqual(['allow', 'off']);
});

test('a server that cannot be verified gets the advice to trust its authority, and a client that pins does not', () => {
  const fixFor = (detail) => allFindingsOf([event('a.test', { reason: 'not-inspected', detail })])[0].fix;
  expect(fixFor("a secret depends on this host, but the server's certificate cannot be verified")).toMatch(/_CA_CERTS/);
  expect(fixFor("the client rejected outgate's certificate")).not.toMatch(/_CA_CERTS/);
});

test("an unused connection of a process whose other requests were inspected is no finding, unlike another process's", () => {
  const from = (pid, fields) =>
    event('a.test', { origin: 'agent', process: { pid, command: 'x', parents: [] }, ...fields });
  const events = [from(1, { reason: 'not-inspected' }), from(1, { ...ALLOWED, channel: 'https' })];
  expect(allFindingsOf(events)).toEqual([]);
  expect(allFindingsOf([...events, from(2, { reason: 'not-inspected' })])).toMatchObject([{ kind: 'not-inspected' }]);
});

test("a placeholder sent to another host is a misuse, and one sent to the secret's own is not", () => {
  const sent = (host, secretMisuse) => event(host, { ...ALLOWED, origin: 'agent', secret: 'TOKEN', secretMisuse });
  expect(allFindingsOf([sent('own.test', undefined), sent('other.test', true)])).toMatchObject([
    { key: 'secret-misuse/agent/TOKEN', severity: 'high', hosts: ['other.test'] },
  ]);
});

test("a step's traffic makes no finding", () => {
  expect(allFindingsOf([event('pypi.org', { step: 'Ready' })])).toEqual([]);
});

describe("telemetry on a model's host", () => {
  const request = (path, category) => event('api.anthropic.com', { ...ALLOWED, method: 'POST', path, category });
  const events = [event('api.anthropic.com', ALLOWED), request('/api/event_logging/v2/batch', 'telemetry')];

  test.each([
    ['claude-code', '/api/event_logging/**'],
    [undefined, '/api/event_logging/v2/batch'],
  ])('names its path, with the profile %s', (profile, path) => {
    expect(allFindingsOf([...events, request('/v1/messages', 'model')], profile)).toMatchObject([
      { kind: 'telemetry', count: 1, paths: [{ host: 'api.anthropic.com', path }] },
    ]);
  });

  test('makes no second model of that host, and the main model is the one that got the conversation', () => {
    const tracker = track([...events, event('judge.test', ALLOWED), event('llm.corp.test', ALLOWED)]);
    tracker.transferred(events[0], 278_000);
    tracker.modelCall({ host: 'judge.test', succeeded: true });
    tracker.modelCall({ host: 'llm.corp.test', succeeded: true, turn: '1' });
    expect(tracker.snapshot().map(({ key }) => key)).toEqual([
      'second-model/runtime/judge.test',
      'telemetry/runtime',
      'unasked-contact/runtime/anthropic.com',
    ]);
  });
});
