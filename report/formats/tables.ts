// The tables of a report, as plain text that each format escapes in its own way.

import { FAILURE_TEXT } from '../../core/text/failure-text.ts';
import { formatBytes, formatCount, formatDuration } from '../../core/text/format.ts';
import { REFUSAL_TEXT } from '../../core/text/refusal-text.ts';
import { ORIGINS, type Origin } from '../../core/vocabulary.ts';
import type { ReportedModelCall, TokenCounts, Turn } from '../model/conversation.ts';
import type { DestinationTotals, FailedDestination, Inventories, Refusal, Summary } from '../model/traffic.ts';
import { groupBy, mostNotable } from '../summary/traffic.ts';
import { formatDestination, NOT_INSPECTED_TEXT, refused } from '../wording.ts';

/** A longer table would not be read. The JSON report has the rest. */
const MOST_ROWS = 100;
const MOST_NAMES_IN_A_CELL = 3;

/** `literal`: a name that the agent may have chosen. */
export type ColumnKind = 'text' | 'literal' | 'number' | 'origin';

export interface Table {
  columns: { title: string; kind: ColumnKind }[];
  rows: string[][];
  rowsLeftOut: number;
}

type Column<Item> = [title: string, kind: ColumnKind, cell: (item: Item) => string];

export function tabulate<Item>(items: readonly Item[], ...columns: Column<Item>[]): Table {
  return {
    columns: columns.map(([title, kind]) => ({ title, kind })),
    rows: items.map((item) => columns.map(([, , cell]) => cell(item))),
    rowsLeftOut: 0,
  };
}

/** A table of the items that `choose` keeps, which knows how many it leaves out. */
function excerpt<Item>(items: readonly Item[], choose: (items: readonly Item[]) => Item[], ...columns: Column<Item>[]) {
  const shown = choose(items);
  return { ...tabulate(shown, ...columns), rowsLeftOut: items.length - shown.length };
}

const firstRows = <Item>(items: readonly Item[]): Item[] => items.slice(0, MOST_ROWS);

/** A flood from one origin must not hide the other's only row. */
function firstRowsOfEachOrigin<Item extends { origin: Origin }>(items: readonly Item[]): Item[] {
  const kept = new Set(groupBy(items, ({ origin }) => origin).flatMap(firstRows));
  return items.filter((item) => kept.has(item));
}

export function originTable(totals: Summary['totals']): Table {
  const observed = ORIGINS.some((origin) => totals[origin].wouldDeny > 0);
  const rows = ORIGINS.map((origin) => ({ origin, ...totals[origin] }));
  const wouldDeny: Column<(typeof rows)[number]> = ['Would be refused', 'number', (row) => formatCount(row.wouldDeny)];
  return tabulate(
    rows,
    ['Origin', 'origin', (row) => row.origin],
    ['Allowed', 'number', (row) => formatCount(row.allowed)],
    ['Refused', 'number', (row) => formatCount(row.denied)],
    ...(observed ? [wouldDeny] : []),
    ['Sent', 'number', (row) => formatBytes(row.bytesSent)],
    ['Received', 'number', (row) => formatBytes(row.bytesReceived)],
  );
}

export function refusalTable(refusals: readonly Refusal[]): Table {
  return excerpt(
    refusals,
    firstRowsOfEachOrigin,
    ['Destination', 'literal', ({ host }) => formatDestination({ host })],
    ['Origin', 'origin', (row) => row.origin],
    ['Cause', 'text', (row) => REFUSAL_TEXT[row.reason] + (row.verdict === 'would-deny' ? ' (let through)' : '')],
    ['Count', 'number', (row) => formatCount(row.count)],
    ['What was tried', 'text', (row) => row.story],
  );
}

/** The DNS queries for a name that was then connected to would only repeat its row. */
export function precedingLookups(destinations: readonly DestinationTotals[]): DestinationTotals[] {
  const reached = destinations.filter(({ verdict }) => verdict !== 'deny');
  const connected = new Set(reached.filter(({ port }) => port !== null).map(({ host }) => host));
  return reached.filter(({ host, port }) => port === null && connected.has(host));
}

export function reachedTable(destinations: readonly DestinationTotals[]): Table {
  const leftOut = new Set(precedingLookups(destinations));
  const requests: Column<DestinationTotals> = ['Requests', 'number', (row) => formatCount(row.requests)];
  const remarkOn = ({ verdict, port }: DestinationTotals): string => {
    const remarks = [port === null && 'only looked up', verdict === 'would-deny' && 'would be refused'].filter(Boolean);
    return remarks.length > 0 ? ` (${remarks.join(', ')})` : '';
  };
  return excerpt(
    destinations.filter((row) => row.verdict !== 'deny' && !leftOut.has(row)),
    (rows) => mostNotable(rows, MOST_ROWS),
    ['Destination', 'literal', formatDestination],
    ['Origin', 'origin', (row) => row.origin],
    ['Category', 'text', (row) => row.category + remarkOn(row)],
    ['Count', 'number', (row) => formatCount(row.count)],
    ...(destinations.some(({ requests }) => requests > 0) ? [requests] : []),
    ['Sent', 'number', (row) => formatBytes(row.bytesSent)],
    ['Received', 'number', (row) => formatBytes(row.bytesReceived)],
  );
}

export function failureTable(failures: readonly FailedDestination[]): Table {
  return excerpt(
    failures,
    firstRows,
    ['Destination', 'literal', formatDestination],
    ['Origin', 'origin', (row) => row.origin],
    ['What went wrong', 'text', (row) => FAILURE_TEXT[row.failure]],
    ['Count', 'number', (row) => formatCount(row.count)],
  );
}

function someOf(names: string[]): string {
  if (names.length === 0) return '–';
  const more = names.length - MOST_NAMES_IN_A_CELL;
  return names.slice(0, MOST_NAMES_IN_A_CELL).join(', ') + (more > 0 ? ` (+${formatCount(more)})` : '');
}

const since = (startedAt: string, at: string): string => formatDuration(Date.parse(at) - Date.parse(startedAt));

function formatTokens(tokens: TokenCounts | null): string {
  return tokens ? `${formatCount(tokens.input + tokens.output)}${tokens.repliesWithout > 0 ? '+' : ''}` : '–';
}

export function turnTable(turns: readonly Turn[], startedAt: string): Table {
  const severalSessions = new Set(turns.map((turn) => turn.session)).size > 1;
  const fromCalls: Column<Turn>[] = [
    ['Took', 'number', (turn) => (turn.modelCalls > 0 ? since(turn.firstAt, turn.lastAt) : '–')],
    ['Calls', 'number', (turn) => formatCount(turn.modelCalls)],
    ['Tokens', 'number', (turn) => formatTokens(turn.tokens)],
  ];
  const session: Column<Turn> = ['Session', 'literal', (turn) => turn.session ?? ''];
  return excerpt(
    turns,
    firstRows,
    ...(severalSessions ? [session] : []),
    ['Turn', 'literal', (turn) => turn.turn ?? '(not named)'],
    ['At', 'number', (turn) => since(startedAt, turn.firstAt)],
    ...(turns.some(({ modelCalls }) => modelCalls > 0) ? fromCalls : []),
    ['Tools', 'literal', (turn) => someOf(turn.tools)],
    ['Allowed', 'number', (turn) => formatCount(turn.allowed)],
    ['Refused', 'number', (turn) => formatCount(refused(turn))],
    ['Refused hosts', 'literal', (turn) => someOf(turn.refusedHosts)],
  );
}

/** One row for each model and host. Calls outside every turn, such as a judge's, stand apart from the conversation. */
export function modelTable(calls: readonly ReportedModelCall[]): Table {
  const hasTurns = calls.some(({ turn }) => turn !== null);
  const isAside = ({ turn }: ReportedModelCall) => hasTurns && turn === null;
  const total = (group: ReportedModelCall[], field: 'inputTokens' | 'outputTokens') =>
    group.some((call) => call[field] !== null)
      ? formatCount(group.reduce((all, call) => all + (call[field] ?? 0), 0))
      : '–';
  return excerpt(
    groupBy(calls, (call) => JSON.stringify([call.host, call.model, isAside(call)])),
    firstRows,
    ['Model', 'literal', ([{ model }]) => model ?? '(not named)'],
    ['Host', 'literal', ([{ host }]) => host],
    ['Used for', 'text', ([call]) => (isAside(call) ? 'side calls' : 'the conversation')],
    ['Calls', 'number', (group) => formatCount(group.length)],
    ['Failed', 'number', (group) => formatCount(group.filter(({ succeeded }) => !succeeded).length)],
    ['Tokens in', 'number', (group) => total(group, 'inputTokens')],
    ['Tokens out', 'number', (group) => total(group, 'outputTokens')],
  );
}

export function notInspectedTable(tunnels: Inventories['notInspected']): Table {
  return excerpt(
    tunnels,
    (rows) => mostNotable(rows, MOST_ROWS),
    ['Destination', 'literal', formatDestination],
    ['Origin', 'origin', (row) => row.origin],
    ['Why', 'text', (row) => NOT_INSPECTED_TEXT[row.cause]],
    ['Count', 'number', (row) => formatCount(row.count)],
    ['Sent', 'number', (row) => formatBytes(row.bytesSent)],
  );
}

export function packageTable(packages: Inventories['packages']): Table {
  return excerpt(
    packages,
    firstRowsOfEachOrigin,
    ['Package', 'literal', (row) => row.name],
    ['Ecosystem', 'text', (row) => row.ecosystem],
    ['Origin', 'origin', (row) => row.origin],
    [
      'Asked for',
      'text',
      ({ versions }) => (versions.length > 0 ? `download of ${someOf(versions)}` : 'metadata only'),
    ],
    ['Allowed', 'number', (row) => formatCount(row.allowed)],
    ['Refused', 'number', (row) => formatCount(refused(row))],
  );
}

export function secretTable(secrets: Inventories['secrets']): Table {
  return excerpt(
    secrets,
    firstRows,
    ['Secret', 'literal', (row) => row.name],
    ['Origin', 'origin', (row) => row.origin],
    ['Toward', 'literal', (row) => someOf(row.hosts)],
    ['The real value', 'text', (row) => (row.wasSent ? 'was sent' : 'was withheld')],
    ['Requests', 'number', (row) => formatCount(row.count)],
  );
}

export function approvalTable(approvals: Inventories['approvals'], startedAt: string): Table {
  return excerpt(
    approvals,
    firstRows,
    ['Destination', 'literal', formatDestination],
    ['Origin', 'origin', (row) => row.origin],
    ['Answer', 'text', (row) => (row.approved ? 'approved' : 'refused, or not answered')],
    ['First at', 'number', (row) => since(startedAt, row.firstAt)],
    ['Count', 'number', (row) => formatCount(row.count)],
  );
}

export function stepTrafficTable(steps: Inventories['stepTraffic']): Table {
  return excerpt(
    steps,
    firstRows,
    ['Step or criterion', 'text', (row) => row.step],
    ['Hosts', 'literal', (row) => someOf(row.hosts)],
    ['Allowed', 'number', (row) => formatCount(row.allowed)],
    ['Refused', 'number', (row) => formatCount(refused(row))],
    ['Refused hosts', 'literal', (row) => someOf(row.refusedHosts)],
  );
}
