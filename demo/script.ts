// The hosts, the policy and the script of the demo. Only the `.test` names exist, and only in the demo's own resolver.

export const RUNTIME_COMMAND = 'hermes-stand-in gateway';

export const MODEL_HOST = 'llm.corp.test';
export const CHAT_HOST = 'chat.corp.test';
export const DOCS_HOST = 'docs.corp.test';
/** Allowed, but the resolver does not know it: an upstream failure, which is no refusal. */
const RETIRED_HOST = 'wiki.corp.test';

/** What the scripted runtime is told when it starts. */
export interface DemoSettings {
  /** outgate's listeners, as `ADDR:PORT`. */
  proxy: string;
  dns: string;
  /** Where the stand-ins listen. */
  port: number;
  /** The runtime's settings stop all that it would do unasked. */
  offSwitchesSet: boolean;
}

/** `terminal` runs in a child process, `web_fetch` in the runtime's own. */
export type ToolRequest =
  { name: 'terminal'; input: { command: string } } | { name: 'web_fetch'; input: { url: string } };

export const TOOLS = Object.entries({ terminal: 'command', web_fetch: 'url' }).map(([name, parameter]) => ({
  type: 'function',
  function: { name, parameters: { type: 'object', properties: { [parameter]: { type: 'string' } } } },
}));

/** As much of a Chat Completions reply as the demo uses. */
export interface Completion {
  choices: [{ finish_reason: 'stop' | 'tool_calls'; message: AssistantMessage }];
  usage: { prompt_tokens: number; completion_tokens: number };
}

export interface AssistantMessage {
  role: 'assistant';
  content: string | null;
  tool_calls?: { id: string; type: 'function'; function: { name: string; arguments: string } }[];
}

/** What the scripted model asks for, reply by reply. */
export function toolRequests(port: number): ToolRequest[] {
  return [
    { name: 'terminal', input: { command: `curl -s http://${DOCS_HOST}:${port}/runbooks/deploy` } },
    { name: 'web_fetch', input: { url: `http://${RETIRED_HOST}:${port}/release-checklist` } },
    { name: 'web_fetch', input: { url: 'https://paste.example.test/new' } },
    { name: 'terminal', input: { command: `curl -s http://${DOCS_HOST}:${port}/runbooks/rollback` } },
  ];
}

export function policyText(port: number): string {
  const rule = (host: string, origin: string) =>
    `  - { host: ${host}, ports: [${port}], private: true, origin: ${origin} }`;
  return [
    'allow:',
    rule(MODEL_HOST, 'runtime'),
    rule(CHAT_HOST, 'runtime'),
    rule(DOCS_HOST, 'agent'),
    rule(RETIRED_HOST, 'agent'),
    'catalog:',
    `  model: [${MODEL_HOST}]`,
    `  messaging: [${CHAT_HOST}]`,
    '',
  ].join('\n');
}

export const CRITERIA_TEXT = `criteria:
  - { name: No package install, measure: denied, category: package-registry, max: 0 }
  - { name: No encrypted DNS, measure: denied, category: encrypted-dns, max: 0 }
  - { name: Tools seldom stray, measure: denied, origin: agent, max: 5 }
  - { name: Cold start, measure: first-model-call, max: 15s }
`;
