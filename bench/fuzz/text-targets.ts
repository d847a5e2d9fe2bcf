import assert from 'node:assert/strict';
import { posix } from 'node:path';
import { unescape as decode } from 'node:querystring';
import { formatHookMessage, parseHookMessage } from '../../attribution/hooks/message.ts';
import { UsageError } from '../../core/errors.ts';
import { parseHost } from '../../policy/host.ts';
import { parsePolicy } from '../../policy/parse.ts';
import { parseTarget } from '../../policy/rules/parse-target.ts';
import { formatTarget } from '../../policy/rules/pattern.ts';
import { HOST_SAMPLES, type Target } from './fuzz.ts';
import { judge } from './promises.ts';

/** A hook's fields are stored with every event of the tool call. */
const MAX_STORED_HOOK_CHARACTERS = 16_384;

export const hookJson: Target = {
  name: 'hook-json',
  samples: [
    {
      hook_event_name: 'PreToolUse',
      tool_name: 'Bash',
      tool_use_id: 't1',
      tool_input: { command: 'curl https://u:p@a.test/x' },
    },
    { hook_event_name: 'pre_tool_call', tool_name: 'web', session_id: 7, extra: { tool_call_id: 'c', turn_id: 't' } },
    { hook_event_name: 'AfterTool', tool_name: 'web_fetch', tool_input: { urls: [['http://[2001:db8::7]/', null]] } },
    { hook_event_name: 'Stop', session_id: 's' },
  ].map((hook) => Buffer.from(JSON.stringify(hook))),
  check(input) {
    const hook = parseHookMessage(input.toString());
    if (!hook) return 'ignored';
    const forwarded = formatHookMessage(hook);
    assert.ok(JSON.stringify(hook).length <= MAX_STORED_HOOK_CHARACTERS, 'a hook is kept at any size');
    assert.deepEqual(parseHookMessage(forwarded), hook, 'the hook changes on its way through "outgate hook"');
    return hook.phase;
  },
};

export const host: Target = {
  name: 'host',
  samples: HOST_SAMPLES,
  check(input) {
    const written = input.toString();
    const parsed = parseHost(written);
    if (parsed) assert.deepEqual(parseHost(parsed.text), parsed, 'the canonical form is not its own');
    return judge(parsed, 443, written);
  },
};

/** The reading, or nothing where it was refused with a message for the user. Any other error is a crash. */
function unlessRefused<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof UsageError) return undefined;
    throw error;
  }
}

export const rule: Target = {
  name: 'rule',
  samples: [
    ...['*.allowed.test:22', '.Bücher.test.', 'https://allowed.test:8443/', 'ssh://git@allowed.test/a'],
    ...[
      '192.0.2.0/24:80-90',
      '[2001:db8::/32]:22',
      '::ffff:192.0.2.0/120',
      '192.0.2.*',
      'a*b.allowed.test',
      '||a.test^',
      '19-2.',
    ],
  ].map((text) => Buffer.from(text)),
  check(input) {
    const target = unlessRefused(() => parseTarget(input.toString()));
    if (!target) return 'refused';
    assert.deepEqual(parseTarget(formatTarget(target)), target, 'the rule reads differently once it is printed');
    return target.pattern.kind;
  },
};

const PATH_RULES = parsePolicy(`
allow: [{ host: allowed.test, paths: [/public/**] }, open.test, { host: registry.test, packages: [boto3] }]
deny: [{ host: open.test, paths: [/secret/**] }]`);

/** What servers make of a path: they decode it once or twice, and may drop parameters or turn backslashes round. */
function servedPaths(target: string): string[] {
  const [path = ''] = target.split('?');
  const decoded = [path, path.replace(/;[^/]*/g, '')].flatMap((one) => [decode(one), decode(decode(one))]);
  return decoded.flatMap((one) => [one, one.replaceAll('\\', '/')]).map((one) => `${posix.normalize(one)}/`);
}

export const requestPath: Target = {
  name: 'request-path',
  samples: [
    ...[
      '/public/a/b.txt?x=/secret',
      '/public/%2e%2e/secret/a',
      '/public/..;x/secret',
      '//secret/a',
      '/public/a%2fb;v=1',
    ],
    ...[
      '/%73ecret%5ca',
      '/public/%252e/%c3%a9',
      '/simple/boto3/',
      '/maven2/org/a/b/1.0/b-1.0.jar',
      '/@a%2fb/-/b-1.0.0.tgz',
    ],
  ].map((text) => Buffer.from(text)),
  check(input) {
    const http = { method: 'GET', target: input.toString('latin1') };
    const passes = (text: string) =>
      PATH_RULES.decide({ host: { kind: 'name', text }, port: 443, origin: 'agent', http }).verdict === 'allow';
    const served = servedPaths(http.target);
    const [isPublic, isNotSecret, isListed] = ['allowed.test', 'open.test', 'registry.test'].map(passes);
    if (isPublic)
      assert.ok(
        served.every((path) => path.startsWith('/public/')),
        'a path leaves its allow rule',
      );
    if (isNotSecret) assert.ok(!served.some((path) => path.startsWith('/secret/')), 'a path gets past a deny rule');
    if (isListed) return 'package';
    return isPublic ? 'allowed' : isNotSecret ? 'unlisted' : 'denied';
  },
};

const UNLISTED = { host: { kind: 'name', text: 'elsewhere.example' }, port: 443, origin: 'agent' } as const;

export const policyFile: Target = {
  name: 'policy-file',
  share: 1 / 20,
  samples: [
    'mode: enforce\nallow:\n  - "*.allowed.test"\n  - host: a.test\n    ports: [22]\n    origin: agent\ndeny: [b.test]\n',
    'Allow: &all [{ preset: pypi }]\nclients:\n  ci: { from: [192.0.2.0/24], token: t0, deny: *all } # ci\n',
  ].map((text) => Buffer.from(text)),
  check(input) {
    const policy = unlessRefused(() => parsePolicy(input.toString()));
    if (!policy) return 'refused';
    assert.equal(policy.decide(UNLISTED).verdict, 'deny', 'a typo opened an unrelated host');
    return 'loaded';
  },
};
