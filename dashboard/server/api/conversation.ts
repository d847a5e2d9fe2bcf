import type { ToolCallSpan } from '../../../core/conversation.ts';
import type { Turn } from '../../../report/model/conversation.ts';
import {
  readConversation,
  reportedModelCall,
  reportedToolCall,
  tokensOf,
  turnsOf,
} from '../../../report/summary/conversation.ts';
import { COUNTED, groupBy, isUpstreamFailure, portOf, sum } from '../../../report/summary/traffic.ts';
import type { Filter } from '../../../store/filter.ts';
import type { RunReader, StoredEvent } from '../../../store/reader.ts';
import type { ConversationPage, ToolTraffic, TrafficLine, TurnTraffic } from '../../api.ts';
import type { ParametersOf } from './parameters.ts';

/** A turn with more tool traffic than this says how much it leaves out, and links to its events. */
const EVENTS_PER_TURN = 2000;

/**
 * One page of turns. Each turn's period lasts until the next turn begins, and the first page starts with the time
 * before any turn, so the pages together cover the whole run.
 */
export function conversationPage(reader: RunReader, { skip, limit }: ParametersOf<'conversation'>): ConversationPage {
  const conversation = readConversation(reader);
  const all = turnsOf(reader, conversation);
  const startOf = (index: number) => (all[index] ? Date.parse(all[index].firstAt) : undefined);

  const during = (from: number | undefined, to: number | undefined) => ({
    modelCalls: conversation.calls
      .filter(({ startedAt }) => startedAt >= (from ?? 0) && startedAt < (to ?? Infinity))
      .map(reportedModelCall),
    meanwhile: outsideToolCalls(reader, { from, to }),
  });
  const restarts = (reader.run().starts ?? []).slice(1);
  const noTurn = { turn: null, tools: [], eventsNotListed: 0 };
  // A restart cuts a period short, so that what the runtime does at its start is not shown as part of a turn.
  const period = (head: Omit<TurnTraffic, 'modelCalls' | 'meanwhile'>, from?: number, to?: number): TurnTraffic[] => {
    const cuts = restarts.filter((at) => Date.parse(at) > (from ?? 0) && Date.parse(at) <= (to ?? Infinity));
    const bounds = [from, ...cuts.map(Date.parse), to];
    const heads = [head, ...cuts.map((restartedAt) => ({ ...noTurn, restartedAt }))];
    return heads.map((each, index) => ({ ...each, ...during(bounds[index], bounds[index + 1]) }));
  };
  const startup = skip === 0 && all.length + conversation.calls.length > 0 ? period(noTurn, undefined, startOf(0)) : [];
  const turns = all.slice(skip, skip + limit).flatMap((turn, index) => {
    const head = { turn, ...toolTraffic(reader, turn, conversation.toolCalls) };
    return period(head, startOf(skip + index), startOf(skip + index + 1));
  });
  return {
    turns: [...startup, ...turns],
    total: all.length,
    modelCalls: conversation.calls.length,
    tokens: tokensOf(conversation.calls),
    callsDropped: reader.run().callsDropped ?? 0,
  };
}

function outsideToolCalls(reader: RunReader, period: Filter): TrafficLine[] {
  const filter = { ...period, ...COUNTED, inToolCall: false };
  const rows = reader.tally({
    by: ['origin', 'verdict', 'channel', 'category', 'host', 'port'],
    filter,
    order: 'first',
  });
  return groupBy(rows, (row) => `${row.origin} ${row.verdict} ${row.category} ${portOf(row)} ${row.host}`).map(
    (group) => {
      const [{ origin, verdict, category, host, lastEvent }] = group;
      return { event: lastEvent, origin, verdict, category, host, port: portOf(group[0]), count: sum(group, 'count') };
    },
  );
}

/** The calls that the model made in a turn, and after them any that only a hook or their traffic shows. */
function toolTraffic(reader: RunReader, turn: Turn, allCalls: ToolCallSpan[]) {
  const isOwn = (tool: { turn?: string; session?: string } = {}) =>
    (tool.turn ?? null) === turn.turn && (tool.session ?? null) === turn.session;
  const filter = {
    ...COUNTED,
    inToolCall: true,
    turn: turn.turn ?? undefined,
    session: turn.session ?? undefined,
    from: Date.parse(turn.firstAt),
    to: Date.parse(turn.lastAt) + 1,
  };
  const events = reader.events({ filter, limit: EVENTS_PER_TURN }).filter(({ tool }) => isOwn(tool));
  const calls = allCalls.filter(isOwn);
  // Some models give every call the same id, so an event belongs to the latest call that fits.
  const callOf = ({ tool, time }: StoredEvent) => {
    const fitting = calls.filter(({ id }) => id === tool?.id);
    return fitting.findLast(({ startedAt }) => startedAt <= time) ?? fitting[0];
  };
  const groups = groupBy(events, (event) => callOf(event) ?? JSON.stringify([event.tool?.name, event.tool?.id]));
  const byCall = new Map(groups.map((group) => [callOf(group[0]), group]));
  const tools: ToolTraffic[] = [
    ...calls.map((call) => ({
      name: call.name,
      call: reportedToolCall(call),
      traffic: linesOf(byCall.get(call) ?? []),
    })),
    ...groups
      .filter(([first]) => !callOf(first))
      .map((group) => ({ name: group[0].tool?.name ?? '', traffic: linesOf(group) })),
  ];
  return { tools, eventsNotListed: turn.count - sum(events, 'count') };
}

const failureOf = ({ ended }: StoredEvent) => (isUpstreamFailure(ended) ? ended : undefined);

function linesOf(events: StoredEvent[]): TrafficLine[] {
  const keyOf = (event: StoredEvent) =>
    JSON.stringify([
      event.verdict,
      event.host,
      portOf(event),
      event.method,
      event.path,
      event.status,
      failureOf(event),
    ]);
  return groupBy(events, keyOf).map((group) => {
    const [{ id, origin, verdict, host, method, path, status }] = group;
    return {
      event: id,
      origin,
      verdict,
      host,
      port: portOf(group[0]),
      method,
      path,
      status,
      failure: failureOf(group[0]),
      count: sum(group, 'count'),
    };
  });
}
