// The tool calls of one runtime, as its model's replies name them and its hooks announce them.
import { LRUCache } from 'lru-cache';
import type { ToolCall } from '../../core/event.ts';
import { isAfter, type Moment, TICKS_PER_SECOND } from '../../linux/proc.ts';
import type { HookMessage } from '../hooks/message.ts';
import type { ToolResult } from '../model/apis/api.ts';
import type { ToolInput } from './input.ts';
import { RemoteMcpServers } from './remote-mcp.ts';
import { hasWord } from './words.ts';

/** Enough to find the call that started a background process some turns ago. */
const REMEMBERED_CALLS = 256;
const REMEMBERED_SESSIONS = 256;
/** A refused or crashed call may never be closed. After this long, only a command is taken to be still running. */
const OVERDUE_MS = 120_000;
/** A tool that needs no approval has begun its work by then, even on a busy machine. */
const FRESH_MS = 10_000;
/** A call that has been open for this long is closed when the next one opens. */
const ABANDONED_TICKS = 3600 * TICKS_PER_SECOND;
/** A runtime may stop waiting for a slow command, return a result and let the command run on. */
const MAY_HAVE_YIELDED_TICKS = 5 * TICKS_PER_SECOND;

export interface Call extends ToolInput {
  /** Absent where a reply could not be read, or gave its commands as text. */
  tool: ToolCall | undefined;
  /** The `id` of the model call whose reply named it. Absent where only a hook announced it. */
  readonly modelCall?: number;
  readonly opened: Moment;
  closed?: Moment;
  /** By `performance.now()`, which unlike a `Moment` costs no read of /proc. */
  overdueAt?: number;
  isFromFailedReply?: boolean;
  /** It delegates, and a sub-agent has been seen to prompt the model. Until then the work may go to a remote agent. */
  hasSubAgent?: boolean;
  /** How far it has come at a remote MCP server. */
  atServer?: 'sent' | 'answered';
  onClose?(): void;
}

export class ToolCalls {
  /** The replies of the runtime's model are being read. */
  areRead = false;
  /** Some earlier calls were not seen or are no longer remembered, and may have left a process. */
  hasForgotten = false;
  readonly remoteServers = new RemoteMcpServers();
  /** The host whose model made the latest call. */
  modelHost: string | undefined;
  readonly #calls: Call[] = [];
  /** For runtimes whose hooks name no turn: the prompts of each session so far. */
  #prompts: LRUCache<string, number> | undefined;
  #open: Call[] = [];
  #areAnnounced = false;

  /** Replies are being read or hooks are being sent, so that the lack of a call means something. */
  get areKnown(): boolean {
    return this.areRead || this.#areAnnounced;
  }

  get all(): readonly Call[] {
    return this.#calls;
  }

  get open(): readonly Call[] {
    return this.#open;
  }

  add(call: Call): void {
    this.close(({ opened }) => call.opened.tick - opened.tick > ABANDONED_TICKS, call.opened);
    call.overdueAt = performance.now() + OVERDUE_MS;
    this.#open.push(call);
    if (this.#calls.push(call) <= REMEMBERED_CALLS) return;
    const oldest = this.#calls.shift() as Call;
    this.hasForgotten ||= mayHaveLeftProcess(oldest);
    this.close((each) => each === oldest, call.opened);
  }

  close(isEnded: (call: Call) => boolean, now: Moment): void {
    const ended = this.#open.filter(isEnded);
    for (const call of ended) call.closed = now;
    if (ended.length > 0) this.#open = this.#open.filter(({ closed }) => !closed);
    for (const call of ended) call.onClose?.();
  }

  /**
   * The open call that these results answer. Every API returns all results of one reply together, so its siblings are
   * answered too. Runtimes make up ids where the API gives none, and rewrite those that another provider would refuse.
   */
  answeredBy(results: readonly ToolResult[]): Call | undefined {
    const named = this.#open.filter(({ tool, modelCall }) => tool && modelCall !== undefined);
    const ids = new Set(results.flatMap(({ id }) => (id ? lettersOf(id) : [])));
    const byId = named.findLast(({ tool }) => ids.has(lettersOf(tool?.id ?? '')));
    // A request that is sent again holds the results of calls that are closed already.
    if (byId || this.#calls.some(({ tool }) => ids.has(lettersOf(tool?.id ?? '')))) return byId;
    const fits = (call: Call) =>
      named.filter(({ modelCall }) => modelCall === call.modelCall).length === results.length &&
      results.some(({ name }) => name === undefined || name === call.tool?.name);
    const fitting = named.filter(fits);
    // Closing the wrong reply's calls would give a running tool's traffic to the runtime.
    const names = (call: Call) => results.some(({ name }) => name === call.tool?.name);
    const isOneReply = new Set(fitting.map(({ modelCall }) => modelCall)).size === 1;
    return isOneReply ? fitting[0] : fitting.find(names);
  }

  /** `turn` is the conversation's, where that is being read. */
  applyHook(message: HookMessage, now: Moment, turn: string | undefined): void {
    const { phase, name, id, session, input } = message;
    const isOwn = ({ tool, modelCall }: Call) => modelCall === undefined && tool?.session === session;
    if (phase === 'tool-start') {
      this.#areAnnounced = true;
      const isAnnounced = ({ tool, modelCall }: Call) =>
        modelCall !== undefined && (tool?.id === id || tool?.name === name);
      const read = this.#open.filter(isAnnounced);
      for (const call of read) call.tool &&= { ...call.tool, session };
      if (read.length > 0) return;
      const itsTurn = turn ?? message.turn ?? this.#prompts?.get(session ?? '')?.toString();
      this.close((call) => isOwn(call) && call.tool?.turn !== itsTurn, now);
      this.add({ ...input, tool: { name, id, turn: itsTurn, session }, opened: now });
    } else if (phase === 'tool-end') {
      const alike = this.#open
        .filter(isOwn)
        .filter(({ tool }) => (id && tool?.id ? tool.id === id : tool?.name === name));
      const ended = alike.find(({ hosts }) => hosts.join() === input.hosts.join()) ?? alike[0];
      this.close((call) => call === ended, now);
    } else {
      this.close(isOwn, now);
      this.#prompts ??= new LRUCache({ max: REMEMBERED_SESSIONS });
      if (phase === 'turn-start') this.#prompts.set(session ?? '', (this.#prompts.get(session ?? '') ?? 0) + 1);
    }
  }

  /** The calls that were under way when a process started. */
  openAt(moment: Moment): Call[] {
    return this.#calls.filter(({ opened, closed }) => isAfter(moment, opened) && !(closed && isAfter(moment, closed)));
  }
}

/** An id without its punctuation, which is what runtimes rewrite. */
function lettersOf(id: string): string {
  return id.replace(/[\W_]/g, '') || id;
}

export function isOverdue({ overdueAt = 0 }: Call): boolean {
  return performance.now() > overdueAt;
}

export function isFresh({ overdueAt = 0 }: Call): boolean {
  return performance.now() < overdueAt - OVERDUE_MS + FRESH_MS;
}

export function mayUseNetwork({ kind, hasSubAgent }: Call): boolean {
  return kind !== 'offline' && !hasSubAgent;
}

export function runsProgram({ kind }: Call): boolean {
  return kind === 'command' || kind === 'code';
}

export function namesHost({ hosts, words }: Call, host: string): boolean {
  return hosts.includes(host) || (host.includes('.') && hasWord(words, host));
}

export function mayHaveLeftProcess(call: Call): boolean {
  const { mayDetach, opened, closed } = call;
  return mayDetach || (runsProgram(call) && closed !== undefined && closed.tick - opened.tick > MAY_HAVE_YIELDED_TICKS);
}

/** The `tool` field of an event. Where several parallel calls fit, it holds only what they have in common. */
export function toolAmong(calls: readonly Call[], host: string): ToolCall | undefined {
  const naming = calls.filter((call) => namesHost(call, host));
  const [first, ...others] = (naming.length > 0 ? naming : calls).flatMap(({ tool }) => tool ?? []);
  if (!first || others.length === 0) return first;
  if (others.some(({ turn, session }) => turn !== first.turn || session !== first.session)) return undefined;
  const names = new Set([first, ...others].map(({ name }) => name));
  return { name: [...names].slice(0, 3).join(' or '), turn: first.turn, session: first.session };
}
