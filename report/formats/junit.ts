import type { CriterionResult, CriterionStatus, Judgement } from '../model/verdict.ts';
import { identifyRun } from '../wording.ts';
import { lines, type Markup, markup } from './markup.ts';

type Outcome = Pick<CriterionResult, 'name' | 'status' | 'explanation' | 'output'>;

function testCase(criterion: Outcome, accepted: readonly CriterionStatus[]): Markup {
  const { name, status, explanation, output } = criterion;
  const text = lines([`${status}: ${explanation}`, output].filter(Boolean).join('\n'));
  // Not `skipped`, which CI systems show as a pass.
  const element = status === 'inconclusive' ? 'error' : 'failure';
  const result = accepted.includes(status)
    ? markup`<system-out>${text}</system-out>`
    : markup`<${element} type="${status}" message="${explanation}">${text}</${element}>`;
  return markup`    <testcase classname="outgate.criteria" name="${name}" time="0">
      ${result}
    </testcase>
`;
}

/** For a `check` that could not grade. The file of an earlier `check` must not stay behind as this one's result. */
export function renderJunitError(message: string): string {
  return markup`<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="outgate" tests="1" failures="0" errors="1">
  <testsuite name="outgate" tests="1" failures="0" errors="1" skipped="0" time="0">
    <testcase classname="outgate.criteria" name="The run can be graded" time="0">
      <error type="ungraded" message="${message}"/>
    </testcase>
  </testsuite>
</testsuites>
`.source;
}

/** Where the verdict is worse than every criterion, it is a test case too, so that the file fails when `check` does. */
function outcomesOf({ verdict: { status, headline, caveat }, criteria }: Judgement): Outcome[] {
  if (status === null || criteria.some((criterion) => criterion.status === status)) return criteria;
  return [...criteria, { name: 'The run proves a pass', status, explanation: `${headline}: ${caveat}.` }];
}

/** One test case for each criterion, which passes exactly when `check` accepts its status. */
export function renderJunit(judgement: Judgement, accepted: readonly CriterionStatus[]): string {
  const { run, verdict } = judgement;
  const outcomes = outcomesOf(judgement);
  const rejected = outcomes.filter(({ status }) => !accepted.includes(status));
  const errors = rejected.filter(({ status }) => status === 'inconclusive').length;
  const counts = markup`tests="${outcomes.length}" failures="${rejected.length - errors}" errors="${errors}"`;
  return markup`<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="outgate" ${counts}>
  <testsuite name="outgate ${run.name ?? run.id}" ${counts} skipped="0" time="0" timestamp="${run.startedAt.slice(0, 19)}">
    <properties>
      <property name="run" value="${run.id}"/>
      <property name="verdict" value="${verdict.status}"/>
      <property name="isolated" value="${String(run.isolated)}"/>
      <property name="criteriaFixed" value="${verdict.criteriaFixed}"/>
    </properties>
${outcomes.map((outcome) => testCase(outcome, accepted))}    <system-out>${lines([verdict.headline, identifyRun(run), verdict.summary, ...verdict.qualifications].join('\n'))}</system-out>
  </testsuite>
</testsuites>
`.source;
}
