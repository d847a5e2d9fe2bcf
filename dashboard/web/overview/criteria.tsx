import type { CriterionResult, Judgement } from '../../../report/model/verdict.ts';
import { Card } from '../ui/card.tsx';
import { Badge, StatusMark } from '../ui/marks.tsx';
import { Prose } from '../ui/text.tsx';

export function CriteriaCard({ criteria, verdict }: Omit<Judgement, 'run'>) {
  const fixed = verdict.criteriaFixed === 'beforehand' ? 'fixed before the run' : 'supplied after the run';
  const hint = [fixed, verdict.caveat].filter(Boolean).join(' · ');
  return (
    <Card title="Criteria" count={criteria.length} hint={hint} class="criteria-card">
      <CriteriaList criteria={criteria} />
    </Card>
  );
}

export function CriteriaList({ criteria }: { criteria: CriterionResult[] }) {
  return (
    <ul class="criteria">
      {criteria.map(({ name, status, narrow, explanation }) => (
        <li key={name}>
          <StatusMark status={status} />
          <div>
            <b>{name}</b> {narrow && <Badge tone="warn">Narrow</Badge>}
            <p>
              <Prose text={explanation} />
            </p>
          </div>
        </li>
      ))}
    </ul>
  );
}
