// Each thing that is let through stands beside its nearest refusal. No socket is opened here.
import { describe, expect, test } from 'vitest';
import { REASONS } from '../../core/vocabulary.ts';
import { parsePolicy } from '../../policy/parse.ts';
import { brief, host, request } from './asking.ts';

const RULES = `
allow:
  - exact.test
  - "*.below.test"
  - .domain.test
  - git.test:22
  - { host: ports.test, ports: [8000, 9000-9009] }
  - { host: inside.test, private: true }
  - { host: tools.test, origin: agent }
  - { host: 192.0.2.0/24, ports: [5432] }
  - 198.51.100.0/24
  - 2001:db8::/32
  - 10.1.0.0/16
  - 169.254.0.0/16
  - 169.254.170.2
  - localhost:11434
  - app.localhost:3000
  - .google.com
  - .quad9.net
  - 8.8.0.0/16
  - dns.quad9.net
  - 1.1.1.1
  - dot.test:853
  - "*.any-port.test:1-65535"
deny:
  - bad.domain.test
  - web.domain.test:80
  - { host: quiet.domain.test, origin: runtime }
  - 198.51.100.128/25
  - 203.0.113.9:80
catalog:
  encrypted-dns: [doh.domain.test, 198.51.100.53]
`;
const enforcing = parsePolicy(RULES);
const observing = parsePolicy(RULES, { observe: true });

describe('a destination', () => {
  test.each([
    ['exact.test:443', 'allow listed', 'allow listed'],
    ['exact.test:80', 'allow listed', 'allow listed'],
    ['exact.test:9999', 'deny port', 'would-deny port'],
    ['notexact.test', 'deny unlisted', 'would-deny unlisted'],
    ['a.exact.test', 'deny unlisted', 'would-deny unlisted'],
    ['exact.test.evil.test', 'deny unlisted', 'would-deny unlisted'],
    ['a.b.c.below.test', 'allow listed', 'allow listed'],
    ['below.test', 'deny unlisted', 'would-deny unlisted'],
    ['a.notbelow.test', 'deny unlisted', 'would-deny unlisted'],
    ['domain.test', 'allow listed', 'allow listed'],
    ['a.bad.domain.test', 'allow listed', 'allow listed'],
    ['bad.domain.test:22', 'deny deny-rule', 'deny deny-rule'],
    ['web.domain.test:443', 'allow listed', 'allow listed'],
    ['web.domain.test:80', 'deny deny-rule', 'deny deny-rule'],
    ['git.test:22', 'allow listed', 'allow listed'],
    ['git.test:443', 'deny port', 'would-deny port'],
    ['ports.test:9009', 'allow listed', 'allow listed'],
    ['ports.test:9010', 'deny port', 'would-deny port'],
    ['tools.test', 'deny origin', 'would-deny origin'],
    ['192.0.2.255:5432', 'allow listed', 'allow listed'],
    ['192.0.3.0:5432', 'deny unlisted', 'would-deny unlisted'],
    ['198.51.100.127', 'allow listed', 'allow listed'],
    ['198.51.100.128', 'deny deny-rule', 'deny deny-rule'],
    ['[::ffff:198.51.100.128]', 'deny deny-rule', 'deny deny-rule'],
    ['[64:ff9b::198.51.100.128]', 'deny deny-rule', 'deny deny-rule'],
    ['[2002:c633:6480::1]', 'deny deny-rule', 'deny deny-rule'],
    ['[2001:db8:ffff::1]', 'allow listed', 'allow listed'],
    ['10.1.2.3', 'allow listed', 'allow listed'],
    ['10.2.0.1', 'deny unlisted', 'deny private-address'],
    ['10.1.2.3:22', 'deny port', 'deny private-address'],
    ['169.254.170.2', 'allow listed', 'allow listed'],
    ['169.254.169.254', 'deny private-address', 'deny private-address'],
    ['localhost:11434', 'allow listed', 'allow listed'],
    ['127.0.0.1:11434', 'deny unlisted', 'deny private-address'],
    ['www.google.com', 'allow listed', 'allow listed'],
    ['dns.google.com', 'deny encrypted-dns', 'would-deny encrypted-dns'],
    ['8.8.8.7', 'allow listed', 'allow listed'],
    ['8.8.8.8', 'deny encrypted-dns', 'would-deny encrypted-dns'],
    ['[64:ff9b::8.8.8.8]', 'deny encrypted-dns', 'would-deny encrypted-dns'],
    ['doh.domain.test', 'deny encrypted-dns', 'would-deny encrypted-dns'],
    ['198.51.100.53', 'deny encrypted-dns', 'would-deny encrypted-dns'],
    ['dns.quad9.net', 'allow listed', 'allow listed'],
    ['dns.quad9.net:8443', 'deny port', 'would-deny port'],
    ['1.1.1.1', 'allow listed', 'allow listed'],
    ['dot.test:853', 'allow listed', 'allow listed'],
    ['exact.test:853', 'deny encrypted-dns', 'would-deny encrypted-dns'],
    ['a.any-port.test:852', 'allow listed', 'allow listed'],
    ['a.any-port.test:853', 'deny encrypted-dns', 'would-deny encrypted-dns'],
  ])('%s: %s, and under observe %s', (authority, enforced, observed) => {
    expect([enforcing, observing].map((policy) => brief(policy.decide(request(authority))))).toEqual([
      enforced,
      observed,
    ]);
  });

  test.each([
    ['tools.test', 'agent', 'allow listed'],
    ['tools.test', 'runtime', 'deny origin'],
    ['tools.test:22', 'agent', 'deny port'],
    ['quiet.domain.test', 'agent', 'allow listed'],
    ['quiet.domain.test', 'runtime', 'deny deny-rule'],
    ['quiet.domain.test', 'unknown', 'deny deny-rule'],
  ])('%s from %s: %s', (authority, origin, expected) => {
    expect(brief(enforcing.decide(request(authority, { origin })))).toBe(expected);
  });

  test('names the rule that decided, and where it is written', () => {
    const policy = parsePolicy('allow:\n  - .A.test.\n  - b.a.test\n  - preset: pypi', { allow: ['c.test:22'] });
    expect(
      ['x.a.test', 'b.a.test', 'pypi.org', 'c.test:22', 'd.test'].map((to) => policy.decide(request(to)).rule),
    ).toEqual([
      '.a.test (outgate.yaml:2)',
      'b.a.test (outgate.yaml:3)',
      'pypi.org (preset pypi, outgate.yaml:4)',
      'c.test:22 (--allow)',
      undefined,
    ]);
  });

  test.each(['', '# nothing yet', 'allow:\ndeny:\ncatalog:\nclients:'])('is refused by the empty policy %j', (text) => {
    expect(brief(parsePolicy(text).decide(request('a.test')))).toBe('deny unlisted');
  });
});

describe('a resolved address', () => {
  const vet = (authority, address, policy = enforcing) => brief(policy.vetAddress(request(authority), host(address)));

  test.each([
    ...['127.0.0.1', '127.255.0.1', '::1', '10.0.0.1', '172.31.255.255', '192.168.0.1', '100.64.0.1', '198.18.0.1'],
    ...['fe80::1', 'fd00::1', 'fec0::1', 'ff02::1', '224.0.0.1', '255.255.255.255', '0.1.2.3', '::ffff:10.0.0.1'],
    ...[
      '64:ff9b::10.0.0.1',
      '64:ff9b::127.0.0.1',
      '64:ff9b:1::1.2.3.4',
      '2002:a00:1::',
      '::10.0.0.1',
      '::ffff:0:a00:1',
    ],
    '2001:0:4136:e378:8000:63bf:f5ff:fffe',
  ])('%s needs private: true, under observe too', (address) => {
    expect(vet('exact.test', address)).toBe('deny private-address');
    expect(vet('unlisted.test', address, observing)).toBe('deny private-address');
    expect(vet('inside.test', address)).toBe('passes');
  });

  test.each([
    '203.0.113.1',
    '192.0.2.1',
    '2001:db8::1',
    '3fff::1',
    '172.32.0.0',
    '100.128.0.0',
    '64:ff9b::203.0.113.1',
  ])('%s is public', (address) => expect(vet('exact.test', address)).toBe('passes'));

  test.each([
    ...['169.254.169.254', 'fd00:ec2::254', 'fd20:ce::254', '168.63.129.16', '100.100.100.200', '192.0.0.192'],
    ...['64:ff9b::169.254.169.254', '2002:a9fe:a9fe::', '0.0.0.0', '::'],
  ])('%s is opened by its exact address alone', (address) => {
    expect(vet('inside.test', address)).toBe('deny private-address');
    expect(vet('a.test', address, parsePolicy('allow: [a.test, 0.0.0.0/0, "::/0"]'))).toBe('deny private-address');
    expect(vet('a.test', address, parsePolicy(`allow: [a.test, "${address}"]`))).toBe('passes');
  });

  test.each([
    ['exact.test', '10.1.0.1', 'passes'],
    ['git.test:22', '10.1.0.1', 'deny private-address'],
    ['localhost:11434', '127.0.0.1', 'passes'],
    ['localhost:11434', '::1', 'passes'],
    ['localhost:11434', '10.0.0.1', 'deny private-address'],
    ['app.localhost:3000', '127.0.0.1', 'passes'],
    ['inside.test', '198.51.100.200', 'deny deny-rule'],
    ['exact.test:443', '203.0.113.9', 'passes'],
    ['exact.test:80', '203.0.113.9', 'deny deny-rule'],
    ['a.below.test', '8.8.8.8', 'deny encrypted-dns'],
    ['exact.test', '1.1.1.1', 'passes'],
    ['dns.quad9.net', '9.9.9.9', 'passes'],
  ])('of %s at %s: %s', (authority, address, expected) => expect(vet(authority, address)).toBe(expected));

  test('observe does not open the other ports of localhost', () => {
    expect(vet('localhost:2375', '127.0.0.1', observing)).toBe('deny private-address');
  });

  test('a deny rule for loopback holds for the unspecified address', () => {
    const policy = parsePolicy('allow: [0.0.0.0]\ndeny: [127.0.0.0/8]');
    expect(brief(policy.decide(request('0.0.0.0')))).toBe('deny deny-rule');
  });
});

test.each([
  ['exact.test', 'EXACT.test.', 'passes'],
  ['exact.test', 'domain.test', 'deny sni-mismatch'],
  ['exact.test', undefined, 'deny sni-mismatch'],
  ['198.51.100.1', undefined, 'passes'],
  ['198.51.100.1', 'unlisted.test', 'passes'],
  ['198.51.100.1', 'bad.domain.test', 'deny deny-rule'],
  ['198.51.100.1', 'dns.google.com', 'deny encrypted-dns'],
  ['198.51.100.1', 'dns.quad9.net', 'passes'],
])('a tunnel to %s with server name %s: %s', (authority, name, expected) => {
  expect(brief(enforcing.vetServerName(request(authority), name && host(name)))).toBe(expected);
});

test.each([
  ['exact.test:80', 'deny encrypted-dns'],
  ['dns.quad9.net:80', 'passes'],
])('visible DoH to %s: %s', (authority, expected) => {
  expect(brief(enforcing.vetVisibleDoh(request(authority)))).toBe(expected);
});

test.each([
  ['git.test', 'allow listed', 'allow listed'],
  ['tools.test', 'allow listed', 'allow listed'],
  ['web.domain.test', 'allow listed', 'allow listed'],
  ['quiet.domain.test', 'allow listed', 'allow listed'],
  ['bad.domain.test', 'deny deny-rule', 'deny deny-rule'],
  ['below.test', 'deny unlisted', 'would-deny unlisted'],
  ['dns.quad9.net', 'allow listed', 'allow listed'],
  ['dns.google.com', 'deny encrypted-dns', 'would-deny encrypted-dns'],
  ['_dns.resolver.arpa', 'deny encrypted-dns', 'would-deny encrypted-dns'],
  ['use-application-dns.net', 'deny encrypted-dns', 'deny encrypted-dns'],
])('a DNS query for %s: %s, and under observe %s', (name, enforced, observed) => {
  expect([enforcing, observing].map((policy) => brief(policy.decideLookup(name)))).toEqual([enforced, observed]);
});

test('observe lifts eight causes and no other', () => {
  expect(REASONS.filter((reason) => observing.refusal(reason).verdict === 'would-deny').sort()).toEqual([
    ...['address-mismatch', 'encrypted-dns', 'origin', 'outside-resolver', 'package', 'port', 'request', 'unlisted'],
  ]);
});

test.each([
  ['allow: [https://a.test]', 'allow listed', 'deny port'],
  ['allow: [wss://a.test/]', 'allow listed', 'deny port'],
  ['allow: [HTTP://a.test]', 'deny port', 'allow listed'],
  ['allow: [ws://a.test]', 'deny port', 'allow listed'],
  ['allow: [https://a.test:80]', 'deny port', 'allow listed'],
  ['allow: [{ host: https://a.test, ports: [80] }]', 'deny port', 'allow listed'],
  ['allow: [a.test]\ndeny: [https://a.test]', 'deny deny-rule', 'deny deny-rule'],
])('a scheme narrows only an allow rule. Under %j port 443 is %s, and 80 %s', (text, ...expected) => {
  const policy = parsePolicy(text);
  expect(['a.test:443', 'a.test:80'].map((to) => brief(policy.decide(request(to))))).toEqual(expected);
});

test.each([
  ['localhost', '127.0.0.1:3002', 'deny deny-rule'],
  ['localhost', '[::1]:3002', 'deny deny-rule'],
  ['localhost', '0.0.0.0:3002', 'deny deny-rule'],
  ['localhost:3003', '127.0.0.1:3002', 'allow listed'],
  ['app.localhost', '127.0.0.1:3002', 'allow listed'],
  ['127.0.0.0/8', 'localhost:3002', 'deny deny-rule'],
  ['::1', 'localhost:3002', 'deny deny-rule'],
  ['127.0.0.2', 'localhost:3002', 'allow listed'],
])('a deny rule for %s, beside an allow rule for %s: %s', (denied, allowed, expected) => {
  const policy = parsePolicy(JSON.stringify({ allow: [allowed], deny: [denied] }));
  expect(brief(policy.decide(request(allowed)))).toBe(expected);
});

test.each([
  ['results.store.test', 'allow listed'],
  ['results-7.store.test', 'allow listed'],
  ['eu-api-2.store.test', 'allow listed'],
  ['result.store.test', 'deny unlisted'],
  ['my-results.store.test', 'deny unlisted'],
  ['results.evil.store.test', 'deny unlisted'],
  ['a.results.store.test', 'deny unlisted'],
  ['store.test', 'deny unlisted'],
  ['results-old.store.test', 'deny deny-rule'],
])('a wildcard within a label stays in it. %s: %s', (name, expected) => {
  const policy = parsePolicy('allow: [results*.store.test, "*-api-*.store.test"]\ndeny: ["*-old.store.test"]');
  expect([policy.decide(request(name)), policy.decideLookup(name)].map(brief)).toEqual([expected, expected]);
});

test.each([
  ['deny: [198.51.100.10]', 'deny deny-rule'],
  ['deny: ["2001:db8::/32"]', 'deny deny-rule'],
  ['deny: [198.51.100.10:22]', 'passes'],
  ['deny: [b.test]', 'passes'],
])('a name whose addresses are not known, under %j: %s', (text, expected) => {
  expect(brief(parsePolicy(text).vetUnresolved(request('a.test')))).toBe(expected);
});

test.each([
  ['exact.test', true, true],
  ['git.test', false, true],
  ['tools.test', false, true],
  ['domain.test', false, false],
  ['a.below.test', false, false],
  ['198.51.100.1', false, false],
])('%s is listed exactly: %s, and spelt out: %s', (name, ...expected) => {
  expect([enforcing.listsExactly(request(name)), enforcing.spellsOut(host(name))]).toEqual(expected);
});
