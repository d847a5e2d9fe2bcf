import { expect, test } from 'vitest';
import { scopeOf } from '../../policy/address-scope.ts';
import { builtInCatalog, builtInEntries } from '../../policy/catalog.ts';
import { parsePolicy } from '../../policy/parse.ts';
import { formatTarget } from '../../policy/rules/pattern.ts';
import { PRESETS } from '../../policy/rules/presets.ts';
import { brief, host, request } from './asking.ts';

const resolvers = builtInEntries().filter(({ category }) => category === 'encrypted-dns');

test('at least 60 resolver operators are known, each by name', () => {
  const operators = (entries) => new Set(entries.map(({ operator }) => operator));
  expect(operators(resolvers).size).toBeGreaterThanOrEqual(60);
  expect(operators(resolvers.filter(({ pattern }) => !['address', 'range'].includes(pattern.kind)))).toEqual(
    operators(resolvers),
  );
});

test('no entry appears twice, and every resolver address is public', () => {
  const written = builtInEntries().map(formatTarget);
  expect(written.filter((text, index) => written.indexOf(text) !== index)).toEqual([]);
  expect(resolvers.filter(({ pattern }) => pattern.kind === 'address' && scopeOf(pattern) !== 'public')).toEqual([]);
});

test.each([
  ...[
    'google.com',
    'www.cloudflare.com',
    'quad9.net',
    'www.opendns.com',
    'adguard-dns.io',
    'nextdns.io',
    'my.nextdns.io',
  ],
  ...['mullvad.net', 'cleanbrowsing.org', 'controld.com', 'dns.sb', 'www.joindns4.eu', 'switch.ch', 'iij.jp', 'fly.io'],
  ...['rethinkdns.com', 'dns.yandex.com', 'policy.public.dns.iij.jp', 'www.icloud.com', 'dns.googleapis.com'],
  ...['dns.us-ashburn-1.oraclecloud.com', '104.16.249.249'],
  ...['www.dnscry.pt', 'dnscry.pt', 'adnull.com', 'beatquantum.com', 'dnsbunker.org', 'www.dns4me.net', 'dremaxx.de'],
  ...['nicolas-dorriere.fr', 'orbit.yunzheng.space', 'www.nashkan.net', 'other.synology.me'],
])('%s is an ordinary site, though a resolver is near it', (name) => {
  expect(builtInCatalog().findResolver(host(name))).toBeUndefined();
});

test.each([
  ['mozilla.cloudflare-dns.com', 'encrypted-dns', 'Cloudflare'],
  ['abc123.dns.nextdns.io', 'encrypted-dns', 'NextDNS'],
  ['[2620:fe::fe]', 'encrypted-dns', 'Quad9'],
  ['162.159.36.1', 'encrypted-dns', 'Cloudflare'],
  ['any-pop-1.edge.nextdns.io', 'encrypted-dns', 'NextDNS'],
  ['ams01.dnscry.pt', 'encrypted-dns', 'dnscry.pt'],
  ['abc123.dns.adnull.com', 'encrypted-dns', 'ADNull'],
  ['dnsnl.alekberg.net', 'encrypted-dns', 'Alekberg'],
  ['223.5.5.5', 'encrypted-dns', 'Alibaba'],
  ['api.openai.com', 'model', 'OpenAI'],
  ['team.openai.azure.com', 'model', 'Azure'],
  ['localhost:11434', 'model', 'Ollama'],
  ['localhost:3000', undefined, undefined],
  ['ab.chatgpt.com', 'telemetry', 'OpenAI'],
  ['files.pythonhosted.org', 'package-registry', 'PyPI'],
  ['149.154.167.220', 'messaging', 'Telegram'],
  ['downloads.claude.ai', 'update', 'Anthropic'],
  ['github.com', undefined, undefined],
])('%s is %s, of %s', (authority, category, operator) => {
  const { host, port } = request(authority);
  const entry = builtInCatalog().find(host, port);
  expect([entry?.category, entry?.operator]).toEqual([category, operator]);
});

test('a DNS query for localhost, which has no port, is not put down to a model', () => {
  const policy = parsePolicy('');
  expect([undefined, 11434].map((port) => policy.categoryOf(host('localhost'), port))).toEqual(['other', 'model']);
});

test("a policy's own entries come first, allow nothing, and cannot hide a resolver", () => {
  const policy = parsePolicy('catalog:\n  model: [llm.test:8000, dns.google]\n  telemetry: [pypi.org]');
  const categories = ['llm.test:8000', 'llm.test:443', 'llm.test:853', 'pypi.org', 'dns.google']
    .map((authority) => request(authority))
    .map(({ host, port }) => policy.categoryOf(host, port));
  expect(categories).toEqual(['model', 'other', 'encrypted-dns', 'telemetry', 'encrypted-dns']);
  expect(brief(policy.decide(request('llm.test:8000')))).toBe('deny unlisted');
});

test.each([...PRESETS])('the preset %s allows each of its hosts, and none is a resolver', (name, { hosts }) => {
  const policy = parsePolicy('', { allow: [`preset:${name}`] });
  for (const written of hosts) {
    const attempt = request(written.replace(/^\*?\./, 'any.'));
    expect(brief(policy.decide(attempt))).toBe('allow listed');
    expect(policy.categoryOf(attempt.host)).not.toBe('encrypted-dns');
  }
});

test.each([
  ['allow: [{ preset: anthropic }]', 'remote'],
  ['allow: [.openai.com]', 'remote'],
  ['allow: [team.openai.azure.com]', 'remote'],
  ['allow: [localhost:11434]', 'local'],
  ['catalog: { model: [llm.test] }', 'remote'],
  ['allow: [localhost:3000, pypi.org, llm.test]', 'none'],
  ['deny: [api.openai.com]', 'none'],
  ['allow: [{ preset: ollama }]', 'local'],
  ['catalog: { model: ["[::1]:8000", llm.corp.test] }', 'local'],
])('%s names model hosts: %s', (text, expected) => expect(parsePolicy(text).namedModels).toBe(expected));

test.each([
  ['signal', 'cdsi.signal.org', 'signal.org'],
  ['signal', 'grpc.chat.signal.org', 'updates.signal.org'],
  ['github', 'github-cloud.s3.amazonaws.com', 'other.s3.amazonaws.com'],
  ['whatsapp', 'lookaside.fbsbx.com', 'www.facebook.com'],
])('the preset %s has %s, which its clients need, and not %s', (name, needed, other) => {
  const policy = parsePolicy('', { allow: [`preset:${name}`] });
  expect([needed, other].map((to) => policy.decide(request(to)).verdict)).toEqual(['allow', 'deny']);
});
