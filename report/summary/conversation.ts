// The model calls, tool calls and turns of a run.
import type { ModelCall, ToolCallSpan } from '../../core/conversation.ts';
import type { ReportedModelCall, ReportedToolCall, TokenCounts, Turn } from '../model/conversation.ts';
import { COUNTED, countsOf, distinct, type Group, groupBy, type RunRecord, sum } from './traffic.ts';

export interface ConversationSummary {
  calls: ModelCall[];
  toolCalls: ToolCallSpan[];
}

const iso = (time: number): string => new Date(time).toISOString();
export const endOf = ({ startedAt, durationMs }: ModelCall): number => startedAt + durationMs;
const earliest = (times: number[]): number => times.reduce((a, b) => Math.min(a, b), Infinity);
export const latest = (times: number[]): number => times.reduce((a, b) => Math.max(a, b), 0);

/** In order of their start, without those that a step or a criterion's command made. */
export function readConversation(record: RunRecord): ConversationSummary {
  const own = <Call extends ModelCall | ToolCallSpan>(calls: Call[]) =>
    calls.filter(({ step }) => step === undefined).sort((a, b) => a.startedAt - b.startedAt);
  return { calls: own(record.modelCalls()), toolCalls: own(record.toolCalls()) };
}

const statesUsage = (call: ModelCall): boolean => call.inputTokens !== undefined || call.outputTokens !== undefined;
/** A reply that was cut off has used tokens too. */
const wasAccepted = ({ succeeded, status = 0 }: ModelCall): boolean => succeeded || (status >= 200 && status < 300);

/** Null where no reply stated its usage. */
export function tokensOf(calls: readonly ModelCall[]): TokenCounts | null {
  const stated = calls
    .filter(statesUsage)
    .map((call) => ({ input: call.inputTokens ?? 0, output: call.outputTokens ?? 0 }));
  const repliesWithout = calls.filter((call) => wasAccepted(call) && !statesUsage(call)).length;
  return stated.length > 0 ? { input: sum(stated, 'input'), output: sum(stated, 'output'), repliesWithout } : null;
}

/** The calls of each turn. Where no call belongs to a turn, as with a model that is offered no tools, each is one. */
export function callsByTurn(calls: readonly ModelCall[]): Group<ModelCall>[] {
  const inTurns = calls.filter(({ turn }) => turn !== undefined);
  return inTurns.length > 0 ? groupBy(inTurns, ({ turn }) => turn) : calls.map((call) => [call]);
}

/** In order. A turn is known from the model's calls, from the traffic that was tied to its tools, or from both. */
export function turnsOf(record: RunRecord, { calls }: ConversationSummary): Turn[] {
  const traffic = record.tally({
    by: ['session', 'turn', 'tool', 'verdict', 'host'],
    filter: { ...COUNTED, inToolCall: true },
    order: 'first',
  });
  const parts = [
    ...traffic.map((row) => ({ session: row.session, turn: row.turn, rows: [row], calls: [] })),
    ...calls.flatMap((call) =>
      call.turn === undefined ? [] : { session: undefined, turn: call.turn, rows: [], calls: [call] },
    ),
  ];
  const turns = groupBy(parts, ({ session, turn }) => JSON.stringify([session, turn])).map((group): Turn => {
    const [{ session = null, turn = null }] = group;
    const rows = group.flatMap((part) => part.rows);
    const own = group.flatMap((part) => part.calls);
    const from = earliest([...rows.map(({ firstTime }) => firstTime), ...own.map(({ startedAt }) => startedAt)]);
    const to = latest([...rows.map(({ lastTime }) => lastTime), ...own.map(endOf)]);
    return {
      session,
      turn,
      tools: distinct([...own.flatMap(({ tools }) => tools), ...rows.map(({ tool }) => tool)]),
      count: sum(rows, 'count'),
      firstAt: iso(from),
      lastAt: iso(to),
      ...countsOf(rows),
      hosts: distinct(rows.map(({ host }) => host)),
      refusedHosts: distinct(rows.filter(({ verdict }) => verdict !== 'allow').map(({ host }) => host)),
      modelCalls: own.length,
      tokens: tokensOf(own),
    };
  });
  return turns.sort((a, b) => a.firstAt.localeCompare(b.firstAt));
}

export function reportedModelCall(call: ModelCall): ReportedModelCall {
  const { host, model = null, status = null, succeeded, firstByteMs = null, durationMs, tools } = call;
  const { inputTokens = null, outputTokens = null, turn = null } = call;
  const startedAt = iso(call.startedAt);
  return { host, model, status, succeeded, startedAt, firstByteMs, durationMs, inputTokens, outputTokens, tools, turn };
}

export function reportedToolCall({ id, name, turn, hosts, startedAt, endedAt }: ToolCallSpan): ReportedToolCall {
  const durationMs = endedAt === undefined ? null : endedAt - startedAt;
  return { id, name, turn: turn ?? null, hosts, startedAt: iso(startedAt), durationMs };
}
