import type { RunDiff } from '../../../report/model/comparison.ts';
import type { RunInfo } from '../../../report/model/verdict.ts';
import type { RunPair } from '../../api.ts';
import { runPath, useResource } from '../state/resource.ts';
import { inView, navigate, route, withParams } from '../state/route.ts';
import { Card, Empty, Loading } from '../ui/card.tsx';
import { Icon } from '../ui/icon.tsx';
import { Link } from '../ui/link.tsx';
import { Prose } from '../ui/text.tsx';
import type { ViewProps } from '../views.ts';
import { DestinationChanges, FindingChanges, RequestChanges } from './changes.tsx';
import { ComparisonCard } from './comparison-table.tsx';
import { RunPicker } from './run-picker.tsx';

export function CompareView({ run, status }: ViewProps) {
  const base = route.value.base ?? (status.previous ?? status.next)?.id;
  const { data: pair, error } = useResource<RunPair>(
    base && runPath(run.id, 'compare', { base }),
    run.state === 'live',
  );
  if (!base) {
    return (
      <Card title="Compare">
        <Empty icon="info" title="There is only one run">
          Run the agent again, after an upgrade or with its off switches set, to see what changed.
        </Empty>
      </Card>
    );
  }
  const diff = pair?.diff;
  const picker = (label: string, chosen: RunInfo, other: RunInfo) => (
    <RunPicker
      label={label}
      chosen={chosen}
      except={other.id}
      status={status}
      onChoose={(id) => navigate(withParams(other.id === run.id ? { run: run.id, base: id } : { run: id, base }))}
    />
  );
  return (
    <>
      <section class="headline" aria-label="Comparison">
        <div>
          <h2>{diff ? headlineOf(diff) : 'Compare'}</h2>
          {diff ? (
            <div class="actions">
              {picker('Before', diff.before, diff.after)}
              <Icon name="arrow" />
              {picker('After', diff.after, diff.before)}
            </div>
          ) : (
            error && <Link to={inView('runs')}>Choose from all runs</Link>
          )}
        </div>
        {diff && diff.regressions.length > 0 && (
          <ul class="regressions">
            {diff.regressions.map((text) => (
              <li key={text}>
                <Prose text={text} />
              </li>
            ))}
          </ul>
        )}
        {diff && diff.cautions.length > 0 && (
          <p class="qualifications">
            <Prose text={diff.cautions.join(' ')} />
          </p>
        )}
      </section>
      {!diff && <Loading error={error} />}
      {pair && <ComparisonCard comparison={pair.comparison} />}
      {diff && (
        <div class="overview">
          <div>
            <FindingChanges diff={diff} />
          </div>
          <div>
            <DestinationChanges diff={diff} />
            <RequestChanges diff={diff} />
          </div>
        </div>
      )}
    </>
  );
}

function headlineOf({ foundNew }: RunDiff): string {
  return foundNew ? 'Changed for the worse' : 'No change for the worse';
}
