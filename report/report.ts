import type { RunReader } from '../store/reader.ts';
import { gatherEvidence, hostsNamedBy } from './criteria/evidence.ts';
import { judge, type SuppliedCriteria } from './criteria/judge.ts';
import type { Judgement, Report } from './model.ts';
import { blindSpotsOf } from './summary/blind-spots.ts';
import { summarize } from './summary/summary.ts';
import { turnsOf } from './summary/turns.ts';

/** The verdict alone, which is much cheaper than a whole report. */
export function judgeRun(reader: RunReader, supplied?: SuppliedCriteria): Judgement {
  return judge(gatherEvidence(reader, hostsNamedBy(supplied?.criteria ?? [])), supplied);
}

/** Reads the store and nothing else: no command is ever run from here. */
export function buildReport(reader: RunReader, supplied?: SuppliedCriteria): Report {
  const { run, verdict, criteria } = judgeRun(reader, supplied);
  const summary = summarize(reader);
  const turns = turnsOf(reader);
  return { run, verdict, criteria, ...summary, turns, blindSpots: blindSpotsOf(reader.run(), summary, turns) };
}
