// The hook JSON of Hermes, Claude Code, Codex and Gemini CLI, which differ only in their names for things.
import type { ToolCall } from '../../core/event.ts';
import { fieldsOf, nameIn, parseJson } from '../json.ts';
import { MAX_HOSTS, summariseInput, TOOL_KINDS, type ToolInput } from '../tools/input.ts';
import { MAX_WORDS } from '../tools/words.ts';

export const HOOK_PATH = '/hook';

const MAX_HOST_LENGTH = 253;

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
  input: ToolInput;
}

/** Nothing for text that is not JSON, and for an event that says nothing about tool calls. Never throws. */
export function parseHookMessage(text: string): HookMessage | undefined {
  const json = fieldsOf(parseJson(text.replace(/^\ufeff/, '')));
  const extra = fieldsOf(json.extra);
  const phase = PHASES.get(json.hook_event_name);
  const name = nameIn(json.tool_name) ?? '';
  if (!phase || (!name && phase.startsWith('tool'))) return undefined;
  return {
    event: String(json.hook_event_name),
    phase,
    name,
    id: nameIn(json.tool_use_id ?? json.tool_call_id ?? extra.tool_call_id),
    turn: nameIn(json.turn_id ?? extra.turn_id ?? json.prompt_id),
    session: nameIn(json.session_id),
    input: json.outgate_input ? readSummary(fieldsOf(json.outgate_input)) : summariseInput(name, json.tool_input),
  };
}

/** Hook JSON with the same meaning, in which a summary stands for the tool's input and its output is left out. */
export function formatHookMessage({ event, name, id, turn, session, input }: HookMessage): string {
  return JSON.stringify({
    hook_event_name: event,
    tool_name: name,
    tool_use_id: id,
    turn_id: turn,
    session_id: session,
    outgate_input: { ...input, words: [...input.words], command: [...input.command] },
  });
}

function readSummary(summary: Record<string, unknown>): ToolInput {
  const { kind, target, hosts, words, command, isSelfContained, mayDetach } = summary;
  const listIn = (value: unknown, most: number): unknown[] => (Array.isArray(value) ? value.slice(0, most) : []);
  const wordsIn = (value: unknown) => new Set(listIn(value, MAX_WORDS).filter((word) => typeof word === 'number'));
  return {
    kind: TOOL_KINDS.find((known) => known === kind) ?? 'other',
    target: nameIn(target),
    hosts: listIn(hosts, MAX_HOSTS).flatMap((host) => nameIn(host, MAX_HOST_LENGTH) ?? []),
    words: wordsIn(words),
    command: wordsIn(command),
    isSelfContained: isSelfContained === true,
    mayDetach: mayDetach === true,
  };
}
