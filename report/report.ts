import { formatList } from '../core/text/format.ts';
import type { RunReader } from '../store/reader.ts';
import type { MeasureCriterion } from './criteria/criterion.ts';
import { gatherEvidence, hostsNamedBy, type RunEvidence } from './criteria/evidence.ts';
import { judge, type SuppliedCriteria } from './criteria/judge.ts';
import type { CriterionResult, Judgement, Report } from './model.ts';
import { blindSpotsOf } from './summary/blind-spots.ts';
import { RunSummary, summarize } from './summary/summary.ts';
import { COUNTED, REFUSED, type RunRecord } from './summary/traffic.ts';
import { turnsOf } from './summary/turns.ts';
import { formatDestination, formatQuantity } from './wording.ts';

/** Each host costs a query, and a sandboxed agent may ask. */
const MOST_HOSTS_ASKED_LIVE = 100;
const MOST_HOSTS_NAMED = 3;

/** Names the hosts that broke a limit on traffic, since the report's tables may be too long to show them. */
function withHosts(result: CriterionResult, criterion: MeasureCriterion, record: RunRecord): CriterionResult {
  const { measure, origin, category, host } = criterion;
  const isOver = result.bound === 'max' && (result.status === 'failed' || result.status === 'partial');
  if (!isOver || (measure !== 'denied' && measure !== 'bytes-sent')) return result;
  const origins = origin === 'agent' ? ([origin, 'unknown'] as const) : origin;
  const filter = { ...COUNTED, ...(measure === 'denied' && REFUSED), origin: origins, category, host };
  const amounts = record
    .tally({ by: ['host'], filter })
    .map((row) => ({ host: row.host, amount: measure === 'denied' ? row.count : row.bytesSent }))
    .filter(({ amount }) => amount > 0)
    .sort((a, b) => b.amount - a.amount)
    .map((row) => `${formatDestination(row)} (${formatQuantity(row.amount, result.unit)})`);
  return { ...result, explanation: `${result.explanation} By host: ${formatList(amounts, MOST_HOSTS_NAMED)}.` };
}

/** The verdict alone, which is much cheaper than a whole report. */
export function judgeRun(record: RunRecord, supplied?: SuppliedCriteria): Judgement {
  const evidence = gatherEvidence(new RunSummary(record), hostsNamedBy(supplied?.criteria));
  const judgement = judge(evidence, supplied);
  const criteria = judgement.criteria.map((result) => {
    const criterion = (supplied ?? evidence.fixedCriteria)?.criteria.find(({ name }) => name === result.name);
    return criterion && 'measure' in criterion ? withHosts(result, criterion, record) : result;
  });
  return { ...judgement, criteria };
}

/** The answer to `GET http://outgate.invalid/run?host=…`, which a `check` inside the run grades. */
export function liveEvidence(record: RunRecord, hosts: readonly string[]): RunEvidence {
  return { ...gatherEvidence(new RunSummary(record), hosts.slice(0, MOST_HOSTS_ASKED_LIVE)), isAskedFromInside: true };
}

/** Reads the store and nothing else: no command is ever run from here. */
export function buildReport(reader: RunReader, supplied?: SuppliedCriteria): Report {
  const { run, verdict, criteria } = judgeRun(reader, supplied);
  const summary = summarize(reader);
  const turns = turnsOf(reader);
  return { run, verdict, criteria, ...summary, turns, blindSpots: blindSpotsOf(reader.run(), summary, turns) };
}
