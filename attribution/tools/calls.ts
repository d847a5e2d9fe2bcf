// The tool calls of one runtime, as its hooks announce them.
import { LRUCache } from 'lru-cache';
import type { ToolCall } from '../../core/event.ts';
import { isAfter, type Moment, TICKS_PER_SECOND } from '../../linux/proc.ts';
import type { HookMessage } from '../hooks/message.ts';

/** Enough to find the call that started a background process some turns ago. */
const REMEMBERED_CALLS = 256;
const REMEMBERED_SESSIONS = 256;
/** A refused or crashed call sends no closing hook. After this long, an open one no longer explains traffic. */
const OVERDUE_TICKS = 120 * TICKS_PER_SECOND;
/** Tools that work through a child process, and so explain nothing that the runtime's own process does. */
const SHELL_TOOL = /^(bash|powershell|terminal|shell|exec|exec_command|run_shell_command|execute_code|write_stdin)$/i;
/** Tools that only touch files, or wait for other tools. */
const QUIET_TOOL =
  /^((read|write)(_file|_many_files)?|(multi|notebook)?edit|replace|(apply_)?patch|glob|grep(_search)?|search_files|list_directory|todo\w*|memory|task|agent|delegate_task|clarify|ask_?user\w*)$/i;

export interface Call {
  readonly tool: ToolCall;
  readonly hosts: readonly string[];
  readonly works: 'in-child' | 'in-process' | 'offline';
  readonly opened: Moment;
  closed?: Moment;
}

export class ToolCalls {
  readonly #calls: Call[] = [];
  /** For runtimes whose hooks name no turn: the prompts of each session so far. */
  readonly #prompts = new LRUCache<string, number>({ max: REMEMBERED_SESSIONS });
  #open: Call[] = [];

  /** Until a tool call has been announced, the lack of one means nothing. */
  get areAnnounced(): boolean {
    return this.#calls.length > 0;
  }

  get open(): readonly Call[] {
    return this.#open;
  }

  apply(message: HookMessage, now: Moment): void {
    const { phase, name, id, session, hosts } = message;
    const inSession = this.#open.filter(({ tool }) => tool.session === session);
    if (phase === 'tool-start') {
      const turn = message.turn ?? this.#prompts.get(session ?? '')?.toString();
      const earlierTurns = inSession.filter(({ tool }) => tool.turn !== turn);
      this.#close(earlierTurns, now);
      const works = SHELL_TOOL.test(name) ? 'in-child' : QUIET_TOOL.test(name) ? 'offline' : 'in-process';
      const call: Call = { tool: { name, id, turn, session }, hosts, works, opened: now };
      this.#open.push(call);
      this.#calls.push(call);
      if (this.#calls.length > REMEMBERED_CALLS) this.#close(this.#calls.splice(0, 1), now);
    } else if (phase === 'tool-end') {
      const alike = inSession.filter(({ tool }) => (id && tool.id ? tool.id === id : tool.name === name));
      const ended = alike.find((call) => call.hosts.join() === hosts.join()) ?? alike[0];
      this.#close(ended ? [ended] : [], now);
    } else {
      this.#close(inSession, now);
      if (phase === 'turn-start') this.#prompts.set(session ?? '', (this.#prompts.get(session ?? '') ?? 0) + 1);
    }
  }

  /** Whether the latest call began after this moment. */
  beganAfter(moment: Moment): boolean {
    const latest = this.#calls.at(-1);
    return latest !== undefined && isAfter(latest.opened, moment);
  }

  /** The calls that were under way when a process started. */
  openAt(moment: Moment): Call[] {
    return this.#calls.filter(({ opened, closed }) => isAfter(moment, opened) && !(closed && isAfter(moment, closed)));
  }

  #close(calls: readonly Call[], now: Moment): void {
    for (const call of calls) call.closed = now;
    this.#open = this.#open.filter(({ closed }) => !closed);
  }
}

export function isOverdue({ opened }: Call, now: Moment): boolean {
  return now.tick - opened.tick > OVERDUE_TICKS;
}

/** The one call that can be meant. Of several in parallel, only what they have in common is certain. */
export function toolAmong(calls: readonly Call[], host: string): ToolCall | undefined {
  const naming = calls.filter(({ hosts }) => hosts.includes(host));
  const [first, ...others] = (naming.length > 0 ? naming : calls).map(({ tool }) => tool);
  if (!first || others.length === 0) return first;
  if (others.some(({ turn, session }) => turn !== first.turn || session !== first.session)) return undefined;
  const names = new Set([first, ...others].map(({ name }) => name));
  return { name: [...names].slice(0, 3).join(' or '), turn: first.turn, session: first.session };
}
