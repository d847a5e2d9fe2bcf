import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { importPolicy } from '../../../policy/import/import.ts';
import { loadPolicy } from '../../../policy/load.ts';
import { scratch, scratchFile } from '../../support/scratch.ts';
import { errorOf, request, runCommand } from '../asking.ts';

/** `allowed` tries each destination on the policy that was printed. `notes` are `LINE change`. */
async function imported(text, { from, files } = {}) {
  const result = importPolicy(join(scratch({ source: text, ...files }), 'source'), from);
  const { policy } = await loadPolicy({ policy: scratchFile('outgate.yaml', result.text), withoutSecrets: true });
  return {
    text: result.text,
    policy,
    allowed: (destinations, client) =>
      destinations
        .split(' ')
        .filter((to) => policy.decide(request(to, { client })).verdict === 'allow')
        .join(' '),
    notes: result.notes.map(({ change, place }) => `${place.line ?? '-'} ${change}`),
  };
}

const SETTINGS = `{
\t"network": {
\t\t// ours
\t\t"allowedDomains": ["a.test", "*.b.test", "c.test:8443", "git.test:22",
\t\t\t"*.com"],
\t\t"deniedDomains": ["bad.b.test", "*:22", "*:80"],
\t\t"allowLocalBinding": true
\t},
\t"filesystem": { "denyRead": ["~/.ssh"] }
}`;

const SMOKESCREEN = `---
version: v1
services:
  - name: billing
    action: enforce
    allowed_domains: [pay.test, "*.bank.test", tracker.test]
  - name: crawler/v2
    action: open
default:
  action: enforce
  allowed_domains: [status.test]
global_allow_list: ["*.cdn.test"]
global_deny_list: [bad.cdn.test, tracker.test]
`;

const SQUID = `acl SSL_ports port 443
acl Safe_ports port 80 443
acl CONNECT method CONNECT
acl sites dstdomain .a.test b.test \\
    c.test
acl sites dstdomain "/etc/squid/outgate-test-sites.txt"
acl blocked dstdomain bad.a.test
http_access deny !Safe_ports
http_access deny CONNECT !SSL_ports
http_access allow localhost manager
http_access deny manager
http_access deny blocked
http_access allow sites # ours
http_access deny all
`;

describe('sandbox-runtime and Claude Code', () => {
  test('keep exact names, wildcards, ports and denials', async () => {
    const { allowed, notes, text } = await imported(SETTINGS);
    expect(allowed('a.test x.a.test b.test x.b.test bad.b.test c.test c.test:8443 git.test:22 a.test:80 x.com')).toBe(
      'a.test x.b.test c.test:8443',
    );
    expect(notes).toEqual(['4 note', '5 left out', '7 left out']);
    expect(text).toMatch(/# Left out, line 5: \*\.com: .*public suffix/);
  });

  test("take in Claude Code's WebFetch rules", async () => {
    const permissions = {
      allow: ['Bash(ls)', 'WebFetch(domain:*.docs.test)', 'WebFetch(domain:*)', 'WebFetch'],
      ask: ['WebFetch(domain:new.docs.test)'],
      deny: ['WebFetch(domain:old.docs.test)'],
    };
    const { allowed, text } = await imported(
      JSON.stringify({ permissions, sandbox: { network: { allowedDomains: ['a.test'] } } }),
    );
    expect(allowed('a.test x.docs.test new.docs.test old.docs.test other.test')).toBe('a.test x.docs.test');
    expect(text.match(/^# Left out/gm)).toHaveLength(2);
    expect(text).toContain('preset: anthropic');
  });

  test.each(['.b.test', 'https://b.test', '||b.test^', '*b.test', '198.51.100.0/24'])(
    'open nothing with %s, which matches no host there',
    async (entry) => {
      const { allowed, notes } = await imported(JSON.stringify({ allowedDomains: ['a.test:443', entry] }));
      expect([allowed('a.test b.test x.b.test 198.51.100.1'), notes]).toEqual(['a.test', ['1 left out']]);
    },
  );

  test.each([{ deny: ['WebFetch'] }, { ask: ['WebFetch'] }, { ask: ['WebFetch(domain:*)'] }])(
    'say that the policy is wider without the permission %j',
    async (limit) => {
      const permissions = { allow: ['WebFetch(domain:a.test)'], ...limit };
      const { allowed, notes } = await imported(JSON.stringify({ permissions }));
      expect([allowed('a.test'), notes[0]]).toEqual(['a.test', '1 wider']);
    },
  );

  test('allow nothing beside a denial of every host', async () => {
    expect((await imported('{ "allowedDomains": ["a.test"], "deniedDomains": ["*"] }')).allowed('a.test')).toBe('');
  });

  test.each(['"deniedDomains": ["a.*.test"]', '"DeniedDomains": ["x.a.test"]', '"blockedDomains": []'])(
    'say that the policy is wider without %s',
    async (denial) => {
      const { notes, text } = await imported(`{ "network": { "allowedDomains": ["*.a.test"],\n${denial} } }`);
      expect([notes[0], text]).toEqual(['2 wider', expect.stringContaining('# WIDER, line 2')]);
    },
  );
});

describe('Smokescreen', () => {
  test('gives each service its own hosts, and the default rule to no service', async () => {
    const { allowed, notes, policy } = await imported(SMOKESCREEN);
    const all = 'pay.test x.bank.test bank.test tracker.test status.test x.cdn.test bad.cdn.test other.test';
    expect(allowed(all, 'billing')).toBe('pay.test x.bank.test tracker.test x.cdn.test');
    expect(allowed(all, 'crawler-v2')).toBe('x.cdn.test');
    expect(allowed(all, policy.identifyClient(undefined, undefined).client)).toBe('status.test x.cdn.test');
    expect(notes).toContain('8 narrower');
  });

  test('opens nothing with a leading dot or a port, which match no host there', async () => {
    const { allowed, notes } = await imported(
      'default: { allowed_domains: [a.test, .b.test] }\nglobal_allow_list: [c.test:22]',
    );
    expect(allowed('a.test b.test x.b.test c.test:22')).toBe('a.test');
    expect(notes).toEqual(['- narrower', '1 left out', '2 left out']);
  });

  test('with no default rule turns strangers away, and says where a denial now wins', async () => {
    const { policy, notes } = await imported(
      'services:\n- { name: a, allowed_domains: [x.a.test] }\nglobal_allow_list: ["*.a.test"]\nglobal_deny_list: [x.a.test]',
    );
    expect(policy.identifyClient(undefined, undefined).admitted).toBe(false);
    expect(notes).toContain('2 narrower');
  });
});

describe('gh-aw-firewall', () => {
  test.each([
    ['a list', '# ours\r\na.test, https://b.test\r\n*.c.test # theirs\r\napi-*.d.test\r\n'],
    ['its settings', '{ "network": { "allowDomains": ["a.test", "https://b.test", "*.c.test", "api-*.d.test"] } }'],
    [
      'a workflow',
      '---\non: push\nnetwork:\n  allowed: [a.test, https://b.test, "*.c.test", api-*.d.test]\n---\n# Do: this\n',
    ],
  ])('includes the subdomains of a bare domain in %s', async (_, text) => {
    const { allowed, notes } = await imported(text);
    expect(allowed('a.test x.a.test x.b.test b.test:80 c.test x.c.test api-1.d.test d.test')).toBe(
      'a.test x.a.test x.b.test x.c.test api-1.d.test',
    );
    expect(notes).toContainEqual(expect.stringMatching(/^\d narrower/));
  });

  test('keeps blocked domains, and names the preset nearest to an ecosystem', async () => {
    const { allowed, text } = await imported(
      'network:\n  allowed: [python, a.test]\n  blocked: [bad.a.test, http://x.a.test]',
    );
    expect(allowed('x.a.test x.a.test:80 y.bad.a.test pypi.org')).toBe('x.a.test');
    expect(text).toContain('"preset: pypi"');
  });

  test.each([
    'network: { allowed: [a.test] }\n---\n',
    'network:\n  firewall: true\n\n  allowed: [a.test]\n---\n',
    'network:\n  allowed: [a.test]\n---\nReview this:\nacl b dstdomain b.test\n',
  ])('is told by the front matter of the workflow %j', async (workflow) => {
    expect((await imported(`---\non: push\n${workflow}`)).allowed('x.a.test b.test')).toBe('x.a.test');
  });

  test('says that the policy is wider without a list of URLs', async () => {
    const { notes } = await imported('network:\n  allowed: [a.test]\n  firewall:\n    allow-urls: [https://a.test/x]');
    expect(notes).toEqual(['3 wider']);
  });

  test('is not assumed of bare names, which Squid reads as exact', async () => {
    const unsaid = await imported('a.test\nb.test\n');
    expect([unsaid.allowed('a.test x.a.test'), unsaid.text]).toEqual([
      'a.test',
      expect.stringContaining('--from gh-aw-firewall'),
    ]);
    expect((await imported('a.test\nb.test\n', { from: 'gh-aw-firewall' })).allowed('x.a.test')).toBe('x.a.test');
  });
});

describe('Squid', () => {
  const ACLS =
    'acl a dstdomain .a.test\nacl x dstdomain x.a.test\nacl b dstdomain b.test\nacl ssh port 22\nacl re url_regex ads\n';

  test('reads a configuration with its list, and has nothing to add', async () => {
    const { allowed, notes, text } = await imported(SQUID, {
      files: { 'outgate-test-sites.txt': '# more\n.d.test\n' },
    });
    expect(allowed('a.test x.a.test:80 bad.a.test b.test x.b.test c.test x.d.test a.test:22')).toBe(
      'a.test x.a.test:80 b.test c.test x.d.test',
    );
    expect(notes).toEqual([]);
    expect(text).toContain('- .d.test # outgate-test-sites.txt line 2');
  });

  test('stops at a list that it cannot read', async () => {
    await expect(imported(SQUID)).rejects.toThrow(':6: Cannot read the list');
  });

  test('reads a bare dstdomain list', async () => {
    expect((await imported('.a.test\nb.test\n')).allowed('a.test x.a.test b.test x.b.test')).toBe(
      'a.test x.a.test b.test',
    );
  });

  test.each([
    ['allow a; deny x; deny all', 'a.test a.test:80 x.a.test', []],
    ['deny x; allow a', 'a.test a.test:80', []],
    ['allow a !x', 'a.test a.test:80', []],
    ['allow a ssh', 'a.test:22', []],
    ['allow CONNECT a', 'a.test x.a.test', []],
    ['deny !a; allow all', 'a.test a.test:80 x.a.test', []],
    ['deny all; allow a', '', ['7 note']],
    ['deny !a; allow b', '', ['7 left out']],
    ['allow a re; allow b', 'b.test', ['6 left out']],
    ['allow localhost b', 'b.test', []],
    ['allow all', '', ['6 left out']],
    ['deny re; allow b', 'b.test', ['6 wider']],
    ['allow x; deny a; allow b', 'b.test', ['2 narrower']],
    ['allow a to_localhost; allow b; deny ALL', 'b.test', ['6 left out']],
    ['deny x re; allow a', 'a.test a.test:80', ['6 narrower']],
  ])('http_access %s allows "%s"', async (lines, expected, expectedNotes) => {
    const { allowed, notes } = await imported(ACLS + lines.replace(/^|; /g, '\nhttp_access ').trim());
    expect(allowed('a.test a.test:80 a.test:22 x.a.test b.test')).toBe(expected);
    expect(notes.filter((note) => note !== '- narrower')).toEqual(expectedNotes);
  });

  test('keeps the hosts of different networks apart', async () => {
    const sources = 'acl dev src 198.51.100.0/24\nacl ops src 203.0.113.0/24\n';
    const { allowed, policy } = await imported(
      `${ACLS}${sources}http_access allow dev a\nhttp_access allow ops b\nhttp_access allow localhost x`,
    );
    const from = (source) => allowed('a.test b.test x.a.test', policy.identifyClient(source, undefined).client);
    expect(['198.51.100.1', '203.0.113.1', undefined].map(from)).toEqual(['a.test x.a.test', 'b.test', 'x.a.test']);
  });

  test('says that a network inside another loses the hosts of the outer one', async () => {
    const sources = 'acl lan src 198.51.100.0/24\nacl ci src 198.51.100.7\n';
    const { text } = await imported(`${ACLS}${sources}http_access allow lan a\nhttp_access allow ci b`);
    expect(text.match(/^# Narrower, .*/gm)).toEqual([
      '# Narrower, line 7: 198.51.100.7: It is the client ci alone, and loses the hosts of lan.',
    ]);
  });

  test.each([
    ['ssl_bump terminate x', true],
    ['ssl_bump splice x', false],
    ['http_reply_access deny x', true],
    ['http_reply_access allow all', false],
    ['url_rewrite_program /usr/bin/squidGuard', true],
    ['cache_peer up.test parent 3128 0 login=me:hunter2', true],
    ['include /etc/squid/conf.d/*.conf', true],
    ['cache_mem 64 MB', false],
  ])('beside %s, says that the policy may be wider: %s', async (line, isWider) => {
    const { notes, text } = await imported(`${ACLS}${line}\nhttp_access allow a`);
    expect(notes.includes('6 wider')).toBe(isWider);
    expect(text).not.toContain('hunter2');
  });

  test('says when a rule opens a local address that Squid denied first', async () => {
    const { notes } = await imported(
      'acl a dstdomain a.test\nacl a dstdomain localhost\nhttp_access deny to_localhost\nhttp_access allow a',
    );
    expect(notes).toEqual(['2 wider', '- narrower']);
  });

  test('says that plain HTTP loses the high ports of the stock configuration', async () => {
    const stock = SQUID.replace('port 80 443', 'port 80 443 1025-65535');
    const { allowed, notes } = await imported(stock, { files: { 'outgate-test-sites.txt': '' } });
    expect([allowed('a.test a.test:80 a.test:8080'), notes]).toEqual(['a.test a.test:80', ['13 narrower']]);
  });

  test('says when the hosts of one network are opened to this machine too', async () => {
    const { allowed, notes } = await imported(`${ACLS}acl dev src 198.51.100.0/24\nhttp_access allow dev a`);
    expect([allowed('a.test'), notes[0]]).toEqual(['a.test', '7 wider']);
  });

  test('never takes a block list for an allowlist', async () => {
    const { allowed } = await imported('acl sites dstdomain .a.test\nacl blocked_sites dstdomain x.a.test b.test');
    expect(allowed('a.test x.a.test b.test')).toBe('a.test');
  });
});

test('what a file holds stays a comment, and its credentials are not repeated', async () => {
  const allowedDomains = [
    'a.test',
    'x\nallow: [evil.test]\n#',
    'https://me:hunter2@b.test/x?key=hunter3',
    'preset:pypi',
    'gitlab',
  ];
  const { allowed, text } = await imported(JSON.stringify({ allowedDomains }));
  expect(allowed('a.test evil.test b.test pypi.org gitlab gitlab.com')).toBe('a.test gitlab');
  expect(text).not.toContain('hunter');
});

test.each([
  SETTINGS,
  SMOKESCREEN,
  SQUID,
  '# ours\na.test, b.test\n',
  '*.a.test\nb.test',
  '{"network":{"allowDomains":[]}}',
])('given as a policy, file %# gets one error, which points to import', (text) =>
  expect(errorOf(text)).toMatch(/^outgate\.yaml: This is .* outgate import outgate\.yaml > imported\.yaml$/),
);

test('given as a list, settings get that error too', async () => {
  await expect(loadPolicy({ allow: [`file:${scratchFile('squid.conf', SQUID)}`] })).rejects.toThrow(
    /^--allow: .* outgate import /,
  );
});

test('outgate import prints the policy, says its notes on standard error, and exits 2 on other files', async () => {
  const cwd = scratch({ 'settings.json': SETTINGS, 'notes.md': 'Ask about the firewall.' });
  const good = await runCommand(['import', 'settings.json'], { cwd });
  const bad = await runCommand(['import', 'notes.md'], { cwd });
  expect(good).toMatchObject({ code: 0, stdout: expect.stringContaining('  - a.test:443 # line 4') });
  expect(good.stderr).toContain('settings.json:7: left out: allowLocalBinding');
  expect(bad).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining('no allowlist') });
});

describe("a value in one of Squid's lists", () => {
  test('opens nothing where Squid matches nothing with it', async () => {
    const { allowed, notes } = await imported(
      'acl a dstdomain .dot.test exact.test final.test. 198.51.100.7 203.0.113.0/24\nhttp_access allow a\n',
    );
    expect(allowed('dot.test a.b.dot.test exact.test a.exact.test final.test 198.51.100.7 203.0.113.5')).toBe(
      'dot.test a.b.dot.test exact.test 198.51.100.7',
    );
    expect(notes.filter((note) => note === '1 left out')).toHaveLength(2);
  });

  test('is not taken for a host name where it stands for all addresses', async () => {
    const { text, notes } = await imported(
      'acl v6 dst ipv6\nacl a dst 203.0.113.0/24\nhttp_access deny v6\nhttp_access allow a\n',
    );
    expect(notes).toContain('1 wider');
    expect(text).toContain('- 203.0.113.0/24');
  });
});

test("a list in Adblock's form is named as a likely block list", async () => {
  expect((await imported('||ads.test^\n')).notes[0]).toBe('1 wider');
});
