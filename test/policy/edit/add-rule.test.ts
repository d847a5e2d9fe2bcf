import { chmodSync, lstatSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { starterPolicy } from '../../../cli/starter-policy.ts';
import { packageFile } from '../../../core/package-file.ts';
import { maskPath } from '../../../core/text/mask-path.ts';
import { addAllowRule, createPolicy } from '../../../policy/edit/add-rule.ts';
import { describeRule, literalPath } from '../../../policy/edit/new-rule.ts';
import { parsePolicy } from '../../../policy/parse.ts';
import { OUTGATE } from '../../support/outgate.ts';
import { exec } from '../../support/process.ts';
import { scratch, scratchFile } from '../../support/scratch.ts';
import { brief, httpRequest, request, runCommand } from '../asking.ts';

const NEW = { host: 'new.test' };

async function edited(text, rule = NEW) {
  const path = scratchFile('outgate.yaml', text);
  await addAllowRule(path, rule);
  return readFileSync(path, 'utf8');
}

/** Each policy as it is after the edit, with what the edit adds between « and ». */
const LAYOUTS = [
  '«allow:\n  - new.test\n»',
  '# nothing yet«\nallow:\n  - new.test\n»',
  'allow:\n  - a.test   # why«\n  - new.test»\n\n# never\ndeny: [b.test]\n',
  'Allow:\n- a.test«\n- new.test»',
  'allow:\n    - host: a.test\n      ports: [22]\n      # origin: agent«\n    - new.test»\n    # - b.test\nmode: enforce\n',
  'allow:\n  - host: a.test\n    note: |\n      why«\n  - new.test»\n\ndeny:\n',
  'allow:   # none yet«\n  - new.test»\n  # - a.test\ndeny:\n',
  '---\ndeny:\n  - b.test # no\n  # - c.test«\nallow:\n  - new.test»\n...\n',
  'deny:«\nallow:\n  - new.test»\n',
  'allow: [«new.test»] # none\n',
  'allow: [a.test,  "*.b.test"«, new.test» ] # both\n',
  'allow: [\n  a.test«,» # why«\n  new.test»\n]\n',
  'allow: [\n  a.test, # why«\n  new.test,»\n]\n',
  '{ mode: enforce«, allow: [new.test]» }',
  '{\n  "deny": ["b.test"]«,\n  "allow": ["new.test"]»\n}\n',
  'allow:\r\n  - a.test«\r\n  - new.test»\r\ndeny:\r\n',
];
const CLIENT_LAYOUTS = [
  'allow:\n  - a.test\nclients:\n  ci:\n    token: { env: UNSET }«\n    allow:\n      - new.test»\n  other:\n    from: [203.0.113.1]\n',
  'clients:\n  ci: { from: [203.0.113.1]«, allow: [new.test]» }\n',
  'clients:\n  ci:\n    allow:\n      - a.test«\n      - new.test»\n    from: [203.0.113.1]\n',
];
const without = (marked) => marked.replace(/«[^»]*»/g, '');
const whole = (marked) => marked.replace(/[«»]/g, '');

test.each(LAYOUTS)('only the rule is added to %j', async (marked) => {
  expect(await edited(without(marked))).toBe(whole(marked));
});

test.each(CLIENT_LAYOUTS)("a client's rule goes into its own list in %j", async (marked) => {
  expect(await edited(without(marked), { ...NEW, client: 'ci' })).toBe(whole(marked));
});

test('a list that is written as null is filled in', async () => {
  expect(await edited('allow: ~ # none\n')).toBe('allow: [new.test] # none\n');
});

test.each([
  [{ host: '*.a.test' }, '"*.a.test"'],
  [{ host: '2001:db8::1', ports: [22] }, '"[2001:db8::1]:22"'],
  [{ host: '198.51.100.1', ports: [22] }, '198.51.100.1:22'],
  [{ host: 'null' }, '"null"'],
  [{ host: 'preset:pypi', origin: 'agent', packages: ['@a/b'] }, '{ preset: pypi, origin: agent, packages: ["@a/b"] }'],
  [{ host: 'a.test', ports: [1, '2-3'], private: true }, '{ host: a.test, ports: [1, "2-3"], private: true }'],
  [{ host: 'a.test', readOnly: true, note: 'x\n- b.test' }, '{ host: a.test, read-only: true, note: "x\\n- b.test" }'],
])('%j is written %s', async (rule, item) => expect(await edited('', rule)).toBe(`allow:\n  - ${item}\n`));

test('the file keeps its encoding, its mode and the link to it', async () => {
  const encode = (text) => Buffer.from(`\ufeff${text}`, 'utf16le').swap16();
  const file = scratchFile('real.yaml', encode('# Bücher\r\nallow:\r\n'));
  const link = join(dirname(file), 'outgate.yaml');
  chmodSync(file, 0o640);
  symlinkSync('real.yaml', link);
  await addAllowRule(link, NEW);
  expect(readFileSync(file)).toEqual(encode('# Bücher\r\nallow:\r\n  - new.test\r\n'));
  expect([lstatSync(link).isSymbolicLink(), statSync(file).mode & 0o777]).toEqual([true, 0o640]);
});

test.each([
  ['deny: [.test]', NEW, 'The deny rule .test'],
  ['deny: [{ host: new.test, origin: agent }]', { ...NEW, origin: 'agent' }, 'would allow nothing'],
  ['deny: [{ host: new.test, paths: [/a/**] }]', { ...NEW, paths: ['/a/b'] }, 'would allow nothing'],
  ['deny: [localhost]', { host: '127.0.0.1:3002' }, 'would allow nothing'],
  ['clients: { ci: { from: [203.0.113.1], deny: [new.test] } }', { ...NEW, client: 'ci' }, 'would allow nothing'],
  ['', { host: '*.com' }, 'The rule: "*.com" would allow a public suffix'],
  ['', { ...NEW, inspect: false, readOnly: true }, 'need inspection'],
  ['secrets: { KEY: { hosts: [new.test] } }', { ...NEW, inspect: false }, 'needs it inspected'],
  ['', { ...NEW, client: 'ci' }, 'no client "ci"'],
  ['alow: []', NEW, ':1: Unknown key "alow"'],
  [
    'clients:\n  a: { token: a, allow: &both [a.test] }\n  b: { token: b, allow: *both }',
    { ...NEW, client: 'a' },
    'anchor',
  ],
  ['clients:\n  a: { token: a, allow: &both [a.test] }\nallow: *both', NEW, 'anchor'],
  [Buffer.from('# Bücher\n', 'latin1'), NEW, 'Save it as UTF-8'],
])('%j is left as it is by %j', async (text, rule, cause) => {
  const path = scratchFile('outgate.yaml', text);
  await expect(addAllowRule(path, rule)).rejects.toThrow(cause);
  expect([readFileSync(path), readdirSync(dirname(path))]).toEqual([Buffer.from(text), ['outgate.yaml']]);
});

test('a deny rule that leaves part of the rule standing is no obstacle', async () => {
  expect(await edited('deny: [new.test:80, { host: new.test, paths: [/a] }]')).toContain('- new.test');
});

test('a rule that is already allowed changes nothing, and a risky one is warned of', async () => {
  const path = scratchFile('outgate.yaml', 'allow: [.a.test, "*.github.io"]');
  expect((await addAllowRule(path, { host: 'x.a.test:443' })).alreadyAllowedBy).toBe(`.a.test (${path}:1)`);
  expect(readFileSync(path, 'utf8')).toBe('allow: [.a.test, "*.github.io"]');
  expect((await addAllowRule(path, { host: 'dns.google' })).warnings).toEqual([expect.stringContaining('resolver')]);
});

test("another edit's lock is respected", async () => {
  const path = scratchFile('outgate.yaml', '');
  writeFileSync(`${path}.lock`, 'theirs');
  await expect(addAllowRule(path, NEW, { lockTimeoutMs: 0 })).rejects.toThrow('another edit holds');
  expect(readFileSync(`${path}.lock`, 'utf8')).toBe('theirs');
});

test('edits at once all arrive', async () => {
  const path = scratchFile('outgate.yaml', '');
  const hosts = ['a.test', 'b.test', 'c.test'];
  await Promise.all(hosts.map((host) => addAllowRule(path, { host })));
  expect(hosts.filter((host) => readFileSync(path, 'utf8').includes(host))).toEqual(hosts);
});

test('two commands that both find no policy lose no rule, and a bad rule leaves no file', async () => {
  const path = join(scratch(), 'outgate.yaml');
  expect(() => createPolicy(path, { host: '*.com' })).toThrow('public suffix');
  expect(readdirSync(dirname(path))).toEqual([]);
  for (const host of ['a.test', 'b.test']) await createPolicy(path, { host });
  expect(readFileSync(path, 'utf8')).toBe('allow:\n  - a.test\n  - b.test\n');
});

describe('a described rule', () => {
  const texts = [starterPolicy(undefined), readFileSync(packageFile('examples/outgate.yaml'), 'utf8')];

  test.each([
    ...[...texts, ...LAYOUTS.map(without)].map((text) => [text.replaceAll('\r', ''), undefined]),
    ...CLIENT_LAYOUTS.map((marked) => [without(marked).replace('{ env: UNSET }', 'x'), 'ci']),
  ])('can be pasted where it says (%#)', (policyText, client) => {
    const { yaml, position } = describeRule({ ...NEW, ports: [8443], client, methods: ['GET'] }, { policyText });
    const [, how, line] = /^(below|in place of) line (\d+)$/.exec(position);
    const lines = policyText.split('\n');
    const pasted = how === 'below' ? lines.toSpliced(line, 0, yaml) : lines.toSpliced(line - 1, 1, yaml);
    expect(brief(parsePolicy(pasted.join('\n')).decide(request('new.test:8443', { client })))).toBe('allow listed');
  });

  test('is a command that allows what was seen and nothing wider, whatever the agent wrote', async () => {
    const seen = "/a*b/$(>x)'`,/{id}";
    const cwd = scratch({ 'my policy.yaml': 'clients: { ci: { from: [203.0.113.1] } }' });
    const rule = { host: '-a.test', ports: [443], origin: 'agent', client: 'ci', methods: ['PUT'] };
    const { command } = describeRule({ ...rule, paths: [literalPath(seen)] }, { policyPath: 'my policy.yaml' });
    const ran = await exec(['sh', '-c', `outgate() { "${OUTGATE.join('" "')}" "$@"; }; ${command}`], { cwd });
    expect([ran.code, readdirSync(cwd)]).toEqual([0, ['my policy.yaml']]);
    const policy = parsePolicy(readFileSync(join(cwd, 'my policy.yaml'), 'utf8'));
    const passes = (line, fields) =>
      policy.decide(httpRequest(line, { origin: 'agent', client: 'ci', ...fields })).verdict === 'allow';
    const line = `PUT https://-a.test${seen}`;
    expect(passes(line)).toBe(true);
    const wider = [line.replace('*', 'x'), line.replace('PUT', 'GET'), line.replace('https', 'http')].map((other) =>
      passes(other),
    );
    expect([...wider, passes(line, { origin: 'runtime' }), passes(line, { client: undefined })]).not.toContain(true);
  });

  test.each([
    ['/bot***/getMe', '/bot*/getMe'],
    [`/files/${'a'.repeat(505)}`, '/files/**'],
  ])('leaves open only what an event does not show (%#)', (seen, pattern) => expect(literalPath(seen)).toBe(pattern));

  test.each([
    ['/services/T0123ABCD/B0123ABCD/q7Zx9Lm2Kp4Rt8Vw1Yn5Bc3D', '/services/**'],
    ['/api/webhooks/123456789012345678/q7Zx9Lm2Kp4Rt8Vw1Yn5Bc3D/messages', '/api/webhooks/**/messages'],
    ['/hooks/catch/123456/abc9def/', '/hooks/catch/**'],
    ['/workflows/q7Zx9Lm2Kp4Rt8Vw1Yn5Bc3D/runs', '/workflows/*/runs'],
  ])('fits %s, whose credential was masked', (path, pattern) => {
    expect(literalPath(maskPath(path))).toBe(pattern);
    const policy = parsePolicy(`allow: [{ host: a.test, paths: ["${pattern}"] }]`);
    expect(brief(policy.decide(httpRequest(`POST https://a.test${path}`)))).toBe('allow listed');
  });
});

test('outgate allow starts a policy from a URL, and exits 2 on a rule that is denied', async () => {
  const cwd = scratch();
  expect(await runCommand(['allow', 'https://a.test/v1/items?key=x', '--method', 'get,head'], { cwd })).toMatchObject({
    code: 0,
    stdout: 'Created outgate.yaml: { host: https://a.test, methods: [GET, HEAD], paths: [/v1/items] }\n',
  });
  writeFileSync(join(cwd, 'outgate.yaml'), 'deny: [b.test]');
  expect(await runCommand(['allow', 'b.test'], { cwd })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('deny rule'),
  });
});

test("outgate allow does not take a preset's name for a host", async () => {
  const cwd = scratch();
  const { code, stderr } = await runCommand(['allow', 'pypi', '--origin', 'agent'], { cwd });
  expect([code, stderr, readdirSync(cwd)]).toEqual([2, expect.stringContaining('"preset:pypi"'), []]);
});
