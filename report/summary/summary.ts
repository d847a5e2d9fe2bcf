import { UPSTREAM_FAILURES, type UpstreamFailure } from '../../core/vocabulary.ts';
import type { Filter } from '../../store/filter.ts';
import type { RunReader } from '../../store/reader.ts';
import type { DestinationTotals, FailedDestination, Summary } from '../model.ts';
import { refusalsOf } from './refusals.ts';
import { timelineOf } from './timeline.ts';
import {
  distinct,
  groupBy,
  mostFrequent,
  portOf,
  readFlows,
  spanOf,
  sum,
  type TrafficRow,
  totalsOf,
} from './traffic.ts';

/** Of each list, and for destinations of each verdict, so that a flood of refusals hides nothing that was reached. */
const MOST_LISTED = 2_500;

function destinationsOf(flows: TrafficRow[]): DestinationTotals[] {
  const groups = groupBy(flows, ({ verdict }) => verdict).flatMap((alike) =>
    mostFrequent(
      groupBy(alike, (flow) => `${flow.origin} ${portOf(flow)} ${flow.host}`),
      MOST_LISTED,
    ),
  );
  return mostFrequent(groups).map((group) => {
    const [first] = group;
    return {
      host: first.host,
      port: portOf(first),
      origin: first.origin,
      verdict: first.verdict,
      ...spanOf(group),
      category: first.category,
      channels: distinct(group.map(({ channel }) => channel)),
      reasons: distinct(group.map(({ reason }) => reason)),
      rule: first.rule,
      bytesSent: sum(group, 'bytesSent'),
      bytesReceived: sum(group, 'bytesReceived'),
    };
  });
}

function failuresOf(flows: TrafficRow[]): FailedDestination[] {
  const failed = flows.filter((flow): flow is TrafficRow & { ended: UpstreamFailure } =>
    UPSTREAM_FAILURES.some((failure) => failure === flow.ended),
  );
  const groups = groupBy(failed, (flow) => `${flow.origin} ${flow.ended} ${portOf(flow)} ${flow.host}`);
  return mostFrequent(groups, MOST_LISTED).map((group) => {
    const [first] = group;
    return { host: first.host, port: portOf(first), origin: first.origin, failure: first.ended, ...spanOf(group) };
  });
}

/** Findings are of the whole run: a filter only chooses among them, by time and origin. */
export function summarize(reader: RunReader, filter: Filter = {}): Summary {
  const { from = 0, to = Infinity, origin } = filter;
  const { flows, searchTries } = readFlows(reader, filter);
  const findings = reader.findings();
  const destinations = destinationsOf(flows);
  return {
    totals: totalsOf(flows),
    searchSuffixTries: sum(searchTries, 'count'),
    findings: findings
      .filter(({ firstAt, lastAt }) => Date.parse(lastAt) >= from && Date.parse(firstAt) < to)
      .filter((finding) => origin === undefined || [origin].flat().includes(finding.origin)),
    destinations,
    refusals: refusalsOf(flows, searchTries, findings, MOST_LISTED),
    upstreamFailures: failuresOf(flows),
    timeline: timelineOf(reader, reader.run(), filter),
    eventsNotListed: sum(flows, 'count') - sum(destinations, 'count'),
  };
}
