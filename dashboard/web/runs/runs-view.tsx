import { useState } from 'preact/hooks';
import type { Judgement, RunInfo } from '../../../report/model.ts';
import { CriteriaList } from '../overview/criteria.tsx';
import { IsolationMark, ModeMark, StateMark } from '../shell/status-strip.tsx';
import { runPath, useResource } from '../state/resource.ts';
import { Card, Pending } from '../ui/card.tsx';
import { Link } from '../ui/link.tsx';
import { StatusMark } from '../ui/marks.tsx';
import { Prose, Time } from '../ui/text.tsx';
import type { ViewProps } from '../views.ts';
import { runName } from './run-name.ts';

/** Each run shown is judged afresh. */
const RUNS_AT_A_TIME = 10;

export function RunsView({ run: chosen, list: { runs } }: ViewProps) {
  const [limit, setLimit] = useState(RUNS_AT_A_TIME);
  return (
    <Card title="Runs" count={runs.length} hint="newest first">
      {runs.slice(0, limit).map((run, index) => (
        <RunItem key={run.id} run={run} previous={runs[index + 1]} isChosen={run.id === chosen.id} />
      ))}
      {runs.length > limit && (
        <footer>
          <button type="button" class="button" onClick={() => setLimit(limit + RUNS_AT_A_TIME)}>
            Show older runs
          </button>
        </footer>
      )}
    </Card>
  );
}

function RunItem({ run, previous, isChosen }: { run: RunInfo; previous?: RunInfo; isChosen: boolean }) {
  const { data, error } = useResource<Judgement>(runPath(run.id, 'verdict'), run.state === 'live');
  return (
    <article class="run" aria-current={isChosen || undefined}>
      <div>
        <h3>
          <Link to={{ run: run.id }}>{runName(run)}</Link>
          <Time at={run.startedAt} as="day" />
        </h3>
        <code>{run.command ?? 'outgate serve'}</code>
        <p class="marks">
          <StateMark run={run} />
          <ModeMark run={run} />
          <IsolationMark run={run} />
        </p>
        {previous && <Link to={{ view: 'compare', run: run.id, base: previous.id }}>Compare with the run before</Link>}
      </div>
      {data ? (
        <div>
          <p class="run-verdict">
            <b>{data.verdict.headline}</b> {data.verdict.status && <StatusMark status={data.verdict.status} />}
          </p>
          <p class="aside">
            <Prose text={data.verdict.summary} />
          </p>
          {data.criteria.length > 0 && <CriteriaList criteria={data.criteria} />}
        </div>
      ) : (
        <Pending error={error} />
      )}
    </article>
  );
}
