import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { loadProfile } from '../../../attribution/profiles/load.ts';
import { builtInProfiles, detectProfile } from '../../../attribution/profiles/profile.ts';
import { switchesSet } from '../../../attribution/profiles/switches.ts';
import { scratch } from '../../support/scratch.ts';

const folder = mkdtempSync(join(tmpdir(), 'outgate-profile-'));
afterAll(() => rmSync(folder, { recursive: true }));

function fileWith(content) {
  const file = join(folder, 'mine.yaml');
  writeFileSync(file, content);
  return file;
}

test('five runtimes are built in, each with a tool marker', () => {
  const marked = builtInProfiles().filter(({ tools }) => tools.length > 0);
  expect(marked.map(({ name }) => name)).toEqual(['claude-code', 'codex', 'gemini-cli', 'hermes', 'openclaw']);
});

test.each([
  ['hermes gateway', 'hermes'],
  ['/opt/venv/bin/python3.12 -u /opt/venv/bin/hermes gateway', 'hermes'],
  ['python -m hermes_cli.main gateway run', 'hermes'],
  ['uv run --with x hermes', 'hermes'],
  ['env A=b timeout 60 claude -p go', 'claude-code'],
  ['node /usr/lib/node_modules/@anthropic-ai/claude-code/cli.js', 'claude-code'],
  ['npx -y @openai/codex@0.177.3 exec', 'codex'],
  ['node --max-old-space-size=4096 /usr/bin/gemini', 'gemini-cli'],
  ['openclaw-gateway', 'openclaw'],
  ['vim hermes', undefined],
  ['pip install hermes', undefined],
  ['python /home/hermes/job.py', undefined],
  ['bash -c codex', undefined],
])('%s is detected as %s', (command, name) => {
  expect(detectProfile(command.split(' '))?.name).toBe(name);
});

test("today's Hermes launcher is detected, and a shell that merely quotes it is not", () => {
  const code = 'import sys\nfrom hermes_cli.main import main\nsys.exit(main())';
  expect(detectProfile(['python3', '-I', '-c', code, 'gateway'])?.name).toBe('hermes');
  expect(detectProfile(['bash', '-c', `grep "${code}" x`])).toBeUndefined();
});

test.each([
  [
    'claude-code',
    {},
    [],
    { CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: 'true' },
    'CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1',
  ],
  [
    'claude-code',
    { '.claude/settings.json': '{"env": {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}}' },
    [],
    {},
    'CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1',
  ],
  [
    'codex',
    { '.codex/config.toml': '[features]\nplugins = false\n[analytics]\nenabled = true' },
    [],
    {},
    'features.plugins=false',
  ],
  [
    'codex',
    { '.codex/config.toml': 'features.plugins = false' },
    ['--config', 'model=m'],
    {},
    'features.plugins=false',
  ],
  ['codex', { '.codex/config.toml': '= broken' }, ['-c', 'analytics.enabled=false'], {}, 'analytics.enabled=false'],
  [
    'hermes',
    { '.hermes/config.yaml': 'lsp:\n  enabled: false\n# curator: { enabled: false }' },
    [],
    {},
    'lsp.enabled: false',
  ],
])('a switch that %s has set is found: %j', (name, files, argv, env, setting) => {
  expect(switchesSet(loadProfile(name), argv, { ...env, HOME: scratch(files) })).toEqual([setting]);
});

test('hook lines need no shell', () => {
  const commands = builtInProfiles().flatMap(({ hooks }) => hooks?.lines.match(/outgate hook[^"\n]*/g) ?? []);
  expect(new Set(commands)).toEqual(new Set(['outgate hook']));
});

test("a user's own profile is read from its file", () => {
  const profile = loadProfile(fileWith('\ufeffname: mine\r\ntitle: Mine\r\ntools: [{ env: MY_TOOL }]\r\n'));
  expect(profile).toMatchObject({ name: 'mine', tools: [{ env: 'MY_TOOL' }], unasked: [] });
});

test.each([
  ['name: mine\ntitle: Mine\ntool: []\n', /mine\.yaml:3: Unknown key "tool"/],
  ['name: mine\ntitle: Mine\ntools:\n  - env: A B\n', /mine\.yaml:4: "env" must be NAME or NAME=value/],
  ['name: mine\ntitle: [\n', /mine\.yaml:\d: /],
])('a faulty profile is refused with its line: %j', (content, message) => {
  expect(() => loadProfile(fileWith(content))).toThrow(message);
});

test('an unknown name lists the known ones', () => {
  expect(() => loadProfile('hermse')).toThrow(/one of: claude-code, codex/);
});
