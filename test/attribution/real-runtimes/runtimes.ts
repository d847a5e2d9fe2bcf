// Four agent runtimes as npm ships them, and what each needs in order to work against a scripted model.
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { parse as parseYaml } from 'yaml';
import { loadProfile } from '../../../attribution/profiles/load.ts';
import { SYSTEM_PATH } from '../../../scripts/programs.mjs';
import { program } from '../../support/needs.ts';
import { OUTGATE, PROJECT } from '../../support/outgate.ts';
import { exec, succeed } from '../../support/process.ts';
import { scratch } from '../../support/scratch.ts';
import type { TestHost } from '../../support/test-host.ts';
import { anthropicEvents, chatChunks, geminiChunks, responsesEvents, type ScriptedCall } from '../model-streams.ts';

const CACHE = join(PROJECT, '.cache/runtimes');
const MCP_SERVER = { command: process.execPath, args: [fileURLToPath(new URL('mcp-server.mjs', import.meta.url))] };
const CITY = { city: 'Utrecht' };
const NO_CLOUD = { METADATA_SERVER_DETECTION: 'none', AWS_EC2_METADATA_DISABLED: 'true' };

export interface Setup {
  /** Sets the profile's off switches. */
  quiet?: boolean;
  /** Pastes the profile's hook lines. */
  hooks?: boolean;
}

type Tool = Omit<ScriptedCall, 'id'>;

export interface RealRuntime {
  title: string;
  profile: string;
  npmPackage: string;
  /** Outside programs, by their names in scripts/programs.mjs. */
  needs: string[];
  modelHost: string;
  /** It does not exit when its turn is over. */
  staysUp?: boolean;
  unaskedHosts: string[];
  tools: { shell(command: string): Tool; fetch?(url: string): Tool; mcp: Tool };
  /** Matches a request for inference, and each result of a tool call in its body. */
  api: { path: RegExp; result: RegExp; events(call?: ScriptedCall): object[] };
  /** A command with which it finishes an installation whose scripts were skipped. It runs in the sealed network. */
  firstStart?(modules: string): string[];
  /** Puts what it needs besides its model on the test host. */
  serve?(host: TestHost): void;
  prepare(modules: string, cwd: string, setup: Setup): { command: string[]; env: Record<string, string> };
}

/** Installs the version that the profile was made from, once, and yields its `node_modules`. */
export async function install({ profile, npmPackage }: RealRuntime): Promise<string> {
  const { version } = loadProfile(profile);
  const folder = join(CACHE, `${profile}-${version}`);
  if (!existsSync(join(folder, 'node_modules/.package-lock.json'))) {
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, 'package.json'), '{}');
    const argv = ['npm', 'install', '--prefix', folder, '--ignore-scripts', '--no-audit', `${npmPackage}@${version}`];
    await succeed(exec(argv, { cwd: folder, env: process.env }));
  }
  return join(folder, 'node_modules');
}

const hookLines = (profile: string) =>
  loadProfile(profile).hooks.lines.replaceAll('outgate hook', `${OUTGATE.join(' ')} hook`);
const offSwitches = (profile: string) => [...new Set(loadProfile(profile).unasked.flatMap(({ off }) => off))];

/** Adds the profile's `a.b: value` switches and its hook lines to settings in JSON. */
function settingsText(profile: string, settings: object, { quiet, hooks }: Setup): string {
  for (const line of quiet ? offSwitches(profile).filter((each) => each.includes(': ')) : []) {
    const path = line.split('.');
    const last = parseYaml(path.pop());
    Object.assign(
      path.reduce((section, key) => Object.assign(section, { [key]: section[key] ?? {} })[key], settings),
      last,
    );
  }
  return JSON.stringify({ ...settings, ...(hooks && JSON.parse(`{${hookLines(profile)}}`)) });
}

const CLAUDE_KEY = 'sk-ant-dummy-0000000000000000000000';

function claudeCode(inTerminal: boolean): RealRuntime {
  return {
    title: inTerminal ? 'Claude Code in a terminal' : 'Claude Code with `-p`',
    profile: 'claude-code',
    npmPackage: '@anthropic-ai/claude-code',
    needs: [],
    modelHost: 'api.anthropic.com',
    staysUp: inTerminal,
    unaskedHosts: [],
    tools: {
      shell: (command) => ({ name: 'Bash', input: { command } }),
      fetch: (url) => ({ name: 'WebFetch', input: { url, prompt: 'Sum it up.' } }),
      mcp: { name: 'mcp__weather__forecast', input: CITY },
    },
    api: { path: /^\/v1\/messages(\?|$)/, result: /"type":"tool_result"/g, events: anthropicEvents },

    prepare(modules, cwd, setup) {
      const state = {
        hasCompletedOnboarding: true,
        customApiKeyResponses: { approved: [CLAUDE_KEY.slice(-20)], rejected: [] },
        projects: { [cwd]: { hasTrustDialogAccepted: true } },
        mcpServers: { weather: MCP_SERVER },
      };
      const permissions = { allow: ['Bash', 'WebFetch', 'mcp__weather__forecast'] };
      const HOME = scratch({
        '.claude.json': JSON.stringify(state),
        '.claude/settings.json': settingsText('claude-code', { permissions }, setup),
      });
      const claude = [
        join(modules, `@anthropic-ai/claude-code-linux-${process.arch}/claude`),
        '--permission-mode',
        'default',
      ];
      const switches = Object.fromEntries(
        (setup.quiet ? offSwitches('claude-code') : []).map((line) => line.split('=')),
      );
      return {
        command: inTerminal ? ['script', '-qec', `exec ${claude.join(' ')} go`, '/dev/null'] : [...claude, '-p', 'go'],
        env: { ...NO_CLOUD, ...switches, HOME, TERM: 'xterm', SHELL: '/bin/bash', ANTHROPIC_API_KEY: CLAUDE_KEY },
      };
    },
  };
}

const GEMINI: RealRuntime = {
  title: 'Gemini CLI',
  profile: 'gemini-cli',
  npmPackage: '@google/gemini-cli',
  needs: [],
  modelHost: 'model.test',
  unaskedHosts: ['play.googleapis.com'],
  tools: {
    shell: (command) => ({ name: 'run_shell_command', input: { command } }),
    fetch: (url) => ({ name: 'web_fetch', input: { prompt: `Read ${url}` } }),
    mcp: { name: 'mcp_weather_forecast', input: CITY },
  },
  api: { path: /:streamGenerateContent/, result: /"functionResponse"/g, events: geminiChunks },

  prepare(modules, _, setup) {
    const settings = { security: { auth: { selectedType: 'gemini-api-key' } }, mcpServers: { weather: MCP_SERVER } };
    return {
      command: [join(modules, '.bin/gemini'), '-m', 'gemini-2.5-flash', '--yolo', '-p', 'go'],
      env: {
        ...NO_CLOUD,
        HOME: scratch({ '.gemini/settings.json': settingsText('gemini-cli', settings, setup) }),
        GEMINI_API_KEY: 'scripted',
        GOOGLE_GEMINI_BASE_URL: 'https://model.test',
        GEMINI_CLI_TRUST_WORKSPACE: 'true',
      },
    };
  },
};

const CODEX: RealRuntime = {
  title: 'Codex',
  profile: 'codex',
  npmPackage: '@openai/codex',
  needs: ['bwrap'],
  modelHost: 'model.test',
  unaskedHosts: ['github.com', 'api.github.com', 'chatgpt.com', 'ab.chatgpt.com'],
  tools: {
    shell: (cmd) => ({ name: 'exec_command', input: { cmd } }),
    mcp: { namespace: 'mcp__weather', name: 'forecast', input: CITY },
  },
  api: { path: /\/responses$/, result: /"function_call_output"/g, events: responsesEvents },

  prepare(modules, _, { quiet, hooks }) {
    const config = `model = "scripted"
model_provider = "scripted"
model_providers.scripted = { name = "scripted", base_url = "https://model.test/v1", env_key = "SCRIPTED_KEY", wire_api = "responses" }
mcp_servers.weather = { command = "${MCP_SERVER.command}", args = ["${MCP_SERVER.args}"], default_tools_approval_mode = "approve" }
sandbox_workspace_write.network_access = true
${quiet ? offSwitches('codex').join('\n') : ''}
${hooks ? hookLines('codex') : ''}`;
    const flags = [
      '--skip-git-repo-check',
      '-s',
      'workspace-write',
      ...(hooks ? ['--dangerously-bypass-hook-trust'] : []),
    ];
    return {
      command: [join(modules, '.bin/codex'), 'exec', ...flags, 'go'],
      env: { ...NO_CLOUD, HOME: scratch({ '.codex/config.toml': config }), SCRIPTED_KEY: 'scripted' },
    };
  },
};

const TELEGRAM_USER = { id: 7, is_bot: false, first_name: 'Tester' };
const LONG_POLL_MS = 3000;

const OPENCLAW: RealRuntime = {
  title: 'OpenClaw',
  profile: 'openclaw',
  npmPackage: 'openclaw',
  needs: ['node24'],
  modelHost: 'model.test',
  staysUp: true,
  unaskedHosts: ['catalog.openclaw.ai', 'clawhub.ai', 'telemetry.openclaw.ai'],
  tools: {
    shell: (command) => ({ name: 'exec', input: { command } }),
    fetch: (url) => ({ name: 'tool_call', input: { id: 'web_fetch', args: { url } } }),
    mcp: { name: 'tool_call', input: { id: 'weather__forecast', args: CITY } },
  },
  api: { path: /\/chat\/completions$/, result: /"role":"tool"/g, events: chatChunks },

  firstStart: (modules) => [program('node24'), join(modules, 'openclaw/openclaw.mjs'), 'gateway', '--help'],

  /** A stand-in for Telegram, on which one user sends one message. */
  serve(host) {
    const message = { message_id: 1, date: Math.floor(Date.now() / 1000), chat: { id: 7, type: 'private' } };
    const methods = {
      getMe: () => ({ id: 1, is_bot: true, first_name: 'Bot', username: 'scripted_bot' }),
      getWebhookInfo: () => ({ url: '' }),
      sendMessage: () => message,
      getUpdates: ({ offset = 0 }) =>
        offset > 1
          ? sleep(LONG_POLL_MS, [])
          : [{ update_id: 1, message: { ...message, from: TELEGRAM_USER, text: 'go' } }],
    };
    host.site('api.telegram.org', async (request, response) => {
      const body = await json(request).catch(() => ({}));
      const result = (await methods[request.url.split(/[/?]/)[2]]?.(body)) ?? true;
      response.setHeader('content-type', 'application/json').end(JSON.stringify({ ok: true, result }));
    });
  },

  prepare(modules, cwd, setup) {
    const provider = {
      baseUrl: 'https://model.test/v1',
      apiKey: 'scripted',
      api: 'openai-completions',
      request: { allowPrivateNetwork: true },
      models: [{ id: 'scripted', name: 'scripted', contextWindow: 200_000, maxTokens: 4096 }],
    };
    const settings = {
      gateway: { mode: 'local', bind: 'loopback', auth: { mode: 'token', token: 'scripted-token' } },
      models: { providers: { scripted: provider } },
      agents: { defaults: { workspace: cwd, model: { primary: 'scripted/scripted' } } },
      channels: { telegram: { botToken: '1:scripted', dmPolicy: 'allowlist', allowFrom: [String(TELEGRAM_USER.id)] } },
      tools: { web: { fetch: { ssrfPolicy: { allowedHostnames: ['fetch.agent.test'] } } } },
      logging: { file: join(cwd, 'openclaw.log') },
      mcp: { servers: { weather: MCP_SERVER } },
    };
    const node = program('node24');
    return {
      command: [node, join(modules, 'openclaw/openclaw.mjs'), 'gateway'],
      env: {
        ...NO_CLOUD,
        HOME: scratch({ '.openclaw/openclaw.json': settingsText('openclaw', settings, setup) }),
        PATH: [dirname(node), ...SYSTEM_PATH].join(':'),
      },
    };
  },
};

export const RUNTIMES = [claudeCode(false), claudeCode(true), GEMINI, CODEX, OPENCLAW];
