import { truncateSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { MAX_FILE_BYTES } from '../../../policy/files/text-file.ts';
import { loadPolicy } from '../../../policy/load.ts';
import { parsePolicy } from '../../../policy/parse.ts';
import { scratch, scratchFile } from '../../support/scratch.ts';
import { brief, errorOf, request } from '../asking.ts';

describe('a policy as people save it', () => {
  const TEXT = '# Bücher\nallow:\n  - .bücher.test # all of it\ndeny:\n  - bad.bücher.test\n';
  const utf16be = (text) => Buffer.from(text, 'utf16le').swap16();

  test.each([
    ['a byte order mark', `\ufeff${TEXT}`],
    ['CRLF', TEXT.replaceAll('\n', '\r\n')],
    ['CR', TEXT.replaceAll('\n', '\r')],
    ['UTF-16', Buffer.from(`\ufeff${TEXT}`, 'utf16le')],
    ['big-endian UTF-16', utf16be(`\ufeff${TEXT}`)],
    ['decomposed accents', TEXT.normalize('NFD')],
    ['capitals throughout', TEXT.toUpperCase()],
    ['no-break spaces', TEXT.replace(/^ {2}- /gm, '\u00a0\u00a0-\u00a0')],
    ['no final newline', TEXT.trimEnd()],
  ])('with %s means the same', async (_, content) => {
    const path = scratchFile('outgate.yaml', content);
    const { policy } = await loadPolicy({ policy: path });
    expect(policy.decide(request('xn--bcher-kva.test')).rule).toBe(`.xn--bcher-kva.test (${path}:3)`);
    expect(brief(policy.decide(request('bad.xn--bcher-kva.test')))).toBe('deny deny-rule');
  });
});

test.each([
  ['API.Example.TEST.', 'api.example.test:80', 'api.example.test'],
  ['https://api.example.test/', 'api.example.test:443', 'api.example.test:443'],
  ['HTTP://api.example.test:8080', 'api.example.test:8080', 'api.example.test:8080'],
  ['wss://*.example.test/', 'a.example.test', '*.example.test:443'],
  ['Results*.example.test:443', 'results-7.example.test', 'results*.example.test:443'],
  ['"||example.test^"', 'a.example.test', '.example.test'],
  ['a.test, b.test', 'b.test', 'b.test'],
  ['a.test;b.test:22 ;', 'b.test:22', 'b.test:22'],
  ['" a.test\u00a0"', 'a.test', 'a.test'],
  ['"[2001:DB8::1]:22"', '[2001:db8::1]:22', '[2001:db8::1]:22'],
  ['"[2001:db8::/32]:22"', '[2001:db8::1]:22', '[2001:db8::/32]:22'],
  ['"[2001:db8::]/32:22"', '[2001:db8::1]:22', '[2001:db8::/32]:22'],
  ['192.0.2.0/24:5432', '192.0.2.1:5432', '192.0.2.0/24:5432'],
  ['"::ffff:192.0.2.0/120"', '192.0.2.1', '192.0.2.0/24'],
  ['8.8.8.8/32', '8.8.8.8', '8.8.8.8'],
  ['{ Host: a.test, Ports: ["22"] }', 'a.test:22', 'a.test:22'],
  ['{ preset: PyPI }', 'pypi.org', 'pypi.org'],
  ['preset:pypi', 'pypi.org', 'pypi.org'],
  ['gitlab.', 'gitlab', 'gitlab'],
  ['gitlab:22', 'gitlab:22', 'gitlab:22'],
  ['{ host: gitlab }', 'gitlab', 'gitlab'],
])('the rule %s allows %s', (written, authority, text) => {
  const { verdict, rule } = parsePolicy(`allow:\n  - ${written}`).decide(request(authority));
  expect([verdict, rule.split(' ')[0]]).toEqual(['allow', text]);
});

test.each([
  ['https://a.test/v1/chat?key=secret', 'Drop the path: write a.test.'],
  ['a.test/v1', 'Drop the path: write a.test.'],
  ['https://user:secret@a.test/', 'a password or a path. Write a.test.'],
  ['https://user:secret,x.y@a.test/', 'a password or a path. Write a.test.'],
  ['git@a.test:team/repo.git', 'Write a.test.'],
  ['ssh://a.test', 'Write a.test:22.'],
  ['*.a.test', 'Write "*.a.test".'],
  ['*.a.test:22 # note', 'Write "*.a.test:22".'],
  ['host: *.a.test', 'Write "*.a.test".'],
  ['[::1]:8080', 'Write "[::1]:8080".'],
  ['*', 'without quotes'],
  ['"*"', 'would cover every host'],
  ['"*.com"', 'Name the domain: "*.example.com".'],
  ['.co.uk', 'Name the domain: ".example.co.uk".'],
  ['"*.рф"', 'public suffix'],
  ['"*a.test"', 'Write "*.a.test"'],
  ['"**.a.test"', 'Write "*.a.test"'],
  ['api.*.a.test', 'Write "*.a.test"'],
  ['api-*.com', 'public suffix'],
  ['"*example.co.uk"', 'public suffix'],
  ['||a.test^', 'Write "||a.test^".'],
  ['"@@||a.test^"', 'none with an exception'],
  ['"||a.test^$third-party"', 'an option'],
  ['{ preset: python }', 'Write "pypi".'],
  ['api.*.com', 'List each host.'],
  ['192.0.2.*', 'Write 192.0.2.0/24.'],
  ['192.0.2.7/24', 'Write 192.0.2.0/24, or 192.0.2.7.'],
  ['192.0.2.0/33', 'prefix length'],
  ['192.0.2.0/', 'Write a prefix length'],
  ['192.0.2.010', 'Write 192.0.2.8, or 192.0.2.10.'],
  ['a..test', 'Write a.test.'],
  ['“a.test”', 'Write "a.test".'],
  ['a.test, ours', 'one host per rule'],
  ['198.51.100.7 a.test', 'one host per rule'],
  ['a.test:80,443', 'each port needs a rule of its own'],
  ['192.0.2.0/255.255.255.0', 'Write a prefix length'],
  ['PyPI', 'Write "preset:pypi", or "pypi." for the host.'],
  ['{ preset: docker }', 'Write "docker-hub".'],
  ['a.test: 443', 'no space: host:443'],
  ['a.test:', 'no space: host:443'],
  ['a.test:70000', '"70000" is not a port'],
  ['a.test:https', '"https" is not a port'],
  ['!a.test', 'cannot start with "!"'],
  ['', 'is empty'],
  ['""', 'is empty'],
  ['{ host: a.test, port: 22 }', 'Unknown key "port". Write "ports".'],
  ['{ host: a.test, orign: agent }', 'Write "origin".'],
  ['{ host: a.test, origin: agnet }', 'Write "agent".'],
  ['{ host: a.test, origin: unknown }', 'Choose from: agent, runtime.'],
  ['{ host: a.test, origin: }', '"origin" is empty'],
  ['{ host: a.test, ports: [] }', '"ports" cannot be empty.'],
  ['{ host: a.test, ports: 22 }', '"ports" must be a list'],
  ['{ host: a.test, ports: [0] }', 'must be at least 1.'],
  ['{ host: a.test, ports: [90-80] }', 'is not a port'],
  ['{ host: "a.test:22", ports: [80] }', 'Keep one of the two.'],
  ['{ host: a.test, private: "no" }', '"private" must be true or false.'],
  ['{ host: a.test, preset: pypi }', 'exactly one of'],
  ['{ origin: agent }', 'exactly one of'],
  ['{ preset: pipy }', 'Write "pypi".'],
  ['{ file: missing.txt }', 'Cannot read missing.txt: there is no such file.'],
])('the rule %s is refused with its line and fix', (written, fix) => {
  const message = errorOf(`allow:\n  - fine.test\n  - ${written}\n`);
  expect(message).toMatch(/^outgate\.yaml:3: [^\n]*$/);
  expect(message).toContain(fix);
  expect(message).not.toContain('secret');
});

test.each([
  ['allow: [a.test]\ndney: [b.test]', 2, 'Unknown key "dney". Write "deny".'],
  ['allowlist: [a.test]', 1, 'Write "allow".'],
  ['catalogue: {}', 1, 'Write "catalog".'],
  ['catalog:\n  models: [a.test]', 2, 'Write "model".'],
  ['mode: observ', 1, 'Write "observe".'],
  ['mode:', 1, '"mode" is empty'],
  ['deny: [a.test]\ndeny: [b.test]', 2, 'appears twice'],
  ['deny: [a.test]\nDeny: [b.test]', 2, 'Unknown key "Deny"'],
  ['allow: [.a.test]\n---\ndeny: [b.a.test]', 2, 'second document'],
  ['allow:\n\t- a.test', 2, 'A tab'],
  ['deny:\n  a.test\n  b.test', 1, '"deny" must be a list'],
  ['deny:\n  - a.test\n    - b.test', 2, 'one host per rule'],
  ['deny:\n  - { host: a.test, private: true }', 2, 'Unknown key "private"'],
  ['mode: observe\ndeny: [telegram]', 2, 'may be a preset or a host'],
  ['allow:\n  - a.test\n    origin: agent', 2, 'Write "- host: a.test".'],
  ['allow:\n  - "*.a.test"\n    origin: agent', 3, '- host: "*.a.test"'],
  ['allow:\n  - a.test\n  -b.test', 3, 'Put a space after the dash.'],
  ['```yaml\nallow: [a.test]\n```', 1, 'Markdown fence'],
  ['- a.test', 1, 'The file must be a set of "key: value" lines.'],
  ['__proto__: { mode: observe }', 1, 'Unknown key "__proto__"'],
])('the policy %j is refused at line %i', (text, line, cause) => {
  expect(errorOf(text)).toContain(`outgate.yaml:${line}: `);
  expect(errorOf(text)).toContain(cause);
});

test('every mistake is reported at once', () => {
  expect(errorOf('allow:\n  - a..test\n  - b.test\n  - c.test/x').match(/:\d+:/g)).toEqual([':2:', ':4:']);
});

test('a mistake in a flag names the flag', () => {
  expect(errorOf('', { allow: ['*.org'] })).toMatch(/^--allow: "\*\.org" would allow a public suffix/);
  expect(errorOf('', { allow: ['a.test:80', '443'] })).toMatch(/^--allow: "443": each port needs a rule/);
  expect(errorOf('', { allow: ['preset:pipy'] })).toBe('--allow: There is no preset "pipy". Write "pypi".');
});

test('a wildcard may cover a public suffix where it only refuses, and a private ending anywhere', () => {
  const policy = parsePolicy('allow: ["*.internal", .home.arpa, "*.github.io"]\ndeny: ["*.zip"]');
  expect(['a.internal', 'a.home.arpa', 'a.github.io', 'a.zip'].map((to) => policy.decide(request(to)).reason)).toEqual([
    ...['listed', 'listed', 'listed', 'deny-rule'],
  ]);
});

test('what a file holds cannot act on a terminal', () => {
  expect(errorOf('allow: ["\\e[2Ja.test"]')).toContain('\\x1b[2J');
});

test('aliases cannot blow a small file up', () => {
  const levels = Array.from({ length: 20 }, (_, n) => `k${n + 1}: &k${n + 1} [*k${n}, *k${n}, *k${n}]`);
  expect(errorOf(['k0: &k0 [a]', ...levels].join('\n'))).toMatch(/alias/);
});

test('nesting without end and a rule without end are mistakes like any other', () => {
  expect(errorOf(`allow: [{ ${'a: '.repeat(5000)}}]`)).toMatch(/^outgate\.yaml:/);
  expect(errorOf(`allow: ["${'*'.repeat(50_000)}"]`)).toContain('far too long');
});

test('a file that is missing, a folder, binary or too large is unusable', async () => {
  const large = scratchFile('large.yaml', '# ');
  truncateSync(large, MAX_FILE_BYTES + 1);
  await expect(loadPolicy({ policy: large })).rejects.toThrow('larger than the limit of 16 MiB');
  await expect(loadPolicy({ policy: `${large}.gone` })).rejects.toThrow('there is no such file');
  await expect(loadPolicy({ policy: scratch() })).rejects.toThrow('it is a directory');
  await expect(loadPolicy({ policy: scratchFile('a.yaml', 'PK\x03\x04\0\0') })).rejects.toThrow('it is not text');
  const unmarked = scratchFile('a.yaml', Buffer.from('allow: [a.test]', 'utf16le'));
  await expect(loadPolicy({ policy: unmarked })).rejects.toThrow('Save it as UTF-8');
});
