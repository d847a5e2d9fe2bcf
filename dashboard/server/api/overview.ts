import { judgeRun } from '../../../report/report.ts';
import { RunSummary } from '../../../report/summary/summary.ts';
import { timelineOf } from '../../../report/summary/timeline.ts';
import type { RunReader } from '../../../store/reader.ts';
import type { Overview } from '../../api.ts';

const MOST_REFUSALS = 250;

/** The parts of the report that the first screen shows. On a large run, the rest would take most of the time. */
export function overviewOfRun(reader: RunReader): Overview {
  const { verdict, criteria } = judgeRun(reader);
  const summary = new RunSummary(reader);
  const { totals, searchSuffixTries, findings } = summary;
  const refusals = summary.refusals(MOST_REFUSALS).listed;
  return { verdict, criteria, totals, searchSuffixTries, findings, refusals, timeline: timelineOf(reader) };
}
