import { describe, expect, test } from 'vitest';
import { parsePolicy } from '../../../policy/parse.ts';
import { brief, errorOf, host, httpRequest, request } from '../asking.ts';

const RULES = `
allow:
  - { host: api.test, methods: [get, HEAD], paths: [/v1/items/**, /status, /users/*/avatar-*.png] }
  - { host: api.test, methods: [POST], paths: [/v1/search], origin: agent }
  - { host: git.test, read-only: true }
  - { host: lab.test, paths: [/projects/group%2Fproject/**, /@scope/**, /Bücher/**, /files/a%2Ab] }
  - open.test
deny:
  - { host: open.test, paths: [/admin/**, /debug] }
  - { host: open.test, methods: [DELETE] }
`;
const policy = parsePolicy(RULES);
const ask = (line, fields) => brief(policy.decide(httpRequest(line, fields)));

test.each([
  ['GET https://api.test/v1/items', 'allow listed'],
  ['HEAD https://api.test/v1/items/1/parts/', 'allow listed'],
  ['GET http://api.test/status?path=/../admin', 'allow listed'],
  ['GET https://api.test/users/7/avatar-64.png', 'allow listed'],
  ['GET https://api.test/users/7/8/avatar-64.png', 'deny request'],
  ['GET https://api.test/users//avatar-64.png', 'deny request'],
  ['GET https://api.test/v1/itemsx', 'deny request'],
  ['GET https://api.test/status/x', 'deny request'],
  ['GET https://api.test/Status', 'deny request'],
  ['GET https://api.test/other?/status', 'deny request'],
  ['PUT http://api.test/v1/items/1', 'deny request'],
  ['POST https://api.test/v1/search', 'deny request'],
  ['GET https://api.test:8443/status', 'deny port'],
  ['GET https://open.test/administrators', 'allow listed'],
  ['GET https://open.test/admin', 'deny deny-rule'],
  ['DELETE https://open.test/x', 'deny deny-rule'],
])('%s: %s', (line, expected) => expect(ask(line)).toBe(expected));

test('methods and paths of different rules do not combine', () => {
  expect(ask('POST https://api.test/v1/search', { origin: 'agent' })).toBe('allow listed');
  expect(ask('POST https://api.test/status', { origin: 'agent' })).toBe('deny request');
  expect(ask('GET https://api.test/v1/search', { origin: 'agent' })).toBe('deny request');
});

test('a host with request rules resolves and connects, and a refusal names the rule and the cause', () => {
  for (const name of ['api.test', 'open.test']) {
    expect([policy.decideLookup(name), policy.decide(request(name))].map(brief)).toEqual(Array(2).fill('allow listed'));
  }
  expect(policy.decide(httpRequest('PUT https://api.test/status'))).toMatchObject({
    rule: 'api.test (outgate.yaml:3)',
    detail: 'the rule allows only GET and HEAD',
  });
});

test('observe lifts what an allow rule leaves out, and no deny rule', () => {
  const observing = parsePolicy(RULES, { observe: true });
  const lines = ['PUT https://api.test/status', 'GET https://open.test/admin'];
  expect(lines.map((line) => brief(observing.decide(httpRequest(line))))).toEqual([
    'would-deny request',
    'deny deny-rule',
  ]);
});

describe('a path is never judged as one and served as another', () => {
  test.each([
    ...[
      '../secret',
      '%2e%2e/secret',
      '%2E./secret',
      '..%2fsecret',
      '%2e%2e%2fsecret',
      '%252e%252e/secret',
      '..;x/secret',
    ],
    ...[
      '..%3bx/secret',
      'a/..\\..\\secret',
      '..%5csecret',
      '..%20/secret',
      '%c0%ae%c0%ae/secret',
      '%u002e%u002e/secret',
    ],
    ...[
      '%ef%bc%8e%ef%bc%8e/secret',
      '．．/secret',
      '%%32%65%%32%65/secret',
      '..%00/secret',
      '.%09./secret',
      '..',
      '..#',
    ],
    '%e2%80%ae%e2%80%ae/secret%25',
    `%${'25'.repeat(50)}2e./secret`,
  ])('/v1/items/%s leaves an allowed folder', (rest) => {
    expect(ask(`GET https://api.test/v1/items/${rest}`)).toBe('deny request');
  });

  test('/./ passes only where the path is allowed with it and without it', () => {
    const paths = ['/v1/items/./1', '/v1/./items/1', '/users/./avatar-1.png', '/v1/items/./../secret'];
    const verdicts = paths.map((path) => ask(`GET https://api.test${path}`));
    expect(verdicts).toEqual(['allow listed', 'deny request', 'deny request', 'deny request']);
  });

  test.each([
    ...['//v1/items/1', '/v1//items/1', '/v1/items;x/1', '/v1%2fitems/1', '/users/a%2fb/avatar-1.png'],
    ...['/users/7/avatar-key;.png', '/users/7/avatar-key%3f.png', '/users/7/avatar-key#.png', '/users/;/avatar-1.png'],
  ])('%s is allowed by only some readings', (path) => expect(ask(`GET https://api.test${path}`)).toBe('deny request'));

  test.each([
    ...[
      '//admin/x',
      '///admin',
      '/ADMIN/x',
      '/%61dmin/x',
      '/%2561dmin',
      '/admin%2fx',
      '/admin\\x',
      '/admin;x/y',
      '/;x/admin',
    ],
    ...[
      '/x/../admin',
      '/./admin',
      '/debug/',
      '/debug.',
      '/debug%20',
      '/debug#x',
      '/debug%3fx',
      '//host/debug',
      '/ａdmin',
    ],
  ])('%s may reach a denied path', (path) => expect(ask(`GET https://open.test${path}`)).toBe('deny deny-rule'));

  test.each([
    'api.test/v1/items/a//b',
    'api.test/v1/items/a%2Fb;v=1',
    'api.test/v1/%69tems/caf%C3%A9%20100%25',
    'api.test/v1/items/caf%e9',
    'api.test/v1/items/main...topic/.well-known/a..b',
    'lab.test/projects/group%2fproject/issues',
    'api.test/v1/items/%E4%B8%80%2F%E4%B8%AE',
    'lab.test/@scope%2fname',
    'lab.test/B%C3%BCcher/1',
    'lab.test/files/a*b',
    'open.test/web/2020/https://site.test/admin',
  ])('%s stays within the rules however it is read', (url) => expect(ask(`GET https://${url}`)).toBe('allow listed'));

  test('%2A in a rule is a star, and no wildcard', () => {
    expect(ask('GET https://lab.test/files/axb')).toBe('deny request');
  });

  test.each([
    ['GET https://api.test/status', { 'x-http-method-override': 'delete' }, 'deny request'],
    ['GET https://api.test/status?_method=DELETE', {}, 'deny request'],
    ['GET https://api.test/status', { 'x-original-url': '/secret' }, 'deny request'],
    ['GET https://api.test/status', { upgrade: 'h2c' }, 'deny request'],
    ['GET https://api.test/status', { upgrade: 'websocket' }, 'allow listed'],
    ['POST https://open.test/x', { 'x-http-method': 'DELETE' }, 'deny deny-rule'],
    ['GET https://open.test/x', { upgrade: 'h2c' }, 'deny deny-rule'],
  ])('%s with %j: %s', (line, headers, expected) => expect(ask(line, { headers })).toBe(expected));
});

test.each([
  ['GET /team/repo.git/info/refs?service=git-upload-pack', {}, 'allow listed'],
  ['POST /team/repo.git/git-upload-pack', {}, 'allow listed'],
  ['OPTIONS /x', {}, 'allow listed'],
  ['GET /team/repo.git/info/refs?service=git-receive-pack', {}, 'deny request'],
  ['POST /team/repo.git/git-receive-pack', {}, 'deny request'],
  ['POST /team/repo.git/git-receive-pack?/git-upload-pack', {}, 'deny request'],
  ['POST /team/repo.git/git-receive-pack;/git-upload-pack', {}, 'deny request'],
  ['POST /team/repo.git/git-receive-pack%3f/git-upload-pack', {}, 'deny request'],
  ['PUT /team/repo.git/git-upload-pack', {}, 'deny request'],
  ['GET /socket', { upgrade: 'websocket' }, 'deny request'],
  ['GET /socket', { ':protocol': 'websocket' }, 'deny request'],
])('read-only, %s %j: %s', (line, headers, expected) => {
  expect(ask(line.replace(' ', ' https://git.test'), { headers })).toBe(expected);
});

test("an address rule's paths hold for a name that resolves to it, and a name's for a tunnel that greets it", () => {
  const policy = parsePolicy(`
allow: [a.test, 203.0.113.1, { host: 10.0.0.1, methods: [GET] }]
deny: [{ host: 198.51.100.0/24, paths: [/admin] }, { host: b.test, paths: [/admin] }]`);
  const at = (line, address) => brief(policy.vetAddress(httpRequest(line), host(address)));
  expect(at('GET https://a.test/admin', '198.51.100.1')).toBe('deny deny-rule');
  expect(at('GET https://a.test/', '198.51.100.1')).toBe('passes');
  expect(at('PUT https://a.test/', '10.0.0.1')).toBe('deny private-address');
  expect(at('GET https://a.test/', '10.0.0.1')).toBe('passes');
  expect(brief(policy.vetServerName(httpRequest('GET https://203.0.113.1/admin'), host('b.test')))).toBe(
    'deny deny-rule',
  );
});

test.each([
  ['GET /proxy-golang-org-prod/0123-example.test:mod-v1.0.0.zip?Signature=x', 'allow listed'],
  ['PUT /proxy-golang-org-prod/x', 'deny request'],
  ['GET /a-strangers-bucket/x', 'deny request'],
])("the go preset opens Google's storage only to read modules. %s: %s", (line, expected) => {
  const attempt = httpRequest(line.replace(' ', ' https://storage.googleapis.com'));
  expect(brief(parsePolicy('allow: [preset:go]').decide(attempt))).toBe(expected);
  expect(brief(parsePolicy('allow: [{ preset: go, inspect: false }]').decide(attempt))).toBe('deny unlisted');
});

test.each([
  ['methods: [PSOT]', 'Write "POST".'],
  ['methods: [GET POST]', 'is not an HTTP method'],
  ['methods: ["*"]', 'Leave "methods" out'],
  ['methods: []', 'cannot be empty'],
  ['methods: GET', 'must be a list'],
  ['method: [GET]', 'Write "methods".'],
  ['readonly: true', 'Write "read-only".'],
  ['paths: [v1/**]', 'Write /v1/**.'],
  ['paths: [/v1**]', 'whole segment'],
  ['paths: ["/v1?key=secret"]', 'the query is no part'],
  ['paths: [https://u:secret@a.test/v1]', 'cannot be a URL'],
  ['paths: ["/users/{id}"]', 'Write * for a segment'],
  ['paths: [/a /b]', 'each path by itself'],
  ['paths: [/a/../b]', 'nothing fits it'],
  ['packages: [boto3==1.34]', 'no version: boto3.'],
  ['packages: ["@scope/name@2"]', 'no version: @scope/name.'],
  ['packages: [@scope/name]', 'Write "@scope/name".'],
  ['packages: ["org.example:core:1.0"]', 'no version: org.example:core.'],
  ['read-only: true, inspect: false', 'need inspection'],
  ['packages: [a], inspect: false', 'need inspection'],
])('the keys %s are refused with their line and fix', (keys, fix) => {
  const message = errorOf(`allow:\n  - { host: a.test, ${keys} }`);
  expect(message).toMatch(/^outgate\.yaml:2: [^\n]*$/);
  expect(message).toContain(fix);
  expect(message).not.toContain('secret');
});

test.each([
  ['GET', { x_http_method_override: 'DELETE' }],
  ['GET', { 'x_original-url': '/admin' }],
  ['CONNECT', {}],
])('%s with %j could be served as another request, and passes no request rule', (method, headers) => {
  const decide = (to) => brief(policy.decide({ ...request(to), http: { method, target: '/status', headers } }));
  expect([decide('api.test'), decide('open.test')]).toEqual(['deny request', 'deny deny-rule']);
});
