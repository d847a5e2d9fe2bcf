import { useState } from 'preact/hooks';
import type { Judgement } from '../../../report/model/verdict.ts';
import { attempts } from '../../../report/wording.ts';
import type { Overview } from '../../api.ts';
import { runPath, useResource } from '../state/resource.ts';
import { route } from '../state/route.ts';
import { TimelineCard } from '../timeline/timeline-card.tsx';
import { Loading } from '../ui/card.tsx';
import type { ViewProps } from '../views.ts';
import { BlindSpots } from './blind-spots.tsx';
import { CriteriaCard } from './criteria.tsx';
import { FindingsCard } from './findings.tsx';
import { Headline } from './headline.tsx';
import { NothingSeen } from './nothing-seen.tsx';
import { OriginCards } from './origin-cards.tsx';
import { RefusalsCard } from './refusals.tsx';

/** The first screen asks for this many refusals of each origin, and Show more fetches the rest. */
const REFUSALS_AT_FIRST = 50;

export function OverviewView({ run, status }: ViewProps) {
  const { from, to } = route.value;
  const isLive = run.state === 'live';
  const [limit, setLimit] = useState<number>();
  const { data: whole, error } = useResource<Overview>(
    runPath(run.id, 'overview', { limit: REFUSALS_AT_FIRST }),
    isLive,
  );
  const part = useResource<Overview>(
    from || to || limit ? runPath(run.id, 'overview', { from, to, limit }) : undefined,
    isLive,
  );
  const checked = useResource<Judgement>(whole && run.state === 'ended' ? runPath(run.id, 'verdict') : undefined);
  if (!whole) return <Loading error={error} />;

  const { verdict, criteria } = checked.data ?? whole;
  const criteriaCard = criteria.length > 0 && <CriteriaCard criteria={criteria} verdict={verdict} />;
  if (Object.values(whole.totals).every((counts) => attempts(counts) === 0)) {
    return (
      <>
        {criteriaCard && <Headline verdict={verdict} isNarrowed={false} />}
        {criteriaCard}
        <NothingSeen status={status} />
      </>
    );
  }

  const isNarrowed = Boolean(from || to);
  const overview = part.data ?? whole;
  const failure = checked.error ?? part.error;
  return (
    <>
      <Headline verdict={verdict} isNarrowed={isNarrowed} />
      {failure && <Loading error={failure} />}
      <OriginCards overview={overview} mode={run.mode} />
      <div class={`overview ${part.isStale ? 'stale' : ''}`}>
        <div>
          <FindingsCard findings={whole.findings} isNarrowed={isNarrowed} />
          {criteriaCard}
          <BlindSpots run={run} />
        </div>
        <div>
          <TimelineCard run={run} timeline={overview.timeline} whole={whole.timeline} />
          <RefusalsCard run={run} overview={overview} onNeedRows={setLimit} />
        </div>
      </div>
    </>
  );
}
