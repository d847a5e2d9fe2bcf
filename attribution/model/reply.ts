// Puts one reply together from what an API's reader finds in it. Inputs and text are dropped once they are summarised.
import { nameIn, parseJson } from '../json.ts';
import type { ReplySink, ToolCallPart } from './apis/api.ts';
import { StreamedValues } from './streamed-values.ts';

const MAX_TOOL_CALLS = 64;
/** Commands and URLs come early in an input, and a file being written may be huge. */
const MAX_KEPT_LENGTH = 32 * 1024;

export interface RequestedCall {
  /** Absent where the API gives none. */
  id: string | undefined;
  name: string;
  input: unknown;
}

interface UnfinishedCall {
  id?: string;
  name?: string;
  input?: unknown;
  json: string;
  values?: StreamedValues;
}

export class ModelReply implements ReplySink {
  isRecognised = false;
  hasFailed = false;
  isFinished = false;
  /** It called more tools than are followed. */
  hasOverflowed = false;
  inputTokens: number | undefined;
  outputTokens: number | undefined;
  /** Only where the request offered no tools, since the runtime may then take its commands from the text. */
  keptText: string | undefined;
  readonly toolNames: string[] = [];
  readonly #onToolCall: (call: RequestedCall) => void;
  readonly #unfinished = new Map<unknown, UnfinishedCall>();
  readonly #ids = new Set<string>();

  constructor(onToolCall: (call: RequestedCall) => void, keepsText: boolean) {
    this.#onToolCall = onToolCall;
    if (keepsText) this.keptText = '';
  }

  recognise(): void {
    this.isRecognised = true;
  }

  text(fragment: unknown): void {
    if (this.keptText !== undefined) this.keptText = append(this.keptText, fragment);
  }

  toolCallPart(key: unknown, { id, name, input, inputFragment, valueFragment }: ToolCallPart): void {
    const newId = nameIn(id);
    // Some servers give every call of a reply the index 0.
    if (newId && (this.#unfinished.get(key)?.id ?? newId) !== newId) this.endToolCall(key);
    const call = this.#unfinished.get(key) ?? { json: '' };
    if (!this.#unfinished.has(key) && this.#unfinished.size >= MAX_TOOL_CALLS) {
      this.hasOverflowed = true;
      return;
    }
    call.id ??= newId;
    call.name ??= nameIn(name);
    call.input ??= input;
    call.json = append(call.json, inputFragment);
    if (valueFragment) {
      call.values ??= new StreamedValues(MAX_KEPT_LENGTH);
      call.values.add(valueFragment.path, valueFragment.value);
    }
    this.#unfinished.set(key, call);
  }

  endToolCall(key: unknown): void {
    const call = this.#unfinished.get(key);
    this.#unfinished.delete(key);
    if (call) this.toolCall({ ...call, input: call.json || (call.values?.input ?? call.input) });
  }

  toolCall(whole: ToolCallPart): void {
    const [id, name] = [nameIn(whole.id), nameIn(whole.name)];
    // The last event of a Responses stream repeats every call.
    if (!name || (id && this.#ids.has(id))) return;
    if (this.toolNames.length >= MAX_TOOL_CALLS) {
      this.hasOverflowed = true;
      return;
    }
    if (id) this.#ids.add(id);
    this.toolNames.push(name);
    const input = typeof whole.input === 'string' ? (parseJson(whole.input) ?? whole.input) : whole.input;
    this.#onToolCall({ id, name, input });
  }

  usage(inputTokens: number | undefined, outputTokens: number | undefined): void {
    this.inputTokens = inputTokens ?? this.inputTokens;
    this.outputTokens = outputTokens ?? this.outputTokens;
  }

  fail(): void {
    this.hasFailed = true;
  }

  finish(): void {
    this.isFinished = true;
    this.endToolCalls();
  }

  /** Ends the calls whose input is whole JSON already, since an eager runtime starts those before the reply ends. */
  endWholeToolCalls(): void {
    for (const [key, { json }] of this.#unfinished) if (parseJson(json) !== undefined) this.endToolCall(key);
  }

  endToolCalls(): void {
    for (const key of this.#unfinished.keys()) this.endToolCall(key);
  }
}

function append(kept: string, fragment: unknown): string {
  if (typeof fragment !== 'string' || kept.length >= MAX_KEPT_LENGTH) return kept;
  return kept + fragment.slice(0, MAX_KEPT_LENGTH - kept.length);
}
