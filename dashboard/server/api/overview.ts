import { judgeSummary } from '../../../report/report.ts';
import { RunSummary } from '../../../report/summary/summary.ts';
import { timelineOf } from '../../../report/summary/timeline.ts';
import { COUNTED, distinct, groupBy, portOf } from '../../../report/summary/traffic.ts';
import type { RunReader } from '../../../store/reader.ts';
import type { Overview, RefusalDetail, RefusalVariant } from '../../api.ts';
import { NotFound, type ParametersOf } from './parameters.ts';

const EVENTS_READ_FOR_VARIANTS = 1000;

/** The parts of the report that the first screen shows. On a large run, the rest would take most of the time. */
export function overviewOf(reader: RunReader, { limit, ...period }: ParametersOf<'overview'>): Overview {
  // Checking a large run's whole seal takes seconds, so the page asks for the full verdict afterwards.
  const whole = new RunSummary(reader.withQuickSeal());
  const { verdict, criteria } = judgeSummary(whole);
  if (reader.seal().isPartlyChecked) verdict.caveat = distinct([verdict.caveat, 'seal not fully checked']).join(', ');
  const summary = Object.keys(period).length > 0 ? new RunSummary(reader, period) : whole;
  const { listed, counts, hosts } = summary.refusals(limit);
  return {
    verdict,
    criteria,
    findings: reader.findings(),
    totals: summary.totals,
    searchSuffixTries: summary.searchSuffixTries,
    stepEvents: reader.tally({ by: [], filter: { inStep: true } })[0]?.count ?? 0,
    refusals: listed,
    refusalCounts: { rows: counts, hosts },
    timeline: timelineOf(reader, period),
  };
}

export function refusalDetail(reader: RunReader, { key, ...period }: ParametersOf<'refusal'>): RefusalDetail {
  const refusal = new RunSummary(reader, period).refusal(key);
  if (!refusal) throw new NotFound('This run has no such refusal in the chosen period.');
  const { origin, verdict, host, steps } = refusal;
  // A connection says more than the DNS query before it or the packets after it, and its rule covers the query too.
  const connections = steps.filter(({ channel }) => channel !== 'dns' && channel !== 'packet');
  const shown = connections.length > 0 ? connections : steps;
  const filter = {
    ...period,
    ...COUNTED,
    origin,
    verdict,
    host: distinct([host, ...shown.map((step) => step.host)]),
    channel: distinct(shown.map(({ channel }) => channel)),
    reason: distinct(shown.map(({ reason }) => reason)),
  };
  const events = reader.events({ filter, limit: EVENTS_READ_FOR_VARIANTS });
  const variants = events.map((event): RefusalVariant => {
    const { id, client, method, path } = event;
    const request = event.package ? `package ${event.package.name}` : method && path && `${method} ${path}`;
    return { event: id, port: portOf(event), client, request };
  });
  return {
    refusal,
    variants: groupBy(variants, ({ port, client, request }) => JSON.stringify([port, client, request])).map(
      ([first]) => first,
    ),
    moreVariants: events.length === EVENTS_READ_FOR_VARIANTS,
  };
}
