import { attempts } from '../../../report/wording.ts';
import type { Overview as FirstScreen } from '../../api.ts';
import { runPath, useResource } from '../state/resource.ts';
import { usePlace } from '../state/route.ts';
import { useSummary } from '../state/summary.ts';
import { TimelineCard } from '../timeline/timeline-card.tsx';
import { Pending } from '../ui/card.tsx';
import type { ViewProps } from '../views.ts';
import { BlindSpots } from './blind-spots.tsx';
import { CriteriaCard } from './criteria.tsx';
import { FindingsCard } from './findings.tsx';
import { Headline } from './headline.tsx';
import { NothingSeen } from './nothing-seen.tsx';
import { OriginCards } from './origin-cards.tsx';
import { RefusalsCard } from './refusals.tsx';

export function Overview({ run, list }: ViewProps) {
  const { from, to } = usePlace();
  const { data: whole, error } = useResource<FirstScreen>(runPath(run.id, 'overview'), run.state === 'live');
  const narrowed = useSummary(run, Boolean(from || to));
  if (!whole) return <Pending error={error} />;
  if (Object.values(whole.totals).every((counts) => attempts(counts) === 0)) {
    return <NothingSeen run={run} list={list} />;
  }

  const summary = narrowed.data ?? whole;
  return (
    <>
      <Headline verdict={whole.verdict} isNarrowed={summary !== whole} />
      {narrowed.error && <Pending error={narrowed.error} />}
      <OriginCards summary={summary} mode={run.mode} />
      <div class={`overview ${narrowed.isStale ? 'stale' : ''}`}>
        <div>
          <FindingsCard findings={summary.findings} />
          {whole.criteria.length > 0 && <CriteriaCard criteria={whole.criteria} verdict={whole.verdict} />}
          <BlindSpots run={run} />
        </div>
        <div>
          <TimelineCard run={run} timeline={summary.timeline} whole={whole.timeline} />
          <RefusalsCard run={run} summary={summary} />
        </div>
      </div>
    </>
  );
}
