// The store's sums, and the few ways in which every list of a report regroups them.
import { type Ending, UPSTREAM_FAILURES, type UpstreamFailure, type Verdict } from '../../core/vocabulary.ts';
import type { Filter } from '../../store/filter.ts';
import type { RunReader } from '../../store/reader.ts';
import type { Tally } from '../../store/tally.ts';
import type { Span, VerdictCounts } from '../model/traffic.ts';

/** The part of a stored run that totals and grading read. */
export type RunRecord = Pick<RunReader, 'run' | 'findings' | 'tally' | 'modelCalls' | 'toolCalls' | 'seal'>;

/** The events that count in totals and criteria. A step's own traffic is neither the agent's nor the runtime's. */
export const COUNTED = { searchTry: false, inStep: false } as const satisfies Filter;
/** Refusals include what `observe` let through. */
export const REFUSED = { verdict: ['deny', 'would-deny'] } as const satisfies Filter;
export const LET_THROUGH = { verdict: ['allow', 'would-deny'] } as const satisfies Filter;

export const TRAFFIC_DIMENSIONS = [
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

export type TrafficRow = Tally<(typeof TRAFFIC_DIMENSIONS)[number]>;

export interface Traffic {
  rows: TrafficRow[];
  searchTries: TrafficRow[];
}

/** A group is never empty. */
export type Group<Item> = [Item, ...Item[]];

export const COUNTED_AS = { allow: 'allowed', deny: 'denied', 'would-deny': 'wouldDeny' } as const satisfies Record<
  Verdict,
  keyof VerdictCounts
>;

/** In order of appearance. One query serves every list, since under a time range each costs a pass over the events. */
export function readTraffic(record: RunRecord, filter?: Filter): Traffic {
  const all = record.tally({ by: TRAFFIC_DIMENSIONS, filter: { ...filter, inStep: false }, order: 'first' });
  return {
    rows: all.filter(({ searchSuffix }) => searchSuffix === undefined),
    searchTries: all.filter(({ searchSuffix }) => searchSuffix !== undefined),
  };
}

export function isUpstreamFailure(ended: Ending | undefined): ended is UpstreamFailure {
  return UPSTREAM_FAILURES.some((failure) => failure === ended);
}

export function isServerError({ status = 0 }: Tally<'status'>): boolean {
  return status >= 500;
}

export function isConnection({ channel }: Pick<TrafficRow, 'channel'>): boolean {
  return channel !== 'dns' && channel !== 'packet';
}

export const UNREAD_DIMENSIONS = ['verdict', 'channel', 'inspection', 'status', 'ended'] as const;

/** Whether these are tunnels whose content was relayed unread. An inspected one has its bytes on its requests. */
export function isUnread(row: Tally<(typeof UNREAD_DIMENSIONS)[number]>): boolean {
  const { verdict, channel, inspection, status, ended, bytesSent } = row;
  if (inspection !== undefined) return inspection !== 'inspected';
  // A refused attempt relays nothing. Its bytes, if it has any, are those of its name in a DNS query.
  if (verdict === 'deny' || ended === 'refused') return false;
  // A tunnel that is still open has no such field, nor has one that an earlier release recorded.
  const isTunnel = channel === 'connect' || channel === 'socks' || (channel === 'tcp' && status === undefined);
  return isTunnel && bytesSent > 0 && (!isUpstreamFailure(ended) || ended === 'upstream-reset');
}

const KIND_DIMENSIONS = ['origin', 'category', 'startup', ...UNREAD_DIMENSIONS] as const;

export type TrafficKind = Tally<(typeof KIND_DIMENSIONS)[number]>;

/** The counted traffic without its hosts. These few rows serve the totals and most of grading. */
export function readKinds(record: RunRecord, filter?: Filter): TrafficKind[] {
  return record.tally({ by: KIND_DIMENSIONS, filter: { ...filter, ...COUNTED } });
}

export function isRequest({ channel }: Pick<TrafficRow, 'channel'>): boolean {
  return channel === 'http' || channel === 'https';
}

/** Such a row often names an allowed host, because it was refused for its address. */
export function wentAroundResolver({ reason }: Pick<TrafficRow, 'reason'>): boolean {
  return reason === 'address-mismatch' || reason === 'outside-resolver';
}

/** A DNS query counts as having no port, since the port that it went to is the resolver's. */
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
export function mostFrequent<Item extends { count: number }>(groups: Group<Item>[]): Group<Item>[] {
  const counted = groups.map((group) => ({ group, count: sum<'count'>(group, 'count') }));
  return counted.sort((a, b) => b.count - a.count).map(({ group }) => group);
}

/** Cuts a list to `most` items in its own order. Half the room goes to the largest senders, since one upload is rare. */
export function mostNotable<Item extends { bytesSent: number }>(items: readonly Item[], most: number): Item[] {
  const senders = items.filter(({ bytesSent }) => bytesSent > 0).sort((a, b) => b.bytesSent - a.bytesSent);
  const kept = new Set([...new Set([...senders.slice(0, most / 2), ...items])].slice(0, most));
  return items.filter((item) => kept.has(item));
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
