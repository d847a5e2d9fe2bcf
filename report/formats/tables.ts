// The tables of a report, as plain text that each format escapes in its own way.

import { FAILURE_TEXT } from '../../core/text/failure-text.ts';
import { formatBytes, formatCount, formatDuration } from '../../core/text/format.ts';
import { REFUSAL_TEXT } from '../../core/text/refusal-text.ts';
import { ORIGINS } from '../../core/vocabulary.ts';
import type { DestinationTotals, FailedDestination, Refusal, Summary, Turn } from '../model.ts';
import { groupBy, mostNotable } from '../summary/traffic.ts';
import { formatDestination, refused } from '../wording.ts';

/** More than anyone reads; the JSON report has the rest. */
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

/** A flood from one origin must not hide the other's only refusal. */
function firstRowsOfEachOrigin(refusals: readonly Refusal[]): Refusal[] {
  const kept = new Set(groupBy(refusals, ({ origin }) => origin).flatMap(firstRows));
  return refusals.filter((refusal) => kept.has(refusal));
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

export function turnTable(turns: readonly Turn[], startedAt: string): Table {
  const severalSessions = new Set(turns.map((turn) => turn.session)).size > 1;
  const session: Column<Turn> = ['Session', 'literal', (turn) => turn.session ?? ''];
  return excerpt(
    turns,
    firstRows,
    ...(severalSessions ? [session] : []),
    ['Turn', 'literal', (turn) => turn.turn ?? '(not named)'],
    ['At', 'number', (turn) => formatDuration(Date.parse(turn.firstAt) - Date.parse(startedAt))],
    ['Tools', 'literal', (turn) => someOf(turn.tools)],
    ['Allowed', 'number', (turn) => formatCount(turn.allowed)],
    ['Refused', 'number', (turn) => formatCount(refused(turn))],
    ['Refused hosts', 'literal', (turn) => someOf(turn.refusedHosts)],
  );
}
