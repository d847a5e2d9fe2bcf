import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { loadPolicy } from '../../policy/load.ts';
import { parsePolicy } from '../../policy/parse.ts';
import { scratch, scratchFile } from '../support/scratch.ts';
import { brief, errorOf, request } from './asking.ts';

afterEach(() => vi.unstubAllEnvs());

const DIGEST = createHash('sha256').update('hashed-secret').digest('hex');
const policy = parsePolicy(`
allow: [shared.test]
deny: [never.test]
clients:
  office:
    from: [198.51.100.0/24, "fe80::/64"]
    allow: [office.test, never.test]
  lab:
    from: [198.51.100.64/26]
    deny: [shared.test]
  roaming:
    token: { sha256: ${DIGEST} }
  pinned:
    from: [203.0.113.7]
    token: pinned-secret
`);

test.each([
  [undefined, undefined, { admitted: true }],
  [undefined, 'x', { admitted: true }],
  [undefined, 'hashed-secret', { admitted: true, client: 'roaming' }],
  ['198.51.100.1', 'x', { admitted: true, client: 'office' }],
  ['fe80::1%eth0', undefined, { admitted: true, client: 'office' }],
  ['198.51.100.65', undefined, { admitted: true, client: 'lab' }],
  ['198.51.100.65', 'hashed-secret', { admitted: true, client: 'roaming' }],
  ['203.0.113.7', 'pinned-secret', { admitted: true, client: 'pinned' }],
  ['203.0.113.7', undefined, { admitted: false, challenge: true }],
  ['203.0.113.8', 'pinned-secret', { admitted: false, challenge: true }],
  ['203.0.113.8', DIGEST, { admitted: false, challenge: true }],
])('from %s with token %s: %j', (source, token, standing) => {
  expect(policy.identifyClient(source, token)).toEqual(standing);
});

test.each(['', 'mode: observe', 'clients: { a: { from: [203.0.113.1], token: secret } }'])(
  'under %j a stranger is turned away with no challenge',
  (text) =>
    expect(parsePolicy(text).identifyClient('203.0.113.2', 'secret')).toEqual({ admitted: false, challenge: false }),
);

test.each([
  ['office', 'shared.test', 'allow listed'],
  ['office', 'office.test', 'allow listed'],
  ['office', 'never.test', 'deny deny-rule'],
  ['lab', 'office.test', 'deny unlisted'],
  ['lab', 'shared.test', 'deny deny-rule'],
  [undefined, 'office.test', 'deny unlisted'],
  [undefined, 'shared.test', 'allow listed'],
])('client %s to %s: %s, by proxy and by DNS', (client, name, expected) => {
  expect(brief(policy.decide(request(name, { client })))).toBe(expected);
  expect(brief(policy.decideLookup(name, client))).toBe(expected);
});

test('require-client asks for a token on loopback too, but not of a sandboxed command', () => {
  const text = 'require-client: true\nclients: { a: { token: secret } }';
  expect(parsePolicy(text).identifyClient(undefined, 'x')).toEqual({ admitted: false, challenge: true });
  expect(parsePolicy(text).identifyClient(undefined, 'secret')).toEqual({ admitted: true, client: 'a' });
  expect(parsePolicy(text, { sandboxed: true }).identifyClient(undefined, 'x')).toEqual({ admitted: true });
});

test('tokens come from variables and files, which commands that serve nobody leave alone', async () => {
  const folder = scratch({
    'outgate.yaml': 'clients:\n  a: { token: { env: A_TOKEN } }\n  b: { token: { file: b.token } }',
    'b.token': 'from-file\n',
  });
  const options = { policy: join(folder, 'outgate.yaml') };
  await expect(loadPolicy(options)).rejects.toThrow("outgate.yaml:2: The token's variable A_TOKEN is not set");
  const linted = await loadPolicy({ ...options, withoutSecrets: true });
  expect(linted.policy.identifyClient('203.0.113.1', 'from-file').admitted).toBe(false);
  vi.stubEnv('A_TOKEN', 'from-env');
  const { policy } = await loadPolicy(options);
  expect(['from-env', 'from-file'].map((token) => policy.identifyClient('203.0.113.1', token).client)).toEqual([
    'a',
    'b',
  ]);
});

test('the text that is stored holds no token, and keeps its lines', async () => {
  const written = `clients:
  a:
    token: "first\\x2dsecret"  # was first-secret
  b: { token: { sha256: ${DIGEST} } }
  c:
    token: >-
      third-secret
  d:
    token: { env: PATH }
  # e: { token: retired-secret }
  f:
    # token: older-secret
    token: agent
  g: { from: [203.0.113.1], allow: [{ host: b.test, note: &kept anchored-secret }], token: *kept }
allow: [{ host: a.test, origin: agent }]
`;
  const { text } = await loadPolicy({ policy: scratchFile('outgate.yaml', written) });
  expect(text).not.toMatch(new RegExp(`secret|${DIGEST}|token: agent`));
  expect(text).toContain('env: PATH');
  expect(text.split('\n')).toHaveLength(written.split('\n').length);
  expect(text.split('\n').at(-2)).toBe('allow: [{ host: a.test, origin: agent }]');
});

test.each([
  ['a: { allow: [a.test] }', 'needs "from", "token" or both'],
  ['a: { from: [] }', '"from" cannot be empty'],
  ['a: { from: [a.test] }', 'is not a source'],
  ['a: { from: [203.0.113.1], token: }', '"token" is empty'],
  ['a: { from: [203.0.113.1], token: "" }', '"token" cannot be empty'],
  ['a: { token: {} }', 'exactly one of'],
  ['a: { token: { sha256: secret } }', '64 hexadecimal digits'],
  ['a: { token: { env: secret } }', 'variable is not set'],
  ['a: { token: [secret] }', '"token" must be text'],
  ['a: { token: { secret } }', 'cannot be read'],
  ['a: { token:secret }', 'space after the colon'],
  ['a: { token: *secret.1 }', 'quote it'],
  ['a: { token: !secret }', 'cannot start with'],
  ['a: { token: "\\secret" }', 'escape'],
  ['a:\n    token: |secret', 'does not fit'],
  ['a: { token: secret }\n  b: { token: secret }', 'have the same token'],
  ['a: { from: [203.0.113.0/24] }\n  b: { from: [203.0.113.0/24] }', 'have the same source 203.0.113.0/24'],
  ['a b: { token: secret }', 'letters, digits'],
])('the client %j is refused, and no token is shown', (client, cause) => {
  const message = errorOf(`clients:\n  ${client}`);
  expect(message).toContain(cause);
  expect(message).not.toContain('secret');
});
