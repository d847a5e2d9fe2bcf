// The hook JSON of Hermes, Claude Code, Codex and Gemini CLI, which differ only in their names for things.
import type { ToolCall } from '../../core/event.ts';

export const HOOK_PATH = '/hook';

const MAX_NAME_LENGTH = 128;
const MAX_HOSTS = 32;
/** URLs come early in an input, and a file being written may be huge. */
const MAX_SCANNED_LENGTH = 64 * 1024;

type Phase = 'tool-start' | 'tool-end' | 'turn-start' | 'turn-end';

const PHASES = new Map<unknown, Phase>([
  ['pre_tool_call', 'tool-start'],
  ['PreToolUse', 'tool-start'],
  ['BeforeTool', 'tool-start'],
  ['post_tool_call', 'tool-end'],
  ['PostToolUse', 'tool-end'],
  ['PostToolUseFailure', 'tool-end'],
  ['AfterTool', 'tool-end'],
  ['UserPromptSubmit', 'turn-start'],
  ['BeforeAgent', 'turn-start'],
  ['Stop', 'turn-end'],
  ['AfterAgent', 'turn-end'],
]);

export interface HookMessage extends ToolCall {
  event: string;
  phase: Phase;
  /** The hosts of the URLs in the tool's input. They are compared with traffic, and never recorded. */
  hosts: string[];
}

/** Nothing for text that is not JSON, and for an event that says nothing about tool calls. Never throws. */
export function parseHookMessage(text: string): HookMessage | undefined {
  const json = fieldsOf(parseJson(text.replace(/^\ufeff/, '')));
  const extra = fieldsOf(json.extra);
  const phase = PHASES.get(json.hook_event_name);
  const name = nameIn(json.tool_name);
  if (!phase || (!name && phase.startsWith('tool'))) return undefined;
  // A piece of a string keeps the whole alive, and the whole may be megabytes.
  return structuredClone({
    event: String(json.hook_event_name),
    phase,
    name: name ?? '',
    id: nameIn(json.tool_use_id ?? json.tool_call_id ?? extra.tool_call_id),
    turn: nameIn(json.turn_id ?? extra.turn_id ?? json.prompt_id),
    session: nameIn(json.session_id),
    hosts: hostsIn(json.tool_input),
  });
}

/** Hook JSON with the same meaning, rid of the tool's input and output but for the hosts. */
export function formatHookMessage({ event, name, id, turn, session, hosts }: HookMessage): string {
  return JSON.stringify({
    hook_event_name: event,
    tool_name: name,
    tool_use_id: id,
    turn_id: turn,
    session_id: session,
    tool_input: hosts.map((host) => `//${host.includes(':') ? `[${host}]` : host}`),
  });
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function fieldsOf(value: unknown): Record<string, unknown> {
  return typeof value === 'object' && value !== null ? (value as Record<string, unknown>) : {};
}

function nameIn(value: unknown): string | undefined {
  if (typeof value !== 'string' && typeof value !== 'number') return undefined;
  return String(value).slice(0, MAX_NAME_LENGTH) || undefined;
}

function hostsIn(input: unknown): string[] {
  const hosts = new Set<string>();
  const pending = [input];
  let budget = MAX_SCANNED_LENGTH;
  for (const value of pending) {
    if (typeof value === 'string') {
      const urls = value
        .slice(0, budget)
        .matchAll(/(?:^|:)\/\/(?:[^\s/@]{1,256}@)?(?:\[([\da-f:]{2,45})\]|(\w[\w.-]{0,252}))/gi);
      for (const [, address, name] of urls) hosts.add((address ?? name ?? '').toLowerCase().replace(/\.+$/, ''));
    }
    const members = Object.values(fieldsOf(value)).slice(0, MAX_HOSTS);
    pending.push(...members);
    budget -= members.length + (typeof value === 'string' ? value.length : 0);
    if (budget <= 0) break;
  }
  return [...hosts].slice(0, MAX_HOSTS);
}
