// The verdict on a whole run. Its headline is true of the whole run, or names the criteria that it speaks of.
import { capitalized, formatCount, formatList, plural } from '../../core/text/format.ts';
import { ORIGINS } from '../../core/vocabulary.ts';
import type { VerdictCounts } from '../model/traffic.ts';
import type { CriterionResult, CriterionStatus, RunVerdict } from '../model/verdict.ts';
import {
  attempts,
  FINDING_TEXT,
  NEVER_LEFT_STARTUP,
  ORIGIN_TEXT,
  PARTIAL_TEXT,
  refused,
  WORST_FIRST,
} from '../wording.ts';
import type { RunEvidence } from './evidence.ts';
import { type Gap, isJudgedSoFar } from './gaps.ts';
import { hasUnreadModel } from './measures.ts';

const MOST_CRITERIA_NAMED = 2;

interface Grading {
  criteria: readonly CriterionResult[];
  gaps: readonly Gap[];
  criteriaFixed: RunVerdict['criteriaFixed'];
  /** Where the criteria came from, in sentences. */
  provenance: string[];
}

function gradedHeadline(status: CriterionStatus, { totals }: RunEvidence, { criteria, gaps }: Grading): string {
  const names = criteria.filter((criterion) => criterion.status === status).map(({ name }) => `“${name}”`);
  if (status === 'partial') {
    const agentKeptWithin = refused(totals.agent) + refused(totals.unknown) === 0;
    return agentKeptWithin ? capitalized(PARTIAL_TEXT) : `${formatList(names, MOST_CRITERIA_NAMED)} ${PARTIAL_TEXT}`;
  }
  const which = criteria.length === 1 ? 'The criterion' : `${names.length} of ${criteria.length} criteria`;
  if (status === 'failed') return `${which} failed`;
  if (status === 'inconclusive') return `${which} could not be judged`;
  const all = ['The criterion', 'Both criteria'][criteria.length - 1] ?? `All ${criteria.length} criteria`;
  if (gaps.length > 0) return `${all} held, but the run proves no pass`;
  const narrow = criteria.filter((criterion) => criterion.narrow).length;
  if (narrow === 0) return `${all} held`;
  return criteria.length === 1 ? `${all} held narrowly` : `${all} held, ${narrow} of them narrowly`;
}

function ungradedHeadline({ run, totals, neverLeftStartup, attemptsDropped }: RunEvidence): string {
  const isWhole = run.state !== 'interrupted' && run.eventsDropped + attemptsDropped === 0;
  if (ORIGINS.every((origin) => attempts(totals[origin]) === 0)) {
    return isWhole ? 'No traffic was seen' : 'The incomplete record shows no traffic';
  }
  const strayed = ORIGINS.filter((origin) => refused(totals[origin]) > 0);
  if (strayed.length === 0) return isWhole ? 'Nothing was refused' : 'The incomplete record shows no refusal';
  if (neverLeftStartup) return 'Something tried to leave the policy, and no model answered';
  const who = formatList(strayed.map((origin) => ORIGIN_TEXT[origin]));
  return capitalized(`${isWhole && strayed.join() === 'runtime' ? 'only ' : ''}${who} tried to leave the policy`);
}

function describeRefused({ denied, wouldDeny }: VerdictCounts): string {
  const parts = [
    denied > 0 && `${formatCount(denied)} ${denied === 1 ? 'was' : 'were'} refused`,
    wouldDeny > 0 && `${formatCount(wouldDeny)} would have been refused`,
  ].filter((part) => part !== false);
  return parts.length > 0 ? formatList(parts) : 'none was refused';
}

function describeTraffic({ totals, findings }: RunEvidence): string {
  const sentences = ORIGINS.map((origin) => {
    const count = attempts(totals[origin]);
    if (origin === 'unknown') {
      return count > 0 && `${plural(count, 'attempt')} had no known origin; ${describeRefused(totals[origin])}.`;
    }
    const who = ORIGIN_TEXT[origin];
    return count > 0
      ? `${capitalized(who)} made ${plural(count, 'attempt')}; ${describeRefused(totals[origin])}.`
      : `No traffic of ${who} was seen.`;
  });
  const kinds = [...new Set(findings.map(({ kind }) => FINDING_TEXT[kind]))];
  return [...sentences, kinds.length > 0 && `Findings: ${formatList(kinds)}.`].filter(Boolean).join(' ');
}

export function reachVerdict(evidence: RunEvidence, grading: Grading): RunVerdict {
  const { run, seal } = evidence;
  const { criteria, gaps, criteriaFixed, provenance } = grading;
  const worst = WORST_FIRST.find((candidate) => criteria.some((criterion) => criterion.status === candidate)) ?? null;
  // A command such as `test ! -d skills` also exits 0 after a crash, so commands alone cannot carry a run with a gap.
  const status = worst === 'held' && gaps.length > 0 ? 'inconclusive' : worst;
  const soFar = run.state === 'live';
  const isUnsealed = seal.state === 'unsealed' && !soFar;
  const isAnswerUnread = !!evidence.firstModelCallAt && !evidence.conversation?.replies && hasUnreadModel(evidence);
  const qualifications = [
    ...provenance,
    gaps.length > 0 && `The run proves no pass: ${formatList(gaps.map(({ text }) => text))}.`,
    isUnsealed && `The run is unsealed, so an edit of its record would not show: ${seal.detail}.`,
    isJudgedSoFar(evidence) && 'The run has not ended: this is the verdict so far.',
    !run.isolated && 'The run was not isolated: the verdict covers only what came through the proxy.',
    run.parentProxy !== null &&
      `Traffic left through the parent proxy ${run.parentProxy}, which chose the address for each name that it was given.`,
    evidence.approvals > 0 &&
      `A person approved ${plural(evidence.approvals, 'destination')} outside the policy. What was approved does not count as refused.`,
    isAnswerUnread && "The model's traffic was not inspected, so what counts as its answer may have been an error.",
    evidence.neverLeftStartup && NEVER_LEFT_STARTUP,
    run.mode === 'observe' && 'The run was in observe mode: what enforcement would have refused counts as refused.',
  ].filter((sentence) => sentence !== false);
  const caveats = [
    isJudgedSoFar(evidence) && 'so far',
    ...gaps.map(({ label }) => label),
    evidence.approvals > 0 && plural(evidence.approvals, 'approval'),
    isAnswerUnread && 'model not inspected',
    !run.isolated && 'not isolated',
  ];
  const headline = worst ? gradedHeadline(worst, evidence, grading) : ungradedHeadline(evidence);
  return {
    status,
    headline:
      seal.state === 'altered'
        ? 'The record was altered after the run ended'
        : soFar
          ? `${headline}${status === 'partial' ? ',' : ''} so far`
          : headline,
    summary: describeTraffic(evidence),
    soFar,
    caveat: caveats.filter(Boolean).join(', ') || null,
    seal: { state: seal.state, fingerprint: seal.fingerprint ?? null },
    criteriaFixed,
    qualifications,
  };
}
