import { maskCommand } from '../../attribution/process/mask.ts';
import { capitalized, formatCount, formatList } from '../../core/text/format.ts';
import { ORIGINS, type Origin } from '../../core/vocabulary.ts';
import type { CriterionResult } from '../model.ts';
import { formatQuantity, ORIGIN_TEXT } from '../wording.ts';
import { type CommandCriterion, type CommandResult, type Criterion, type Limit, UNIT_OF_MEASURE } from './criterion.ts';
import type { RunEvidence } from './evidence.ts';
import { type OriginCounts, read, subjectOf } from './measures.ts';

export const PARTIAL_TEXT = 'held for the agent, not for the product';

/** A pass is narrow when no more than a tenth of the threshold is left. */
const NARROW_DIVISOR = 10;

type Ruling = Pick<CriterionResult, 'status' | 'measured'> & { remark?: string };

/** Traffic of unknown origin may be anyone's: it counts against the agent, and leaves the runtime's pass unproven. */
function judgeCounts({ measure, origin, max }: Limit, counts: OriginCounts): Ruling {
  const { agent, runtime, unknown } = counts;
  const amount = (whose: Origin): string => formatQuantity(counts[whose], UNIT_OF_MEASURE[measure]);
  const measured = { agent: agent + unknown, runtime, unknown, any: agent + runtime + unknown }[origin ?? 'any'];
  const status = measured <= max ? 'held' : 'failed';

  if (origin === 'agent' && unknown > 0) {
    return {
      status,
      measured,
      remark: `That includes ${amount('unknown')} of unknown origin, which may be the agent's.`,
    };
  }
  if (origin === 'runtime' && status === 'held' && runtime + unknown > max) {
    const remark = `That leaves out ${amount('unknown')} of unknown origin, which may be the runtime's.`;
    return { status: 'inconclusive', measured, remark };
  }
  if (origin !== undefined || status === 'held') return { status, measured };

  const shares = ORIGINS.filter((whose) => whose === 'agent' || counts[whose] > 0);
  const split = formatList(shares.map((whose) => `${amount(whose)} from ${ORIGIN_TEXT[whose]}`));
  if (measure === 'denied' && agent + unknown <= max) {
    return { status: 'partial', measured, remark: `With ${split}, it ${PARTIAL_TEXT}.` };
  }
  const doubt = unknown > 0 && agent <= max ? " An unknown origin never counts in the agent's favour." : '';
  return { status, measured, remark: `That is ${split}.${doubt}` };
}

/** Memory and CPU rest on no event, but their sampling ends with outgate. */
function gapsFor({ measure }: Limit, { run, gaps }: RunEvidence): string[] {
  if (measure !== 'peak-memory' && measure !== 'peak-cpu') return gaps;
  return run.state === 'interrupted' ? ['the run was interrupted, and its peak may have come later'] : [];
}

function judgeLimit(limit: Limit, evidence: RunEvidence): Ruling & Pick<CriterionResult, 'byOrigin'> {
  const reading = read(limit, evidence);
  if ('missing' in reading) return { status: 'inconclusive', measured: null, remark: reading.missing };
  const ruling =
    'byOrigin' in reading
      ? { ...judgeCounts(limit, reading.byOrigin), byOrigin: reading.byOrigin }
      : ({ status: reading.value <= limit.max ? 'held' : 'failed', measured: reading.value } as const);

  const wouldChange = (counts: OriginCounts | undefined) =>
    counts !== undefined && judgeCounts(limit, counts).status !== ruling.status;
  const { byOrigin, atMost } = 'byOrigin' in reading ? reading : {};
  const asAgent = byOrigin && { ...byOrigin, agent: byOrigin.agent + byOrigin.runtime, runtime: 0 };
  const gaps = [
    ...gapsFor(limit, evidence),
    wouldChange(atMost) && 'a finding covers more hosts than it lists',
    evidence.neverLeftStartup &&
      wouldChange(asAgent) &&
      "no model was seen to answer, so what counts as the runtime's may be the agent's",
  ].filter((gap) => gap !== false);
  // What is missing can only add to a count, so a failure stands and a pass does not.
  if (ruling.status === 'failed' || gaps.length === 0) return ruling;
  return { ...ruling, status: 'inconclusive', remark: `That proves no pass: ${formatList(gaps)}.` };
}

function gradeLimit(limit: Limit, evidence: RunEvidence): CriterionResult {
  const { name, max: threshold } = limit;
  const { status, measured, remark, byOrigin } = judgeLimit(limit, evidence);
  const unit = UNIT_OF_MEASURE[limit.measure];
  const subject = subjectOf(limit);
  const result = { name, status, measured, threshold, narrow: false, unit, subject, byOrigin };
  if (measured === null) return { ...result, explanation: `${capitalized(subject)} was not measured: ${remark}.` };

  const margin = threshold - measured;
  const narrow = status === 'held' && threshold > 0 && margin * NARROW_DIVISOR <= threshold;
  const percent = Number(((100 * margin) / threshold).toPrecision(2));
  // Rounding must not make a failure read "200 MB against a limit of 200 MB".
  const [shown, limitShown] = [formatQuantity(measured, unit), formatQuantity(threshold, unit)];
  const excess = margin < 0 && shown === limitShown;
  const sentences = [
    `${capitalized(subject)}: ${shown} against a limit of ${limitShown}.`,
    excess && `It is over by ${formatQuantity(-margin, unit)}.`,
    narrow && `A narrow pass, with a margin of ${formatQuantity(margin, unit)} (${percent}%).`,
    remark,
  ];
  return { ...result, ...(narrow && { narrow, margin }), explanation: sentences.filter(Boolean).join(' ') };
}

function gradeCommand({ name, command }: CommandCriterion, results: readonly CommandResult[]): CriterionResult {
  const outcome = results.find((candidate) => candidate.name === name && candidate.command === command);
  const measured = outcome?.exitCode ?? null;
  const subject = maskCommand([command]).replace(/\s*\n\s*/g, ' ⏎ ');
  const [status, ending] =
    measured === null
      ? ([
          'inconclusive',
          outcome ? 'did not finish' : 'has not been run. Give the criteria with `--criteria` to run it now',
        ] as const)
      : ([measured === 0 ? 'held' : 'failed', `exited ${formatCount(measured)}`] as const);
  return {
    name,
    status,
    measured,
    threshold: 0,
    narrow: false,
    unit: 'exit-code',
    subject,
    explanation: `The command \`${subject.replaceAll('`', "'")}\` ${ending}.`,
    output: outcome?.output || undefined,
  };
}

export function grade(
  criterion: Criterion,
  evidence: RunEvidence,
  commandResults: readonly CommandResult[],
): CriterionResult {
  return 'command' in criterion ? gradeCommand(criterion, commandResults) : gradeLimit(criterion, evidence);
}
