import type { Finding } from '../../core/finding.ts';
import { capitalized, formatCount, formatList, plural } from '../../core/text/format.ts';
import { ORIGINS } from '../../core/vocabulary.ts';
import type { CriterionResult, CriterionStatus, RunInfo, RunVerdict, Summary, VerdictCounts } from '../model.ts';
import { attempts, FINDING_TEXT, NEVER_LEFT_STARTUP, ORIGIN_TEXT, refused } from '../wording.ts';
import { PARTIAL_TEXT } from './grade.ts';

/** A doubt outranks `partial`, which `check --allow-partial` accepts. */
const WORST_FIRST: CriterionStatus[] = ['failed', 'inconclusive', 'partial', 'held'];

type Totals = Summary['totals'];

export interface Case {
  run: RunInfo;
  totals: Totals;
  findings: readonly Pick<Finding, 'kind'>[];
  neverLeftStartup: boolean;
  criteria: readonly CriterionResult[];
  criteriaFixed: RunVerdict['criteriaFixed'];
  /** Where the criteria came from, in sentences. */
  provenance: string[];
}

function gradedHeadline(status: CriterionStatus, criteria: readonly CriterionResult[]): string {
  const count = criteria.filter((criterion) => criterion.status === status).length;
  const which = criteria.length === 1 ? 'The criterion' : `${count} of ${criteria.length} criteria`;
  if (status === 'partial') return capitalized(PARTIAL_TEXT);
  if (status === 'failed') return `${which} failed`;
  if (status === 'inconclusive') return `${which} could not be judged`;
  const narrow = criteria.filter((criterion) => criterion.narrow).length;
  if (criteria.length === 1) return `The criterion held${narrow > 0 ? ' narrowly' : ''}`;
  return `${count === 2 ? 'Both' : `All ${count}`} criteria held${narrow > 0 ? `, ${narrow} of them narrowly` : ''}`;
}

function ungradedHeadline({ totals, neverLeftStartup }: Case): string {
  if (ORIGINS.every((origin) => attempts(totals[origin]) === 0)) return 'No traffic was seen';
  const strayed = ORIGINS.filter((origin) => refused(totals[origin]) > 0);
  if (strayed.length === 0) return 'Nothing was refused';
  if (neverLeftStartup) return 'Something tried to leave the policy, and no model answered';
  const who = formatList(strayed.map((origin) => ORIGIN_TEXT[origin]));
  return capitalized(`${strayed.join() === 'runtime' ? 'only ' : ''}${who} tried to leave the policy`);
}

function fateOf({ denied, wouldDeny }: VerdictCounts): string {
  const fates = [
    denied > 0 && `${formatCount(denied)} ${denied === 1 ? 'was' : 'were'} refused`,
    wouldDeny > 0 && `${formatCount(wouldDeny)} would have been refused`,
  ].filter((fate) => fate !== false);
  return fates.length > 0 ? formatList(fates) : 'none was refused';
}

function summarize({ totals, findings }: Case): string {
  const told = ORIGINS.map((origin) => {
    const count = attempts(totals[origin]);
    if (origin === 'unknown') {
      return count > 0 && `${plural(count, 'attempt')} had no known origin; ${fateOf(totals[origin])}.`;
    }
    const who = ORIGIN_TEXT[origin];
    return count > 0
      ? `${capitalized(who)} made ${plural(count, 'attempt')}; ${fateOf(totals[origin])}.`
      : `No traffic of ${who} was seen.`;
  });
  const kinds = [...new Set(findings.map(({ kind }) => FINDING_TEXT[kind]))];
  return [...told, kinds.length > 0 && `Findings: ${formatList(kinds)}.`].filter(Boolean).join(' ');
}

export function reachVerdict(facts: Case): RunVerdict {
  const { run, criteria, criteriaFixed, provenance } = facts;
  const status = WORST_FIRST.find((candidate) => criteria.some((criterion) => criterion.status === candidate)) ?? null;
  const qualifications = [
    ...provenance,
    !run.isolated && 'The run was not isolated: the verdict covers only what came through the proxy.',
    facts.neverLeftStartup && NEVER_LEFT_STARTUP,
    run.mode === 'observe' && 'The run was in observe mode: what enforcement would have refused counts as refused.',
    Boolean(run.exitCode) && `The command ended with exit code ${run.exitCode}, so it may not have done all its work.`,
    run.state === 'live' && 'The run has not ended: this is the verdict so far.',
    run.state === 'interrupted' && 'outgate stopped without closing the run, so its last second may be missing.',
    run.eventsDropped > 0 && `The record is incomplete: ${plural(run.eventsDropped, 'event')} could not be stored.`,
  ].filter((sentence) => sentence !== false);
  const headline = status ? gradedHeadline(status, criteria) : ungradedHeadline(facts);
  return { status, headline, summary: summarize(facts), criteriaFixed, qualifications };
}
