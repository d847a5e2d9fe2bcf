import { join } from 'node:path';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { loadPolicy } from '../../policy/load.ts';
import { parsePolicy } from '../../policy/parse.ts';
import { scratch } from '../support/scratch.ts';
import { brief, errorOf, host, request } from './asking.ts';

afterEach(() => vi.unstubAllEnvs());

test.each([
  ['', {}, 'off'],
  ['', { sandboxed: true }, 'on'],
  ['inspect: false', { sandboxed: true }, 'off'],
  ['inspect: true', {}, 'on'],
  ['inspect: true', { inspect: false }, 'off'],
  ['inspect: false', { inspect: true }, 'on'],
  ['allow: [{ host: a.test, inspect: false }]', { inspect: true }, 'off'],
  ['allow: [{ host: a.test, inspect: true }]', { inspect: false }, 'on'],
  ['allow: [a.test, { host: .test, inspect: false }]', { inspect: true }, 'off'],
  ['allow: [{ host: .test, inspect: true }, { host: a.test, inspect: false }]', {}, 'off'],
  ['allow: [{ host: a.test, inspect: false }, { host: a.test, inspect: true }]', {}, 'on'],
  ['allow: [{ host: a.test:22, inspect: false }]', { inspect: true }, 'on'],
  ['allow: [{ host: a.test, read-only: true }]', { inspect: false }, 'required'],
  ['allow: [{ host: a.test, read-only: false }]', {}, 'off'],
  ['allow: [{ host: a.test, packages: [a], origin: agent }]', {}, 'required'],
  ['allow: [{ host: a.test, inspect: false }]\ndeny: [{ host: .test, paths: [/x] }]', {}, 'required'],
  ['allow: [a.test, { host: b.test, methods: [GET] }]', {}, 'off'],
  ['clients: { c: { from: [203.0.113.1], allow: [{ host: a.test, methods: [GET] }] } }', {}, 'off'],
])('under %j with %j, inspection of a.test is %s', (text, flags, expected) => {
  const policy = parsePolicy(text, flags);
  expect(policy.inspectionOf(request('a.test'))).toBe(expected);
  expect(policy.vetUninspected(request('a.test')) !== undefined).toBe(expected === 'required');
  if (expected !== 'off') expect(policy.usesInspection).toBe(true);
});

test('a policy that never speaks of inspection needs no authority', () => {
  expect(parsePolicy('allow: [a.test, { host: b.test, inspect: false }]').usesInspection).toBe(false);
});

test('a rule for an address requires inspection of the names that resolve to it', () => {
  const policy = parsePolicy('allow: [a.test]\ndeny: [{ host: 198.51.100.0/24, paths: [/x] }]');
  const at = (address) => policy.inspectionOf(request('a.test'), [host(address)]);
  expect(['198.51.100.1', '64:ff9b::198.51.100.1', '203.0.113.1'].map(at)).toEqual(['required', 'required', 'off']);
});

test('under observe, unread traffic gets past an allow rule but not past a deny rule', () => {
  const text = 'mode: observe\nallow: [{ host: a.test, paths: [/x] }]\ndeny: [{ host: b.test, paths: [/x] }]';
  const vet = (name) => brief(parsePolicy(text).vetUninspected(request(name)));
  expect(['a.test', 'b.test'].map(vet)).toEqual(['would-deny request', 'deny deny-rule']);
});

test("a preset's paths on a shared host ask for no inspection where that whole host is open", () => {
  const of = (allow) => parsePolicy('', { allow }).inspectionOf(request('storage.googleapis.com'));
  expect([of(['preset:go']), of(['preset:go', 'storage.googleapis.com'])]).toEqual(['required', 'off']);
});

describe('secrets', () => {
  const TEXT = `allow: [.a.test, a.test:22]
secrets:
  API_KEY: { hosts: [a.test, "*.a.test:8443", preset:go] }
  BOT_TOKEN: { hosts: [bot.a.test], file: token.txt, in: [Path, query] }`;
  const load = (token, options = {}) =>
    loadPolicy({ policy: join(scratch({ 'outgate.yaml': TEXT, 'token.txt': token }), 'outgate.yaml'), ...options });

  test('come from variables and files, and go to their own hosts alone', async () => {
    vi.stubEnv('API_KEY', 'from-env');
    const { policy, files, text } = await load('\ufefffrom-file\r\n');
    expect(policy.secrets).toMatchObject([
      { name: 'API_KEY', value: 'from-env', in: ['header'], file: undefined },
      { name: 'BOT_TOKEN', value: 'from-file', in: ['path', 'query'], file: files[1] },
    ]);
    const namesFor = (to) => policy.secretsFor(request(to)).map(({ name }) => name);
    expect(['a.test:9000', 'bot.a.test:8443', 'x.a.test', 'storage.googleapis.com'].map(namesFor)).toEqual([
      ...[['API_KEY'], ['BOT_TOKEN', 'API_KEY'], [], []],
    ]);
    expect(['a.test', 'a.test:22', 'x.a.test'].map((to) => policy.inspectionOf(request(to)))).toEqual([
      'required',
      'off',
      'off',
    ]);
    expect(brief(policy.decide(request('proxy.golang.org')))).toBe('deny unlisted');
    expect(text).not.toContain('from-');
  });

  test.each([
    ['', 'x', /:3: The secret API_KEY has no value: the variable is not set/],
    ['x', '\n', /:4: The secret BOT_TOKEN has no value: .*token.txt is empty/],
    ['x', 'hunter2\nhunter3', /:4: The secret BOT_TOKEN holds a line break/],
    ['x', 'BOT_TOKEN=hunter2', /:4: .* Give the value alone/],
  ])('with the variable %j and the file %j are an error, but not to lint', async (variable, token, message) => {
    vi.stubEnv('API_KEY', variable);
    const error = await load(token).catch((error) => error);
    expect(error.message).toMatch(message);
    expect(error.message).not.toContain('hunter');
    expect((await load(token, { withoutSecrets: true })).secrets.map(({ value }) => value)).toEqual(['', '']);
  });

  test.each([
    ['PATH: {}', '"hosts" is missing'],
    ['PATH: hunter2', 'must be a set of'],
    ['PATH: { hosts: [a.test], value: hunter2 }', 'Unknown key "value"'],
    ['PATH: { hosts: ["*.com"] }', 'public suffix'],
    ['PATH: { hosts: [a.test], in: [body] }', 'Choose from: header, path, query.'],
    ['API-KEY: { hosts: [a.test] }', 'name of a variable'],
    ['PATH: { hosts: [pinned.test] }', 'the secret PATH needs it inspected'],
  ])('%s is refused', (secret, cause) => {
    const message = errorOf(`allow: [{ host: pinned.test, inspect: false }]\nsecrets:\n  ${secret}`);
    expect(message).toContain(cause);
    expect(message).not.toContain('hunter2');
  });
});
