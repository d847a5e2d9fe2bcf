import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { builtInProfiles } from '../../attribution/profiles/profile.ts';
import { starterPolicy } from '../../cli/starter-policy.ts';
import { parsePolicy } from '../../policy/parse.ts';
import { PROJECT } from '../support/outgate.ts';
import { scratch } from '../support/scratch.ts';
import { request, runCommand } from './asking.ts';

const inFolder = (policy, ...args) =>
  runCommand(args, { cwd: scratch(policy === undefined ? {} : { 'outgate.yaml': policy }) });

describe('init', () => {
  test('writes a policy that lint accepts, prints the hook lines, and never overwrites', async () => {
    const cwd = scratch();
    const first = await runCommand(['init', '--profile', 'claude-code'], { cwd });
    expect(first).toMatchObject({ code: 0, stdout: expect.stringContaining('outgate hook') });
    const written = readFileSync(join(cwd, 'outgate.yaml'), 'utf8');
    expect(await runCommand(['lint', '--strict'], { cwd })).toMatchObject({
      code: 0,
      stdout: 'The policy is valid.\n',
    });
    expect(await runCommand(['init'], { cwd })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('never overwrites'),
    });
    expect(readFileSync(join(cwd, 'outgate.yaml'), 'utf8')).toBe(written);
  });

  test.each(builtInProfiles())('for $name allows what is needed, and shows the rest as comments', (profile) => {
    const text = starterPolicy(profile);
    const policy = parsePolicy(text);
    const isAllowed = (host) => policy.decide(request(host.replace(/^\./, ''))).verdict === 'allow';
    const needed = profile.needs.filter(({ optional }) => !optional).map(({ host }) => host);
    expect(needed.filter(isAllowed)).toEqual(needed);
    for (const { hosts, off } of profile.unasked) {
      expect(hosts.filter((host) => isAllowed(host) && !needed.includes(host))).toEqual([]);
      for (const mention of [...hosts, ...off]) expect(text).toContain(mention);
    }
  });

  test('every example in the starter works once it is uncommented', () => {
    const uncommented = starterPolicy(undefined).replace(/^( +)# (- | {2}\w+: )/gm, '$1$2');
    expect(parsePolicy(uncommented).decide(request('llm.corp.example:8000')).verdict).toBe('allow');
  });
});

describe('lint', () => {
  test('exits 1 on errors, each with file and line', async () => {
    expect(await inFolder('allow:\n  - *.a.test', 'lint')).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(
        /^outgate.yaml:2: error: .*Write "\*.a.test".\nThe policy is not usable: 1 error.\n$/,
      ),
    });
  });

  test('exits 0 on warnings, unless it is strict', async () => {
    expect((await inFolder('allow: [a.test, a.test]', 'lint')).code).toBe(0);
    expect((await inFolder('allow: [a.test, a.test]', 'lint', '--strict')).code).toBe(1);
  });

  test('exits 2 with no file to check', async () => {
    expect(await inFolder(undefined, 'lint')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('outgate init'),
    });
  });

  test('accepts the example policy', async () => {
    expect((await runCommand(['lint', '--strict', join(PROJECT, 'examples/outgate.yaml')])).code).toBe(0);
  });
});

describe('explain', () => {
  const POLICY =
    'allow:\n  - { preset: pypi, origin: agent }\nclients:\n  ci: { token: { env: UNSET }, allow: [ci.test] }';

  test('prints the fields of an event', async () => {
    const { code, stdout } = await inFolder(POLICY, 'explain', 'PyPI.org.', '--origin', 'agent', '--json');
    expect([code, JSON.parse(stdout)]).toEqual([
      0,
      {
        ...{ verdict: 'allow', reason: 'listed', rule: 'pypi.org (preset pypi, outgate.yaml:2)' },
        ...{ host: 'pypi.org', port: 443, category: 'package-registry' },
      },
    ]);
  });

  test.each([
    [['pypi.org'], 1, 'pypi.org:443 is refused: not allowed for this origin.'],
    [
      ['http://ci.test/dns-query?name=a.test', '--client', 'ci'],
      1,
      'GET ci.test:80/dns-query is refused: encrypted DNS, which bypasses the allowlist.',
    ],
    [['http://ci.test/a?b', '--client', 'ci'], 0, 'GET ci.test:80/a is allowed.'],
    [
      ['ci.test', '--client', 'ci', '--resolves-to', '10.0.0.1'],
      1,
      'ci.test:443 is refused: at a private or reserved address.',
    ],
    [
      ['2001:db8::1', '--observe'],
      0,
      '[2001:db8::1]:443 gets through only because the mode is observe: not on the allowlist.',
    ],
    [['a%.test'], 1, 'a%.test is refused: malformed.'],
    [['ci.test', '--client', 'cd'], 2, ''],
  ])('%j exits %i', async (args, code, firstLine) => {
    const outcome = await inFolder(POLICY, 'explain', ...args);
    expect([outcome.code, outcome.stdout.split('\n')[0]]).toEqual([code, firstLine]);
  });

  test('decides a whole request, with its path as it is written', async () => {
    const policy = 'allow:\n  - { preset: pypi, packages: [boto3] }\n  - { host: a.test, read-only: true }';
    const listed = await inFolder(policy, 'explain', 'https://pypi.org/simple/Boto3/?key=x', '--json');
    const trick = await inFolder(policy, 'explain', 'https://pypi.org/simple/evil/../boto3/', '--json');
    const write = await inFolder(policy, 'explain', 'https://a.test/x', '--method', 'post');
    expect(JSON.parse(listed.stdout)).toMatchObject({
      ...{ verdict: 'allow', method: 'GET', path: '/simple/Boto3/' },
      package: { ecosystem: 'PyPI', name: 'boto3' },
    });
    expect([trick.code, JSON.parse(trick.stdout).reason]).toEqual([1, 'package']);
    expect(write).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/^POST a.test:443\/x is refused.*is read-only/s),
    });
  });

  test('says where the sandbox serves localhost under its other spelling, and only there', async () => {
    const open = await inFolder('allow: [127.0.0.1:3002]', 'explain', 'localhost:3002');
    const denied = await inFolder('allow: [127.0.0.1:3002]\ndeny: [localhost]', 'explain', 'localhost:3002');
    expect(open.stdout).toContain('allowed under "run", where this is the same socket as 127.0.0.1:3002');
    expect(denied.stdout).not.toContain('allowed');
  });

  test.each([
    ['inspect: true', [], '', true],
    ['inspect: true', ['--no-inspect'], '', false],
    ['inspect: true', [], 'false', false],
    ['', ['--inspect'], 'false', true],
    ['', [], 'true', true],
    ['', [], '', false],
  ])(
    'under %j with %j and OUTGATE_INSPECT=%s, says that TLS is inspected: %s',
    async (key, flags, variable, expected) => {
      vi.stubEnv('OUTGATE_INSPECT', variable);
      onTestFinished(() => vi.unstubAllEnvs());
      const { stdout } = await inFolder(`allow: [a.test]\n${key}`, 'explain', 'a.test', ...flags);
      expect([stdout.includes('is allowed'), stdout.includes('inspected')]).toEqual([true, expected]);
    },
  );

  test('decides as the client that programs on this machine are', async () => {
    const { code, stdout } = await inFolder(
      'clients: { here: { from: [127.0.0.1], allow: [a.test] } }',
      'explain',
      'a.test',
    );
    expect([code, stdout]).toEqual([0, expect.stringContaining('client    here')]);
  });

  test('says what it takes when it is given something else', async () => {
    expect((await inFolder(POLICY, 'explain', 'pypi.org/simple')).stdout).toContain('HOST:PORT or https:// URL');
  });

  test('exits 2 on a broken policy, and decides nothing', async () => {
    expect(await inFolder('alow: [a.test]', 'explain', 'a.test')).toMatchObject({ code: 2, stdout: '' });
  });
});
