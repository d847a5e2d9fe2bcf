import { createHash } from 'node:crypto';
import { basename } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { Judgement, RunVerdict } from '../model.ts';
import { runCommandCriteria } from './commands.ts';
import type { CommandResult, CriteriaFile } from './criterion.ts';
import type { RunEvidence } from './evidence.ts';
import { grade } from './grade.ts';
import { loadCriteria, parseCriteria } from './load.ts';
import { reachVerdict } from './verdict.ts';

const DIGEST_DIGITS = 12;

/** Criteria that were given to `report` or `check`, with the results of their commands. */
export interface SuppliedCriteria extends CriteriaFile {
  commandResults: CommandResult[];
}

/** The one way by which `report` and `check` run a command: from a file that their own caller named. */
export async function supplyCriteria(path: string): Promise<SuppliedCriteria> {
  const file = loadCriteria(path);
  return { ...file, commandResults: await runCommandCriteria(file.criteria) };
}

function identify({ file, text }: CriteriaFile): string {
  return `${basename(file)}, SHA-256 ${createHash('sha256').update(text).digest('hex').slice(0, DIGEST_DIGITS)}`;
}

function provenanceOf(fixed?: CriteriaFile, supplied?: SuppliedCriteria): [RunVerdict['criteriaFixed'], ...string[]] {
  const commands = supplied?.commandResults.length
    ? ['Their commands were run for this report, not at the end of the run.']
    : [];
  if (fixed && (!supplied || isDeepStrictEqual(fixed.criteria, supplied.criteria))) {
    return ['beforehand', `The criteria were fixed beforehand (${identify(fixed)}).`, ...commands];
  }
  if (!supplied) return [null];
  const others = fixed ? ` They differ from those that were fixed for the run (${identify(fixed)}).` : '';
  return ['afterwards', `The criteria were supplied afterwards (${identify(supplied)}).${others}`, ...commands];
}

/** By the supplied criteria, or else by those that were fixed for the run. Runs nothing. */
export function judge(evidence: RunEvidence, supplied?: SuppliedCriteria): Judgement {
  const { run, fixedCriteria } = evidence;
  const fixed = fixedCriteria && parseCriteria(fixedCriteria.text, fixedCriteria.file);
  const { commandResults } = supplied ?? evidence;
  const criteria = ((supplied ?? fixed)?.criteria ?? []).map((criterion) => grade(criterion, evidence, commandResults));
  const [criteriaFixed, ...provenance] = provenanceOf(fixed, supplied);
  return { run, verdict: reachVerdict({ ...evidence, criteria, criteriaFixed, provenance }), criteria };
}
