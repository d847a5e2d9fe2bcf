import { expect, test } from 'vitest';
import { lintPolicy } from '../../../policy/lint/lint.ts';
import { loadPolicy } from '../../../policy/load.ts';
import { PRESETS } from '../../../policy/rules/presets.ts';
import { scratchFile } from '../../support/scratch.ts';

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
  ['allow: [.a.test, results*.a.test]', /^warning 1: results\*.a.test is shadowed by .a.test/],
  ['allow: [results*.blob.core.windows.net]', /^warning 1: .* anyone can put there/],
  ['allow: [127.0.0.1:3002]\ndeny: [localhost]', /^warning 1: .* shadowed by the deny rule localhost/],
  ['allow: [a.test]\ndeny: [a.test:80, a.test:443]', /^warning 1: .* allows nothing/],
  [
    'allow: [.a.test, { host: x.a.test, methods: [GET] }]',
    /^warning 1: x.a.test is shadowed by .a.test .* every request/,
  ],
  [
    'allow: [github.com:443, { preset: github, read-only: true }]',
    /^warning 1: The preset github is shadowed by github.com:443/,
  ],
  [
    'allow:\n- { host: a.test, paths: [/v1/*/x] }\n- { host: a.test, paths: [/v1/**] }',
    /^warning 2: .* changes nothing/,
  ],
  [
    'allow: [{ host: a.test, paths: [/v1/x] }]\ndeny: [{ host: a.test, paths: [/v1/**] }]',
    /^warning 1: .* allows nothing/,
  ],
  ['allow: [a.test]\ndeny: [{ host: a.test, read-only: true }]', /^warning 2: .* not for writes/],
  [
    'allow: [{ host: a.test, inspect: false }]\ndeny: [{ host: a.test, paths: [/x] }]',
    /^warning 1: .* inspected despite/,
  ],
  ['allow: [{ preset: nuget, packages: [a] }]', /^warning 1: .* only for PyPI, npm/],
  [
    'allow: [a.test]\nsecrets: { KEY: { hosts: [b.test] } }',
    /^warning 2: The secret KEY is for b.test, which no rule allows/,
  ],
  ['allow: [a.github.io]\nsecrets: { KEY: { hosts: ["*.github.io"] } }', /^warning 2: .* anyone can put a server/],
])('%j gets one diagnostic', async (text, diagnostic) => {
  expect(await lint(text)).toEqual([expect.stringMatching(diagnostic)]);
});

test.each([
  'allow: [{ preset: pypi, origin: agent }]',
  'allow: [.a.test]\ndeny: [x.a.test]',
  'allow: [a.test]\ndeny: [{ host: a.test, paths: [/x] }]',
  'allow: [.a.test, { host: x.a.test, inspect: false }]',
  'allow: [{ host: .a.test, read-only: true }, uploads.a.test]',
  'allow: [{ host: a.test, paths: [/v1/*] }, { host: a.test, paths: [/v1/**], methods: [GET] }]',
  'allow: [{ preset: go, packages: [a] }, { preset: crates, packages: [a] }, { host: mirror.test, packages: [a] }]',
  'allow: [preset:go, storage.googleapis.com]',
  'allow: [node:8080, { host: python, private: true }]',
  'allow: [x.a.test]\nsecrets: { KEY: { hosts: [.a.test] } }',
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

test("the names of languages are warned of, with each one's preset", async () => {
  expect(await lint('allow: [python, node, rust]')).toEqual(
    ['pypi', 'npm', 'crates'].map((preset) => expect.stringMatching(`^warning 1: .* write "preset: ${preset}"`)),
  );
});
