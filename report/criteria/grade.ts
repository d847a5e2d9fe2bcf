// Grades one criterion: its status, its margin, and the sentences that explain them.
import type { StepResult } from '../../core/run.ts';
import { capitalized, formatDuration, formatList } from '../../core/text/format.ts';
import { ORIGINS, type Origin } from '../../core/vocabulary.ts';
import type { CriterionResult } from '../model/verdict.ts';
import { formatQuantity, ORIGIN_TEXT, PARTIAL_TEXT, WORST_FIRST } from '../wording.ts';
import { type CommandCriterion, type CommandResult, MEASURES, type MeasureCriterion } from './criterion.ts';
import type { RunEvidence } from './evidence.ts';
import type { Gap } from './gaps.ts';
import { shownCommand } from './masking.ts';
import { type Measurement, measure, type OriginCounts, subjectOf } from './measures.ts';

/** A pass is narrow when it is within a tenth of its threshold. */
const NARROW_DIVISOR = 10;

type Grade = Pick<CriterionResult, 'status' | 'measured'> & { remark?: string };
type Bounded = Grade & Pick<CriterionResult, 'bound' | 'threshold'>;
type Taken = Exclude<Measurement, { missing: string }>;

/** Traffic of unknown origin may be anyone's: it counts against the agent, and leaves the runtime's pass unproven. */
function gradeCounts({ measure, origin }: MeasureCriterion, max: number, counts: OriginCounts): Grade {
  const { agent, runtime, unknown } = counts;
  const amount = (whose: Origin): string => formatQuantity(counts[whose], MEASURES[measure].unit);
  const measured = { agent: agent + unknown, runtime, unknown, any: agent + runtime + unknown }[origin ?? 'any'];
  const status = measured <= max ? 'held' : 'failed';

  if (origin === 'agent' && unknown > 0) {
    const remark = `That includes ${amount('unknown')} of unknown origin, which may be the agent's.`;
    return { status, measured, remark };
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

function unproven(grade: Grade, what: 'pass' | 'failure', causes: (string | false | undefined)[]): Grade {
  const given = causes.filter((cause) => typeof cause === 'string');
  if (given.length === 0) return grade;
  return { ...grade, status: 'inconclusive', remark: `That proves no ${what}: ${formatList(given)}.` };
}

function gradeMax(criterion: MeasureCriterion, max: number, taken: Taken, evidence: RunEvidence): Grade {
  if ('value' in taken) {
    const { value: measured, mayBeHigher, atMost = Infinity } = taken;
    return measured > max
      ? { status: 'failed', measured }
      : unproven({ status: 'held', measured }, 'pass', [atMost > max && mayBeHigher]);
  }
  const { byOrigin, upperBounds } = taken;
  const grade = gradeCounts(criterion, max, byOrigin);
  // What is missing can only add to a count, so a failure stands.
  if (grade.status === 'failed') return grade;
  const wouldChange = (counts: OriginCounts) => gradeCounts(criterion, max, counts).status !== grade.status;
  const doubtOnStartup = evidence.neverLeftStartup
    ? 'no model was seen to answer'
    : evidence.missedStart && 'a conversation began before outgate saw it';
  return unproven(grade, 'pass', [
    evidence.traffic.length === 0 && 'no traffic was seen at all',
    upperBounds.find(({ counts }) => wouldChange(counts))?.cause,
    doubtOnStartup !== false &&
      wouldChange({ ...byOrigin, agent: byOrigin.agent + byOrigin.runtime, runtime: 0 }) &&
      `${doubtOnStartup}, so what counts as the runtime's may be the agent's`,
  ]);
}

/** Only what is certain counts toward a minimum, and a shortfall is certain only where nothing more could count. */
function gradeMin({ origin }: MeasureCriterion, min: number, taken: Taken, gaps: readonly Gap[]): Grade {
  const own = (counts: OriginCounts) => (origin ? counts[origin] : counts.agent + counts.runtime + counts.unknown);
  const measured = 'value' in taken ? taken.value : own(taken.byOrigin);
  if (measured >= min) return { status: 'held', measured };
  const counted = 'byOrigin' in taken ? taken : undefined;
  const unknown = origin === 'agent' || origin === 'runtime' ? (counted?.byOrigin.unknown ?? 0) : 0;
  return unproven({ status: 'failed', measured }, 'failure', [
    ...gaps.map(({ kind, text }) => kind === 'record' && text),
    'value' in taken && taken.mayBeHigher,
    measured + unknown >= min && 'traffic of unknown origin may make up the rest',
    counted?.upperBounds.find(({ counts }) => own(counts) >= min)?.cause,
  ]);
}

const marginOf = ({ bound, threshold, measured }: Bounded): number =>
  bound === 'max' ? threshold - (measured ?? 0) : (measured ?? 0) - threshold;

function isNarrow(grade: Bounded, unit: CriterionResult['unit']): boolean {
  const { status, bound, threshold } = grade;
  // "At least one" asks whether something happened at all, as "at most none" does. Neither has a margin.
  const isYesOrNo = threshold === (bound === 'min' && unit === 'count' ? 1 : 0);
  return status === 'held' && threshold > 0 && !isYesOrNo && marginOf(grade) * NARROW_DIVISOR <= threshold;
}

function explain(name: string, subject: string, unit: CriterionResult['unit'], grade: Bounded): CriterionResult {
  const { remark, ...result } = grade;
  const { bound, threshold, measured } = grade;
  const [margin, narrow] = [marginOf(grade), isNarrow(grade, unit)];
  const [shown, thresholdShown] = [formatQuantity(measured ?? 0, unit), formatQuantity(threshold, unit)];
  const percent = Number(((100 * margin) / threshold).toPrecision(2));
  const sentences = [
    `${capitalized(subject)}: ${shown} against a ${bound === 'max' ? 'limit' : 'minimum'} of ${thresholdShown}.`,
    // Rounding must not make a failure read "200 MB against a limit of 200 MB".
    margin < 0 &&
      shown === thresholdShown &&
      `It is ${bound === 'max' ? 'over' : 'under'} by ${formatQuantity(-margin, unit)}.`,
    narrow && `A narrow pass, with a margin of ${formatQuantity(margin, unit)} (${percent}%).`,
    remark,
  ];
  const explanation =
    measured === null ? `${capitalized(subject)} was not measured: ${remark}.` : sentences.filter(Boolean).join(' ');
  return { name, ...result, unit, narrow, ...(narrow && { margin }), subject, explanation };
}

export function gradeMeasure(
  criterion: MeasureCriterion,
  evidence: RunEvidence,
  gaps: readonly Gap[],
): CriterionResult {
  const taken = measure(criterion, evidence);
  const gradeBound = (bound: Bounded['bound'], threshold: number): Grade => {
    if ('missing' in taken) return { status: 'inconclusive', measured: null, remark: taken.missing };
    const grade =
      bound === 'max' ? gradeMax(criterion, threshold, taken, evidence) : gradeMin(criterion, threshold, taken, gaps);
    const isPass = grade.status === 'held' || grade.status === 'partial';
    return unproven(grade, 'pass', isPass ? gaps.map(({ text }) => text) : []);
  };
  const grades = (['max', 'min'] as const).flatMap((bound): Bounded[] => {
    const threshold = criterion[bound];
    return threshold === undefined ? [] : [{ ...gradeBound(bound, threshold), bound, threshold }];
  });
  // Of two bounds, the result names the one that is broken, or else the nearer.
  const decisive = grades.reduce((a, b) =>
    (WORST_FIRST.indexOf(a.status) - WORST_FIRST.indexOf(b.status) || marginOf(a) - marginOf(b)) <= 0 ? a : b,
  );
  const result = explain(criterion.name, subjectOf(criterion), MEASURES[criterion.measure].unit, decisive);
  return 'byOrigin' in taken ? { ...result, byOrigin: taken.byOrigin } : result;
}

const CUT_SHORT_TEXT: Record<NonNullable<StepResult['cutShort']>, string> = {
  timeout: 'was stopped at its timeout',
  'command-ended': "did not finish: the run's command ended first",
  stopped: 'did not finish: outgate was stopped first',
};

/** `ifNotRun` ends the sentence "The command …" where there is no result. */
export function gradeCommand(
  { name, command, maxMs }: CommandCriterion,
  outcome: (CommandResult & Partial<StepResult>) | undefined,
  ifNotRun: string,
): CriterionResult {
  const { exitCode = null, durationMs, cutShort } = outcome ?? {};
  const subject = shownCommand(command).replace(/\s*\n\s*/g, ' ⏎ ');
  const unfinished = outcome ? (cutShort ? CUT_SHORT_TEXT[cutShort] : 'did not finish') : ifNotRun;
  const ending = exitCode === null ? unfinished : `exited ${exitCode}`;
  const sentence = `The command \`${subject.replaceAll('`', "'")}\` ${ending}`;
  const output = outcome?.output || undefined;

  // A step that has run past its `max` has failed, however it would have ended.
  if (maxMs !== undefined && durationMs !== undefined && (exitCode === 0 || (!exitCode && durationMs > maxMs))) {
    const status = durationMs <= maxMs ? 'held' : 'failed';
    const grade = { status, measured: durationMs, bound: 'max', threshold: maxMs, remark: `${sentence}.` } as const;
    return { ...explain(name, 'time taken', 'ms', grade), output };
  }
  const isUntimed = exitCode === 0 && maxMs !== undefined;
  return {
    name,
    status: exitCode === null || isUntimed ? 'inconclusive' : exitCode === 0 ? 'held' : 'failed',
    measured: exitCode,
    bound: 'max',
    threshold: 0,
    unit: 'exit-code',
    narrow: false,
    subject,
    explanation: `${sentence}${exitCode !== null && durationMs !== undefined ? ` after ${formatDuration(durationMs)}` : ''}.`,
    output,
  };
}
