import { createHash } from 'node:crypto';
import { basename } from 'node:path';
import type { CriterionResult, Judgement, RunVerdict } from '../model/verdict.ts';
import { type CriteriaFile, type SuppliedCriteria, stepsOf } from './criterion.ts';
import type { RunEvidence } from './evidence.ts';
import { gapsIn, sealGap } from './gaps.ts';
import { gradeCommand, gradeMeasure } from './grade.ts';
import { reachVerdict } from './verdict.ts';

const DIGEST_DIGITS = 12;

function identify({ file, text }: CriteriaFile): string {
  return `${basename(file)}, SHA-256 ${createHash('sha256').update(text).digest('hex').slice(0, DIGEST_DIGITS)}`;
}

const meaningOf = ({ exitCodes, criteria, scenario }: CriteriaFile) => JSON.stringify([exitCodes, criteria, scenario]);

function provenanceOf(fixed?: CriteriaFile, supplied?: SuppliedCriteria): [RunVerdict['criteriaFixed'], ...string[]] {
  const commands = supplied?.commandResults?.length
    ? ['Their commands were run for this report, not at the end of the run.']
    : [];
  if (fixed && (!supplied || meaningOf(fixed) === meaningOf(supplied))) {
    return ['beforehand', `The criteria were fixed beforehand (${identify(fixed)}).`, ...commands];
  }
  if (!supplied) return [null];
  const others = fixed ? ` They differ from those that were fixed for the run (${identify(fixed)}).` : '';
  return ['afterwards', `The criteria were supplied afterwards (${identify(supplied)}).${others}`, ...commands];
}

function withoutPass(result: CriterionResult, cause: string): CriterionResult {
  if (result.status !== 'held') return result;
  const explanation = `${result.explanation} That proves no pass: ${cause}.`;
  return { ...result, status: 'inconclusive', narrow: false, margin: undefined, explanation };
}

/** Grades by the supplied criteria, or else by those that were fixed for the run. Reads nothing and runs nothing. */
export function judge(evidence: RunEvidence, supplied?: SuppliedCriteria): Judgement {
  const { run, fixedCriteria } = evidence;
  const file = supplied ?? fixedCriteria;
  const gaps = gapsIn(evidence, file);
  const commandResults = supplied?.commandResults ?? evidence.commandResults;
  const ifNotPlayed =
    fixedCriteria && stepsOf(fixedCriteria).length > 0
      ? 'was not reached'
      : 'has not been run: only `run --criteria` plays a scenario';
  const graded = [
    ...(file?.criteria ?? []).map((criterion) =>
      'measure' in criterion
        ? gradeMeasure(criterion, evidence, gaps)
        : gradeCommand(
            criterion,
            commandResults,
            'has not been run. Give the criteria with `--criteria` to run it now',
          ),
    ),
    ...(file ? stepsOf(file) : []).map((step) => gradeCommand(step, evidence.stepResults, ifNotPlayed)),
  ];
  const [, distrust] = sealGap(evidence) || [];
  const criteria = distrust ? graded.map((result) => withoutPass(result, distrust)) : graded;
  const [criteriaFixed, ...provenance] = provenanceOf(fixedCriteria, supplied);
  return { run, verdict: reachVerdict(evidence, { criteria, gaps, criteriaFixed, provenance }), criteria };
}
