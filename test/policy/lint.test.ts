import { expect, test } from 'vitest';
import { lintPolicy } from '../../policy/lint/lint.ts';
import { loadPolicy } from '../../policy/load.ts';
import { PRESETS } from '../../policy/rules/presets.ts';
import { scratchFile } from '../support/scratch.ts';

async function lint(text) {
  const loaded = await loadPolicy({ policy: scratchFile('outgate.yaml', text), withoutSecrets: true });
  return lintPolicy(loaded).map(({ level, line, message }) => `${level} ${line ?? '-'}: ${message}`);
}

test.each([
  ['allow: [a.b.test]\ndeny: [.b.test]', /^warning 1: a.b.test is shadowed by the deny rule .b.test/],
  ['allow: [192.0.2.0/25]\ndeny: [192.0.2.0/24]', /^warning 1: 192.0.2.0\/25 is shadowed by the deny rule/],
  ['allow: [{ preset: pypi }]\ndeny: [.org]', /^warning 1: The preset pypi is shadowed/],
  ['allow:\n- a.test\n- A.test.', /^warning 3: a.test is shadowed by a.test .*:2\)/],
  ['allow:\n- "*.a.test"\n- .a.test', /^warning 2: \*.a.test is shadowed by .a.test/],
  ['allow:\n- preset: pypi\n- pypi.org:443', /^warning 3: pypi.org:443 is shadowed by pypi.org \(preset pypi/],
  ['allow:\n- { host: x.a.test, origin: runtime }\n- .a.test', /^warning 2: .* which is for every origin/],
  ['allow: [b.test]\ndeny:\n- x.a.test:22\n- .a.test', /^warning 3: x.a.test:22 is shadowed by .a.test/],
  ['allow: ["*.githubusercontent.com"]', /^warning 1: .* anyone can put there/],
  ['allow: [.amazonaws.com]', /^warning 1: .* anyone can put there/],
  ['allow: ["*.s3.amazonaws.com"]', /^warning 1: .* anyone can put there/],
  ['allow: ["*.internal"]', /^warning 1: .* whole top-level name/],
  ['allow: [{ host: .corp.test, private: true }]', /^warning 1: .* any private address/],
  ['allow: [0.0.0.0/0]', /^warning 1: .* very wide range/],
  ['allow: ["a.test:1024-65535"]', /^warning 1: .* 64512 ports/],
  ['allow: [.quad9.net, dns.quad9.net]', /^warning 1: dns.quad9.net is allowed as an encrypted-DNS resolver/],
  ['allow: [169.254.0.0/16, 169.254.169.254]', /^warning 1: .* metadata service/],
  ['mode: observe', /^warning -: The mode is observe/],
  ['', /^note -: .* everything is refused/],
  ['allow: [{ preset: pypi, origin: runtime }]', /^note 1: The preset pypi is allowed to the runtime only.* forges/],
  ['allow: [.a.test]\ndeny: [{ host: x.a.test, origin: agent }]', /^note 2: x.a.test is denied to the agent only/],
  ['allow: [x.a.test]\ndeny: [{ host: .a.test, origin: agent }]', /^note 2: .a.test is denied to the agent only/],
  ['allow: [a.test]\nclients: { a: { token: secret } }', /^warning 2: Client "a" has its token in clear/],
  ['allow: [a.test]\nclients: { a: { from: [0.0.0.0/0] } }', /^warning 2: .* open proxy/],
])('%j gets one diagnostic', async (text, diagnostic) => {
  expect(await lint(text)).toEqual([expect.stringMatching(diagnostic)]);
});

test.each([
  'allow: [{ preset: pypi, origin: agent }]',
  'allow: [.a.test]\ndeny: [x.a.test]',
  'allow: [.a.test]\ndeny: ["*.a.test"]',
  'allow: [a.test]\ndeny: [a.test:80]',
  'allow: [a.test, "*.a.test", a.test:22]',
  'allow: [192.0.2.0/24]\ndeny: [192.0.2.0/25]',
  'allow: [.a.test, { host: x.a.test, private: true }]',
  'allow: [{ preset: github }]\ndeny: [raw.githubusercontent.com]',
  'allow: [b.test]\ndeny: [{ host: a.test, origin: agent }]',
  'allow: [a.test]\nclients: { c: { token: { env: UNSET }, deny: [a.test] } }',
  `allow: [${[...PRESETS.keys()].map((name) => `{ preset: ${name} }`)}]`,
])('%j gets none', async (text) => expect(await lint(text)).toEqual([]));
