// Gemini CLI and Codex as npm ships them, each with a scripted model that has it run one shell command a turn.
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import type { RequestListener } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { parse as parseYaml } from 'yaml';
import { loadProfile } from '../../attribution/profiles/load.ts';
import { OUTGATE, PROJECT } from '../support/outgate.ts';
import { exec, succeed } from '../support/process.ts';
import { scratch } from '../support/scratch.ts';

const CACHE = join(PROJECT, '.cache/runtimes');

export interface Setup {
  /** Sets the profile's off switches. */
  quiet?: boolean;
  /** Pastes the profile's hook lines. */
  hooks?: boolean;
}

/** A shell command, or a URL for the runtime's in-process fetch tool. */
export type Step = string | URL;

export interface RealRuntime {
  profile: string;
  npmPackage: string;
  unaskedHosts: string[];
  model(steps: Step[]): RequestListener;
  prepare(folder: string, setup: Setup): { command: string[]; env: Record<string, string> };
}

/** Installs the version that the profile was made from, once, and yields its folder of commands. */
export async function install({ profile, npmPackage }: RealRuntime): Promise<string> {
  const { version } = loadProfile(profile);
  const folder = join(CACHE, `${profile}-${version}`);
  if (!existsSync(join(folder, 'node_modules/.package-lock.json'))) {
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, 'package.json'), '{}');
    const argv = ['npm', 'install', '--prefix', folder, '--ignore-scripts', '--no-audit', `${npmPackage}@${version}`];
    await succeed(exec(argv, { cwd: folder, env: process.env }));
  }
  return join(folder, 'node_modules/.bin');
}

const NO_CLOUD = { METADATA_SERVER_DETECTION: 'none', AWS_EC2_METADATA_DISABLED: 'true' };

const hookLines = (profile: string) =>
  loadProfile(profile).hooks.lines.replaceAll('outgate hook', `${OUTGATE.join(' ')} hook`);
const offSwitches = (profile: string) => [...new Set(loadProfile(profile).unasked.flatMap(({ off }) => off))];

function streamEvents(response, events: { type?: string }[]): void {
  response.setHeader('content-type', 'text/event-stream');
  response.end(
    events.map((event) => `${event.type ? `event: ${event.type}\n` : ''}data: ${JSON.stringify(event)}\n\n`).join(''),
  );
}

export const GEMINI: RealRuntime = {
  profile: 'gemini-cli',
  npmPackage: '@google/gemini-cli',
  unaskedHosts: ['play.googleapis.com'],

  model: (steps) => async (request, response) => {
    const body = await text(request);
    if (!request.url.includes('streamGenerateContent')) return void response.writeHead(400).end('{}');
    const step = steps[body.split('"functionResponse"').length - 1];
    const functionCall =
      step instanceof URL
        ? { name: 'web_fetch', args: { prompt: `Read ${step}` } }
        : { name: 'run_shell_command', args: { command: step } };
    const content = { role: 'model', parts: [step ? { functionCall } : { text: 'Done.' }] };
    streamEvents(response, [{ candidates: [{ content, finishReason: 'STOP' }] } as object]);
  },

  prepare(folder, { quiet, hooks }) {
    const settings = { security: { auth: { selectedType: 'gemini-api-key' } } };
    if (hooks) Object.assign(settings, JSON.parse(`{${hookLines('gemini-cli')}}`));
    for (const line of quiet ? offSwitches('gemini-cli') : []) {
      const [section, setting] = line.split('.');
      settings[section] = parseYaml(setting);
    }
    return {
      command: [join(folder, 'gemini'), '-m', 'gemini-2.5-flash', '--yolo', '-p', 'go'],
      env: {
        ...NO_CLOUD,
        HOME: scratch({ '.gemini/settings.json': JSON.stringify(settings) }),
        GEMINI_API_KEY: 'scripted',
        GOOGLE_GEMINI_BASE_URL: 'https://model.test',
        GEMINI_CLI_TRUST_WORKSPACE: 'true',
      },
    };
  },
};

export const CODEX: RealRuntime = {
  profile: 'codex',
  npmPackage: '@openai/codex',
  unaskedHosts: ['github.com', 'api.github.com', 'chatgpt.com', 'ab.chatgpt.com'],

  model: (steps) => async (request, response) => {
    const body = await text(request);
    if (request.method !== 'POST') return void response.writeHead(404).end('{}');
    const turn = body.split('"function_call_output"').length - 1;
    const item = steps[turn]
      ? {
          type: 'function_call',
          name: 'exec_command',
          call_id: `call-${turn}`,
          arguments: JSON.stringify({ cmd: steps[turn] }),
        }
      : { type: 'message', role: 'assistant', content: [{ type: 'output_text', text: 'Done.' }] };
    const id = { response: { id: `response-${turn}` } };
    const events = [
      { type: 'response.created', ...id },
      { type: 'response.output_item.done', item },
      { type: 'response.completed', ...id },
    ];
    streamEvents(response, events);
  },

  prepare(folder, { quiet, hooks }) {
    const config = `model = "scripted"
model_provider = "scripted"
model_providers.scripted = { name = "scripted", base_url = "https://model.test/v1", env_key = "SCRIPTED_KEY", wire_api = "responses" }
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
      command: [join(folder, 'codex'), 'exec', ...flags, 'go'],
      env: { ...NO_CLOUD, HOME: scratch({ '.codex/config.toml': config }), SCRIPTED_KEY: 'scripted' },
    };
  },
};
