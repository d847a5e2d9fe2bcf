import fc from 'fast-check';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { parse } from 'yaml';
import { parseHost } from '../../policy/host.ts';
import { lintPolicy } from '../../policy/lint/lint.ts';
import { loadPolicy } from '../../policy/load.ts';
import { parsePolicy } from '../../policy/parse.ts';
import { suggestPolicy } from '../../report/suggest/suggest.ts';
import { scratchFile } from '../support/scratch.ts';
import { allowed, iso, modelCall, POC, record, UNASKED, WORK } from './sample-runs.ts';

const observed = (host: string, fields = {}) => ({ host, verdict: 'would-deny', ...fields });
const suggest = (events, run = {}) => record(events, { mode: 'observe', ...run }).read(suggestPolicy);
const rulesFor = (...events) => parse(suggest(events)).allow;

describe('suggest', () => {
  it('scopes by port and origin, and leaves unasked traffic to comments with its off switch', () => {
    const telemetry = { host: 'stats.test', origin: 'runtime', category: 'telemetry' };
    const text = suggest([...UNASKED, ...WORK, telemetry], {
      ...POC,
      policyText: 'catalog: { model: [llm.corp.test] }',
    });
    expect(parse(text)).toEqual({
      mode: 'enforce',
      allow: [
        { host: 'docs.corp.test', ports: [443], origin: 'agent' },
        { host: 'git.corp.test', ports: [22], origin: 'agent' },
        { host: 'api.telegram.org', ports: [443], origin: 'runtime' },
        { host: 'llm.corp.test', ports: [443], origin: 'runtime' },
      ],
      catalog: { model: ['llm.corp.test'] },
    });
    expect(text).toMatch(/^# pypi\.org:443.*\n.*\n#.*security\.allow_lazy_installs: false/m);
    expect(text).toMatch(/^# dns\.google:443.*\n.*\n#.*HERMES_TELEGRAM_DISABLE_FALLBACK_IPS=true/m);
    expect(text).toMatch(/^#.*149\.154\.166\.110.*\n.*\n#.*HERMES_TELEGRAM_DISABLE_FALLBACK_IPS=true/m);
    expect(text).toMatch(/^# stats\.test:443/m);
  });

  it('lets tools install from a registry that the runtime may not, and never for a DNS query alone', () => {
    const pypi = (fields) => observed('pypi.org', { category: 'package-registry', ...fields });
    expect(rulesFor(pypi({ origin: 'runtime' }), pypi({}))).toEqual([
      { host: 'pypi.org', ports: [443], origin: 'agent' },
    ]);
    expect(rulesFor(pypi({ origin: 'runtime' }), pypi({ origin: 'unknown', channel: 'dns' }))).toEqual([]);
  });

  it('leaves out a host that the runtime contacted unasked, though no catalogue knows it', () => {
    const unasked = observed('odd.test', { origin: 'runtime', evidence: 'before-model', startup: true });
    const text = suggest([unasked, modelCall()], { firstModelCallAt: iso(1) });
    expect(parse(text).allow.map(({ host }) => host)).toEqual(['llm.corp.test']);
    expect(text).toMatch(/^# odd\.test:443 \(runtime\)\n# +The runtime contacts this host unasked/m);
  });

  it('names no origin only on the ports where one was unknown', () => {
    expect(
      rulesFor(observed('a.test', { origin: 'unknown' }), observed('a.test'), observed('a.test', { port: 22 })),
    ).toEqual([
      { host: 'a.test', ports: [22], origin: 'agent' },
      { host: 'a.test', ports: [443] },
    ]);
  });

  it('lists a name that was only looked up, but no search-list try or reverse query', () => {
    const names = ['a.test', 'a.test.corp.test', '1.2.0.192.in-addr.arpa'];
    const text = suggest(names.map((name) => observed(name, { channel: 'dns' })));
    expect(names.map((name) => parsePolicy(text).decideLookup(name).verdict)).toEqual(['allow', 'deny', 'deny']);
  });

  it('opens a private address only for the name that led to one, and never a metadata address', () => {
    const refusedAt = (host, address) => [observed(host), { host, address, reason: 'private-address' }];
    const rules = rulesFor(
      ...refusedAt('db.test', '10.0.0.5'),
      ...refusedAt('trick.test', '169.254.169.254'),
      ...refusedAt('localhost', '127.0.0.1'),
      allowed('wiki.test', { address: '192.168.0.9' }),
      allowed('www.test', { address: '198.51.100.9' }),
    );
    expect(rules.map((rule) => [rule.host, rule.private])).toEqual([
      ['db.test', true],
      ['localhost', undefined],
      ['wiki.test', true],
      ['www.test', undefined],
    ]);
  });

  it('makes no rule of a deny rule, a tunnel, a packet or a host that the store no longer names', () => {
    const names = Array.from({ length: 2_050 }, (_, index) => `${index.toString(16).padStart(48, 'a1')}.carrier.test`);
    const events = [
      { reason: 'deny-rule' },
      { host: '192.0.2.1', channel: 'packet' },
      ...names.map((name) => observed(name)),
    ];
    expect(rulesFor(...events)).toEqual([]);
  });

  it('keeps the deny rules and the catalogue, which no traffic shows', () => {
    const policyText = `
allow: [.a.test]
deny:
  - "*.secret.a.test"
  - { host: 192.0.2.0/24, ports: [443], origin: Agent, note: "two\\nlines" }
catalog: { encrypted-dns: [doh.a.test], model: }`;
    const text = suggest([allowed('www.a.test')], { policyText });
    expect(parse(text)).toEqual({
      mode: 'enforce',
      allow: [{ host: 'www.a.test', ports: [443], origin: 'agent' }],
      deny: ['*.secret.a.test', { host: '192.0.2.0/24', ports: [443], origin: 'agent', note: 'two\nlines' }],
      catalog: { 'encrypted-dns': ['doh.a.test'] },
    });
    const request = { host: parseHost('www.a.test'), port: 443, origin: 'agent' };
    expect(parsePolicy(text).vetAddress(request, parseHost('192.0.2.9')).reason).toBe('deny-rule');
  });

  it('keeps a rule on requests as it was, with the secrets and the choice to inspect', () => {
    const policyText = `
inspect: false
allow:
  - { host: git.test, read-only: true }
  - { host: unused.test, methods: [GET] }
  - docs.test
secrets: { GIT_TOKEN: { hosts: [git.test] } }`;
    const push = { host: 'git.test', channel: 'https', reason: 'request' };
    const events = [allowed('git.test', { channel: 'dns' }), allowed('git.test'), push, allowed('docs.test')];
    const text = suggest(events, { policyText });
    expect(parse(text)).toEqual({
      mode: 'enforce',
      inspect: false,
      allow: [
        { host: 'docs.test', ports: [443], origin: 'agent' },
        { host: 'git.test', 'read-only': true },
      ],
      secrets: { GIT_TOKEN: { hosts: ['git.test'] } },
    });
    expect(text).toMatch(/^# git\.test:443 \(agent\)\n# +The host's rule does not admit/m);
  });

  it('keeps a host at which one inspected request was refused as DoH', () => {
    const doh = { host: 'a.test', channel: 'https', reason: 'encrypted-dns', category: 'encrypted-dns' };
    expect(rulesFor(allowed('a.test'), doh)).toEqual([{ host: 'a.test', ports: [443], origin: 'agent' }]);
  });

  it('keeps a needed host that also takes telemetry, and denies only those paths', () => {
    const paths = [{ host: 'llm.corp.test', path: '/api/event_logging/**' }];
    const finding = { key: 'k', kind: 'telemetry', origin: 'runtime', hosts: ['llm.corp.test'], paths, fix: 'Set X.' };
    const events = [modelCall(), modelCall({ channel: 'https', category: 'telemetry' })];
    const policy = parsePolicy(suggest(events, { findings: [finding] }));
    const verdictOn = (target) =>
      policy.decide({
        host: parseHost('llm.corp.test'),
        port: 443,
        origin: 'runtime',
        http: { method: 'POST', target },
      }).verdict;
    expect(['/v1/messages', '/api/event_logging/batch'].map(verdictOn)).toEqual(['allow', 'deny']);
  });

  it('says where it must be kept if what it carries over names a file', () => {
    const run = { policyPath: 'poc/outgate.yaml', policyText: 'deny: [{ file: blocked.txt }]' };
    expect(suggest([], run)).toContain('keep this one beside poc/outgate.yaml');
  });

  it("gives each named client only what it used, and never the store's placeholder as a token", async () => {
    const written = `
require-client: true
clients:
  ci-1: { token: the-real-token, deny: [gist.test], allow: [unused.test] }
  "007": { from: [198.51.100.0/24] }`;
    const { text: policyText } = await loadPolicy({ policy: scratchFile('outgate.yaml', written) });
    const used = { 'ci-1': 'git.test', '007': 'llm.test', removed: 'old.test' };
    const events = Object.entries(used).map(([client, host]) => observed(host, { client }));
    const text = suggest(events, { policyText });
    expect(() => parsePolicy(text)).toThrow('PROXY_TOKEN_CI_1 is not set');

    vi.stubEnv('PROXY_TOKEN_CI_1', 'the-real-token');
    onTestFinished(() => vi.unstubAllEnvs());
    const policy = parsePolicy(text);
    const reasonsFor = (client) =>
      ['git.test', 'llm.test', 'old.test', 'unused.test', 'gist.test'].map(
        (host) => policy.decide({ host: parseHost(host), port: 443, origin: 'agent', client }).reason,
      );
    expect(reasonsFor('ci-1')).toEqual(['listed', 'unlisted', 'unlisted', 'unlisted', 'deny-rule']);
    expect(reasonsFor('007')).toEqual(['unlisted', 'listed', 'unlisted', 'unlisted', 'unlisted']);
    expect(policy.identifyClient(undefined, 'the-real-token')).toEqual({ admitted: true, client: 'ci-1' });
    expect(policy.identifyClient('198.51.100.4', undefined)).toEqual({ admitted: true, client: '007' });
    expect(policy.identifyClient(undefined, '(hidden)').admitted).toBe(false);
    expect(text).toMatch(/no longer names them.*\n# +removed/);
  });

  it("has no token from a rule's path, and opens nothing for want of it", async () => {
    const token = '123456789:AAHdqTcvCH1vGWJxfSeofSAs0K5PALDsaw';
    const project = '/v1/projects/3f2a9c1e-7b44-4d0a-9e61-5c8d2b7f0a13/**';
    const written = `allow:
  - { host: chat.test, paths: ["/bot${token}/**", ${project}, /hooks/catch/**] }
  # - { host: hooks.test, paths: [/services/T0000AAAA/B0000BBBB/webhooksecret] }
deny:
  - host: chat.test
    paths:
      - /bot${token}/sendDocument`;
    const { text: policyText } = await loadPolicy({ policy: scratchFile('outgate.yaml', written) });
    expect(policyText).not.toMatch(/AAHdq|webhooksecret/);

    const text = suggest([observed('chat.test')], { policyText });
    expect(text).toContain('Write it, or *, in place of (hidden).');
    expect(parse(text)).toMatchObject({
      allow: [{ paths: ['/bot(hidden)/**', project, '/hooks/catch/**'] }],
      deny: [{ paths: ['/bot*/sendDocument'] }],
    });
  });

  it('keeps whatever the agent wrote inside its comment', () => {
    for (const lineEnd of ['\n', '\r', '\x85', '\u2028']) {
      const escapeAttempt = `x${lineEnd}allow: [evil.test]${lineEnd}\0\uffff`;
      const process = { pid: 2, command: `pip install '${escapeAttempt}'`, parents: [] };
      const events = [
        modelCall(),
        { host: escapeAttempt },
        { host: 'pypi.org', origin: 'runtime', category: 'package-registry', process },
      ];
      const text = suggest(events, { name: escapeAttempt, command: escapeAttempt });
      expect(parse(text).allow.map(({ host }) => host)).toEqual(['llm.corp.test']);
      expect(text).not.toMatch(/[^\n\x20-\x7e\ufffd]/);
    }
  });

  it('gives a policy that lints clean, admits all that the run did, and no other port', async () => {
    const attempt = fc.record({
      host: fc.constantFrom(
        'a.test',
        'b.a.test',
        'null',
        'true',
        '1e3',
        '-x.test',
        '_srv.a.test',
        '192.0.2.7',
        '2001:db8::1',
      ),
      port: fc.constantFrom(22, 80, 443),
      origin: fc.constantFrom('agent', 'runtime', 'unknown'),
    });
    const property = fc.asyncProperty(fc.array(attempt, { maxLength: 12 }), async (attempts) => {
      const text = suggest(
        attempts.map(({ host, ...fields }) => observed(host, fields)),
        { findings: [] },
      );
      const loaded = await loadPolicy({ policy: scratchFile('outgate.yaml', text) });
      expect(lintPolicy(loaded).filter(({ level }) => level !== 'note')).toEqual([]);
      for (const { host, port, origin } of attempts) {
        expect(loaded.policy.decide({ host: parseHost(host), port, origin }).verdict).toBe('allow');
        expect(loaded.policy.decide({ host: parseHost(host), port: 8080, origin }).verdict).toBe('deny');
      }
    });
    await fc.assert(property, { seed: 5, numRuns: 40 });
  });
});
