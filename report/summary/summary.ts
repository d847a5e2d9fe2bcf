import type { Finding } from '../../core/finding.ts';
import { type Origin, perOrigin } from '../../core/vocabulary.ts';
import type { Filter } from '../../store/filter.ts';
import type { RunReader } from '../../store/reader.ts';
import type { Tally } from '../../store/tally.ts';
import type { DestinationTotals, FailedDestination, Refusal, Summary } from '../model/traffic.ts';
import type { RunInfo } from '../model/verdict.ts';
import { groupRefusals, toRefusal } from './refusals.ts';
import { runInfoOf } from './run-info.ts';
import { timelineOf } from './timeline.ts';
import {
  COUNTED,
  countsOf,
  distinct,
  type Group,
  groupBy,
  isRequest,
  isUpstreamFailure,
  mostFrequent,
  mostNotable,
  portOf,
  REFUSED,
  type RunRecord,
  readKinds,
  readTraffic,
  spanOf,
  sum,
  type Traffic,
  type TrafficKind,
  type TrafficRow,
} from './traffic.ts';

/** A list holds this many rows. Destinations count per verdict and refusals per origin, so that a flood hides no other kind. */
export const MOST_LISTED = 2_500;

function toDestination(rows: Group<TrafficRow>): DestinationTotals {
  const [{ host, origin, verdict, category, rule }] = rows;
  return {
    host,
    port: portOf(rows[0]),
    origin,
    verdict,
    ...spanOf(rows),
    requests: sum(rows.filter(isRequest), 'count'),
    category,
    channels: distinct(rows.map(({ channel }) => channel)),
    reasons: distinct(rows.map(({ reason }) => reason)),
    rule,
    bytesSent: sum(rows, 'bytesSent'),
    bytesReceived: sum(rows, 'bytesReceived'),
  };
}

/**
 * The traffic of a run, or of the part that a filter leaves. Every view takes its numbers from here, so they cannot
 * disagree. Each part is read when it is asked for, so a view pays only for what it shows.
 */
export class RunSummary {
  readonly record: RunRecord;
  readonly #filter: Filter;
  #traffic: Traffic | undefined;
  #kinds: TrafficKind[] | undefined;

  constructor(record: RunRecord, filter: Filter = {}) {
    this.record = record;
    this.#filter = filter;
  }

  get run(): RunInfo {
    return runInfoOf(this.record.run());
  }

  get kinds(): TrafficKind[] {
    this.#kinds ??= readKinds(this.record, this.#filter);
    return this.#kinds;
  }

  get totals(): Summary['totals'] {
    const rows: Tally<'origin' | 'verdict'>[] = this.#traffic?.rows ?? this.kinds;
    return perOrigin((origin) => {
      const own = rows.filter((row) => row.origin === origin);
      return { ...countsOf(own), bytesSent: sum(own, 'bytesSent'), bytesReceived: sum(own, 'bytesReceived') };
    });
  }

  get searchSuffixTries(): number {
    const filter = { ...this.#filter, ...COUNTED, searchTry: true };
    return sum<'count'>(this.#traffic?.searchTries ?? this.record.tally({ by: [], filter }), 'count');
  }

  /** Findings are of the whole run: a filter only chooses among them, by time and origin. */
  get findings(): Finding[] {
    const { from = 0, to = Infinity, origin } = this.#filter;
    return this.record
      .findings()
      .filter(({ firstAt, lastAt }) => Date.parse(lastAt) >= from && Date.parse(firstAt) < to)
      .filter((finding) => origin === undefined || [origin].flat().includes(finding.origin));
  }

  /** The store's tallies, in order of appearance. */
  get rows(): TrafficRow[] {
    this.#traffic ??= readTraffic(this.record, this.#filter);
    return this.#traffic.rows;
  }

  /** The most frequent of each origin, and how many refusals and refused hosts each origin has in all. */
  refusals(mostPerOrigin = MOST_LISTED): { listed: Refusal[] } & Record<'counts' | 'hosts', Record<Origin, number>> {
    const findings = this.record.findings();
    const groups = this.#refusalGroups(findings).sort((a, b) => b.count - a.count);
    const byOrigin = perOrigin((origin) => groups.filter((group) => group.origin === origin));
    const kept = new Set(Object.values(byOrigin).flatMap((own) => own.slice(0, mostPerOrigin)));
    return {
      listed: groups.filter((group) => kept.has(group)).map((group) => toRefusal(group, findings)),
      counts: perOrigin((origin) => byOrigin[origin].length),
      hosts: perOrigin((origin) => new Set(byOrigin[origin].map(({ host }) => host)).size),
    };
  }

  /** One refusal by its key, however rare it is. */
  refusal(key: string): Refusal | undefined {
    const findings = this.record.findings();
    const group = this.#refusalGroups(findings).find((candidate) => candidate.key === key);
    return group && toRefusal(group, findings);
  }

  #refusalGroups(findings: Finding[]) {
    return groupRefusals(this.#traffic ?? readTraffic(this.record, { ...REFUSED, ...this.#filter }), findings);
  }

  /** The most frequent first. */
  get destinations(): DestinationTotals[] {
    const groups = groupBy(this.rows, (row) => `${row.verdict} ${row.origin} ${portOf(row)} ${row.host}`);
    return mostFrequent(groups).map(toDestination);
  }

  get upstreamFailures(): FailedDestination[] {
    const failed = this.rows.flatMap((row) => (isUpstreamFailure(row.ended) ? { ...row, failure: row.ended } : []));
    const groups = groupBy(failed, (row) => `${row.origin} ${row.failure} ${portOf(row)} ${row.host}`);
    return mostFrequent(groups).map((group) => {
      const [{ host, origin, failure }] = group;
      return { host, port: portOf(group[0]), origin, failure, ...spanOf(group) };
    });
  }
}

/** Every part of the summary as JSON, with its lists cut to a size that a page can show. */
export function summarize(reader: RunReader, filter: Filter = {}): Summary {
  const summary = new RunSummary(reader, filter);
  const { destinations, upstreamFailures, totals, searchSuffixTries, findings } = summary;
  const refusals = summary.refusals();
  const kept = new Set(groupBy(destinations, ({ verdict }) => verdict).flatMap((own) => mostNotable(own, MOST_LISTED)));
  const leftOut = destinations.filter((destination) => !kept.has(destination));
  return {
    totals,
    searchSuffixTries,
    findings,
    destinations: destinations.filter((destination) => kept.has(destination)),
    refusals: refusals.listed,
    upstreamFailures: upstreamFailures.slice(0, MOST_LISTED),
    timeline: timelineOf(reader, filter),
    eventsNotListed: sum(leftOut, 'count'),
    rowsNotListed: {
      destinations: leftOut.length,
      refusals: Object.values(refusals.counts).reduce((all, count) => all + count) - refusals.listed.length,
      upstreamFailures: Math.max(0, upstreamFailures.length - MOST_LISTED),
    },
  };
}
