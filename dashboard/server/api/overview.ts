import { judgeRun } from '../../../report/report.ts';
import { refusalsOf } from '../../../report/summary/refusals.ts';
import { timelineOf } from '../../../report/summary/timeline.ts';
import { readFlows, sum, totalsOf } from '../../../report/summary/traffic.ts';
import type { RunReader } from '../../../store/reader.ts';
import type { Overview } from '../../api.ts';

const MOST_REFUSALS = 250;

/** The parts of the report that the first screen shows. On a large run, the rest would take most of the time. */
export function overviewOfRun(reader: RunReader): Overview {
  const { verdict, criteria } = judgeRun(reader);
  const { flows, searchTries } = readFlows(reader, { verdict: ['deny', 'would-deny'] });
  const findings = reader.findings();
  return {
    verdict,
    criteria,
    totals: totalsOf(reader.tally({ by: ['origin', 'verdict'], filter: { searchTry: false } })),
    searchSuffixTries: sum(searchTries, 'count'),
    findings,
    refusals: refusalsOf(flows, searchTries, findings, MOST_REFUSALS),
    timeline: timelineOf(reader, reader.run()),
  };
}
