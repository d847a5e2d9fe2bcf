// Compares the criteria of two runs. A pass under weaker criteria says less, so weakening one is a change for the worse.
import { formatList } from '../../core/text/format.ts';
import type { CriteriaFile, Criterion } from '../criteria/criterion.ts';
import { identityOf } from '../criteria/masking.ts';
import type { CriterionChange } from '../model/comparison.ts';
import type { CriterionResult, CriterionStatus } from '../model/verdict.ts';
import { distinct } from '../summary/traffic.ts';
import { WORST_FIRST } from '../wording.ts';

interface Graded {
  criteria: CriterionResult[];
  file: CriteriaFile | undefined;
}

/** What a criterion or a step demands. */
interface Demand {
  subject: string;
  min: number;
  max: number;
  restartsBefore: number;
  restartsAfter: number;
}

export function isWorse(before?: CriterionStatus | null, after?: CriterionStatus | null): boolean {
  return !!before && !!after && WORST_FIRST.indexOf(after) < WORST_FIRST.indexOf(before);
}

function demandOf(criterion: Criterion, restarts = { restartsBefore: 0, restartsAfter: 0 }): Demand {
  if ('command' in criterion) {
    return { subject: identityOf(criterion.command), min: 0, max: criterion.maxMs ?? Infinity, ...restarts };
  }
  const { measure, kind, origin, category, host, min = 0, max = Infinity } = criterion;
  return { subject: JSON.stringify([measure, kind, origin, category, host]), min, max, ...restarts };
}

function demandsByName(file: CriteriaFile | undefined): Map<string, Demand> {
  const demands = new Map(file?.criteria.map((criterion) => [criterion.name, demandOf(criterion)]));
  const scenario = file?.scenario ?? [];
  const restarts = scenario.filter((step) => step === 'restart').length;
  let restartsBefore = 0;
  for (const step of scenario) {
    if (step === 'restart') restartsBefore++;
    else demands.set(step.name, demandOf(step, { restartsBefore, restartsAfter: restarts - restartsBefore }));
  }
  return demands;
}

/** Nothing shows that another command or scope is as strict as the earlier one, so any such change counts. */
function weakeningOf(before: Demand | undefined, after: Demand | undefined): CriterionChange['weakened'] {
  if (!before) return null;
  if (!after) return 'removed';
  // What a step does after a restart, such as giving the agent something to remember, no longer has to survive it.
  const hasCrossedRestart = after.restartsBefore > before.restartsBefore && after.restartsAfter < before.restartsAfter;
  if (after.subject !== before.subject || hasCrossedRestart) return 'redefined';
  const isLooser = after.min < before.min || after.max > before.max || after.restartsBefore < before.restartsBefore;
  return isLooser ? 'loosened' : null;
}

export function compareCriteria(earlier: Graded, later: Graded): CriterionChange[] {
  const [demanded, nowDemanded] = [demandsByName(earlier.file), demandsByName(later.file)];
  return distinct([...nowDemanded.keys(), ...demanded.keys()]).flatMap((name) => {
    const [before = null, after = null] = [earlier, later].map(({ criteria }) =>
      criteria.find((result) => result.name === name),
    );
    const [was, is] = [demanded.get(name), nowDemanded.get(name)];
    const weakened = weakeningOf(was, is);
    const isTightened = weakeningOf(is, was) !== null;
    if (before?.status === after?.status && !weakened && !isTightened) return [];
    return { name, before, after, weakened, worse: weakened !== null || isWorse(before?.status, after?.status) };
  });
}

/** Each change for the worse, as a clause. */
export function criteriaRegressions(changes: CriterionChange[], earlier: Graded, later: Graded): string[] {
  const accepted = earlier.file?.exitCodes;
  const newCodes = later.file?.exitCodes.filter((code) => accepted && !accepted.includes(code)) ?? [];
  return [
    ...changes.flatMap(({ name, before, after, weakened }) => [
      weakened !== null && `the criterion “${name}” was ${weakened}`,
      isWorse(before?.status, after?.status) && `the criterion “${name}” is now ${after?.status}`,
    ]),
    newCodes.length > 0 && `\`exit-codes\` now also accepts ${formatList(newCodes.map(String))}`,
  ].filter((clause) => clause !== false);
}
