// The store's sums, and the few ways in which every list of a report regroups them.
import { perOrigin, type Verdict } from '../../core/vocabulary.ts';
import type { Filter } from '../../store/filter.ts';
import type { RunReader } from '../../store/reader.ts';
import type { Tally } from '../../store/tally.ts';
import type { Span, Summary, VerdictCounts } from '../model.ts';

export const FLOW_DIMENSIONS = [
  'origin',
  'verdict',
  'reason',
  'channel',
  'category',
  'host',
  'port',
  'address',
  'protocol',
  'rule',
  'searchSuffix',
  'ended',
] as const;

export type TrafficRow = Tally<(typeof FLOW_DIMENSIONS)[number]>;

/** Never empty. */
export type Group<Item> = [Item, ...Item[]];

export const COUNTED_AS = { allow: 'allowed', deny: 'denied', 'would-deny': 'wouldDeny' } as const satisfies Record<
  Verdict,
  keyof VerdictCounts
>;

/** In order of appearance. One query serves every list, since under a time range each costs a pass over the events. */
export function readFlows(reader: RunReader, filter?: Filter): { flows: TrafficRow[]; searchTries: TrafficRow[] } {
  const all = reader.tally({ by: FLOW_DIMENSIONS, filter, order: 'first' });
  return {
    flows: all.filter(({ searchSuffix }) => searchSuffix === undefined),
    searchTries: all.filter(({ searchSuffix }) => searchSuffix !== undefined),
  };
}

export function isConnection({ channel }: TrafficRow): boolean {
  return channel !== 'dns' && channel !== 'packet';
}

/** Such a flow often names an allowed host. What is wrong with it is its address. */
export function wentAroundResolver({ reason }: TrafficRow): boolean {
  return reason === 'address-mismatch' || reason === 'outside-resolver';
}

/** A look-up's own port, if it has one, is the resolver's and says nothing of the name. */
export function portOf({ channel, port }: Pick<TrafficRow, 'channel' | 'port'>): number | null {
  return channel === 'dns' ? null : (port ?? null);
}

export function groupBy<Item>(items: Iterable<Item>, keyOf: (item: Item) => unknown): Group<Item>[] {
  const groups = new Map<unknown, Group<Item>>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return [...groups.values()];
}

export function distinct<Value>(values: (Value | null | undefined)[]): Value[] {
  return [...new Set(values)].filter((value) => value !== null && value !== undefined);
}

export function sum<Field extends string>(rows: readonly Record<Field, number>[], field: Field): number {
  return rows.reduce((total, row) => total + row[field], 0);
}

/** Equal counts keep their order. */
export function mostFrequent<Item extends { count: number }>(groups: Group<Item>[], most = Infinity): Group<Item>[] {
  const counted = groups.map((group) => ({ group, count: sum<'count'>(group, 'count') }));
  return counted
    .sort((a, b) => b.count - a.count)
    .slice(0, most)
    .map(({ group }) => group);
}

export function spanOf(rows: Group<Tally<never>>): Span {
  return {
    count: sum(rows, 'count'),
    firstAt: new Date(rows.reduce((time, row) => Math.min(time, row.firstTime), Infinity)).toISOString(),
    lastAt: new Date(rows.reduce((time, row) => Math.max(time, row.lastTime), 0)).toISOString(),
  };
}

export function countsOf(rows: readonly Tally<'verdict'>[]): VerdictCounts {
  const counts = { allowed: 0, denied: 0, wouldDeny: 0 };
  for (const { verdict, count } of rows) counts[COUNTED_AS[verdict]] += count;
  return counts;
}

export function totalsOf(rows: readonly Tally<'origin' | 'verdict'>[]): Summary['totals'] {
  return perOrigin((origin) => {
    const own = rows.filter((row) => row.origin === origin);
    return { ...countsOf(own), bytesSent: sum(own, 'bytesSent'), bytesReceived: sum(own, 'bytesReceived') };
  });
}
