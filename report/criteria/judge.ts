import { basename } from 'node:path';
import type { CriterionResult, Judgement, RunVerdict } from '../model/verdict.ts';
import type { CommandCriterion, CommandResult, CriteriaFile, SuppliedCriteria } from './criterion.ts';
import type { RunEvidence } from './evidence.ts';
import { gapsIn, sealGap } from './gaps.ts';
import { gradeCommand, gradeMeasure } from './grade.ts';
import { identityOf } from './masking.ts';
import { reachVerdict } from './verdict.ts';

const identify = ({ file, digest }: CriteriaFile): string => `${basename(file)}, SHA-256 ${digest}`;

function meaningOf({ exitCodes, criteria, scenario }: CriteriaFile): string {
  return JSON.stringify([exitCodes, criteria, scenario], (key, value) =>
    key === 'command' ? identityOf(value) : value,
  );
}

function resultOf<Result extends CommandResult>({ name, command }: CommandCriterion, results: Result[] = []) {
  return results.find((result) => result.name === name && identityOf(result.command) === identityOf(command));
}

/** A failure at the end of the run stands, since its cause may have been tidied away before the command ran again. */
function gradeCheck(criterion: CommandCriterion, evidence: RunEvidence, supplied?: SuppliedCriteria): CriterionResult {
  const ifNotRun = 'has not been run. Give the criteria with `--criteria` to run it now';
  const stored = gradeCommand(criterion, resultOf(criterion, evidence.commandResults), ifNotRun);
  if (!supplied?.commandResults) return stored;
  const now = gradeCommand(criterion, resultOf(criterion, supplied.commandResults), ifNotRun);
  if (stored.status !== 'failed' || now.status === 'failed') return now;
  return {
    ...stored,
    explanation: `${stored.explanation} That was at the end of the run, and no later try undoes it.`,
  };
}

/** A step's result depends on all that came before it: one that followed no restart shows nothing about a restart. */
function gradeSteps({ scenario }: CriteriaFile, { fixedCriteria, stepResults }: RunEvidence): CriterionResult[] {
  const actionOf = (step: CommandCriterion | 'restart') => (step === 'restart' ? step : identityOf(step.command));
  const played = fixedCriteria?.scenario.map(actionOf) ?? [];
  const departure = scenario.findIndex((step, index) => actionOf(step) !== played[index]);
  const ifNotPlayed =
    played.length > 0
      ? 'was not played at this point: the run had another scenario'
      : 'has not been run: only `run --criteria` plays a scenario';
  return scenario.flatMap((step, index) => {
    if (step === 'restart') return [];
    return departure === -1 || index < departure
      ? gradeCommand(step, resultOf(step, stepResults), 'was not reached')
      : gradeCommand(step, undefined, ifNotPlayed);
  });
}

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
  const graded = [
    ...(file?.criteria ?? []).map((criterion) =>
      'measure' in criterion ? gradeMeasure(criterion, evidence, gaps) : gradeCheck(criterion, evidence, supplied),
    ),
    ...(file ? gradeSteps(file, evidence) : []),
  ];
  const [, distrust] = sealGap(evidence) || [];
  const criteria = distrust ? graded.map((result) => withoutPass(result, distrust)) : graded;
  const [criteriaFixed, ...provenance] = provenanceOf(fixedCriteria, supplied);
  return { run, verdict: reachVerdict(evidence, { criteria, gaps, criteriaFixed, provenance }), criteria };
}
