import { plural } from '../../../core/text/format.ts';
import type { RunDiff } from '../../../report/model.ts';
import { runPath, useResource } from '../state/resource.ts';
import { go, here, usePlace } from '../state/route.ts';
import { Card, Empty, Pending } from '../ui/card.tsx';
import { Icon } from '../ui/icon.tsx';
import { Select } from '../ui/select.tsx';
import { Prose } from '../ui/text.tsx';
import type { ViewProps } from '../views.ts';
import { DestinationChanges, FindingChanges } from './changes.tsx';
import { runChoices } from './run-name.ts';
import { TotalsCompared } from './totals-compared.tsx';

export function CompareView({ run, list: { runs } }: ViewProps) {
  const others = runs.filter(({ id }) => id !== run.id);
  const base = usePlace().base ?? (others.find(({ startedAt }) => startedAt <= run.startedAt) ?? others.at(-1))?.id;
  const { data: diff, error } = useResource<RunDiff>(base && runPath(run.id, 'diff', { base }), run.state === 'live');
  if (!base) {
    return (
      <Card title="Compare">
        <Empty icon="info" title="There is only one run">
          Run the agent again, after an upgrade or with its off switches set, to see what changed.
        </Empty>
      </Card>
    );
  }
  const choices = runChoices(runs);
  return (
    <>
      <section class="headline" aria-label="Comparison">
        <div>
          <h2>{diff ? headlineOf(diff) : 'Compare'}</h2>
          <div class="actions">
            <Select
              label="Before"
              value={base}
              choices={choices}
              onChoose={(id) => go(here({ run: run.id, base: id }))}
            />
            <Icon name="arrow" />
            <Select label="After" value={run.id} choices={choices} onChoose={(id) => go(here({ run: id, base }))} />
          </div>
        </div>
        {diff && diff.cautions.length > 0 && (
          <p>
            <Prose text={diff.cautions.join(' ')} />
          </p>
        )}
      </section>
      {!diff && <Pending error={error} />}
      {diff && <TotalsCompared key={diff.before.id} diff={diff} />}
      {diff && (
        <div class="overview">
          <div>
            <FindingChanges diff={diff} />
          </div>
          <div>
            <DestinationChanges diff={diff} />
          </div>
        </div>
      )}
    </>
  );
}

function headlineOf({ destinations, findings, foundNew }: RunDiff): string {
  if (!foundNew) return 'Nothing new';
  if (destinations.new.length + findings.new.length === 0) return 'The same traffic, from another origin';
  return `${plural(destinations.new.length, 'new destination')}, ${plural(findings.new.length, 'new finding')}`;
}
