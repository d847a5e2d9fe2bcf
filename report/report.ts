import { formatList } from '../core/text/format.ts';
import type { RunReader } from '../store/reader.ts';
import type { MeasureCriterion, SuppliedCriteria } from './criteria/criterion.ts';
import { gatherEvidence, hostsNamedBy, type RunEvidence, towardHost } from './criteria/evidence.ts';
import { judge } from './criteria/judge.ts';
import type { Report, ReportLists } from './model/report.ts';
import type { CriterionResult, Judgement } from './model/verdict.ts';
import { blindSpotsOf } from './summary/blind-spots.ts';
import { readConversation, reportedModelCall, reportedToolCall, tokensOf, turnsOf } from './summary/conversation.ts';
import { idleMemoryOf } from './summary/idle-memory.ts';
import { inventoriesOf } from './summary/inventories.ts';
import { MOST_LISTED, RunSummary, summarize } from './summary/summary.ts';
import { COUNTED, REFUSED, type RunRecord } from './summary/traffic.ts';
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
  const filter = { ...COUNTED, ...(measure === 'denied' && REFUSED), origin: origins, category, ...towardHost(host) };
  const field = measure === 'denied' ? 'count' : 'bytesSent';
  const largest = record
    .tally({ by: ['host'], filter, order: field, limit: MOST_HOSTS_NAMED + 1 })
    .filter((row) => row[field] > 0)
    .map((row) => `${formatDestination(row)} (${formatQuantity(row[field], result.unit)})`);
  // The others are not counted, since in a flood the store's sums do not tell all hosts apart.
  const hosts = formatList(largest.fill('others', MOST_HOSTS_NAMED));
  return { ...result, explanation: `${result.explanation} By host: ${hosts}.` };
}

/** The verdict alone, which is much cheaper than a whole report. */
export function judgeRun(record: RunRecord, supplied?: SuppliedCriteria): Judgement {
  return judgeSummary(new RunSummary(record), supplied);
}

/** The summary must be of the whole run. A view that also shows it then reads its totals only once. */
export function judgeSummary(summary: RunSummary, supplied?: SuppliedCriteria): Judgement {
  return judgeWithHosts(summary.record, gatherEvidence(summary, hostsNamedBy(supplied?.criteria)), supplied);
}

/** For the process that made the run. A record that is still open at its end could not be closed, as on a full disk. */
export function judgeEndedRun(record: RunRecord): Judgement {
  const evidence = gatherEvidence(new RunSummary(record));
  if (evidence.run.state === 'live') evidence.run.state = 'interrupted';
  return judgeWithHosts(record, evidence);
}

function judgeWithHosts(record: RunRecord, evidence: RunEvidence, supplied?: SuppliedCriteria): Judgement {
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
  const stored = reader.run();
  const conversation = readConversation(reader);
  const lists: ReportLists = {
    turns: turnsOf(reader, conversation),
    modelCalls: conversation.calls.map(reportedModelCall),
    toolCalls: conversation.toolCalls.map(reportedToolCall),
    ...inventoriesOf(reader),
  };
  const rowsNotListed = { ...summary.rowsNotListed } as Report['rowsNotListed'];
  for (const name of Object.keys(lists) as (keyof ReportLists)[])
    rowsNotListed[name] = lists[name].splice(MOST_LISTED).length;
  const report = {
    ...{ run, verdict, criteria, ...summary, ...lists },
    tokens: tokensOf(conversation.calls),
    idleMemoryBytes: idleMemoryOf(stored, conversation),
    starts: stored.starts ?? [],
    steps: (stored.stepResults ?? []).map(({ name, startedAt, durationMs }) => ({ name, startedAt, durationMs })),
    usage: stored.usage ?? [],
    rowsNotListed,
  };
  return { ...report, blindSpots: blindSpotsOf(stored, report) };
}
