import type { Judgement, RunInfo } from '../../../report/model/verdict.ts';
import type { RunList } from '../../api.ts';
import { CriteriaList } from '../overview/criteria.tsx';
import { Grade, Qualifications } from '../overview/headline.tsx';
import { RunMarks } from '../shell/status-strip.tsx';
import { runPath, useResource } from '../state/resource.ts';
import { queryString, route } from '../state/route.ts';
import { Card, Empty, Loading, Notice } from '../ui/card.tsx';
import { Link } from '../ui/link.tsx';
import { currentPage, Pager } from '../ui/pager.tsx';
import { SearchBox } from '../ui/search-box.tsx';
import { Prose, Time } from '../ui/text.tsx';
import { runName } from './run-picker.tsx';

/** Each run shown is graded afresh. */
const PAGE_SIZE = 10;

export function RunsView({ chosen }: { chosen: RunInfo | undefined }) {
  const { search } = route.value;
  const query = queryString({ search, skip: (currentPage() - 1) * PAGE_SIZE, limit: PAGE_SIZE });
  const { data: list, error } = useResource<RunList>(`api/runs${query}`, true);
  if (!list) return <Loading error={error} />;
  return (
    <>
      {list.unreadable.map((text) => (
        <Notice key={text} tone="warn">
          {text}
        </Notice>
      ))}
      <Card title="Runs" count={list.total} hint="newest first">
        <search class="filters">
          <SearchBox name="search" label="Search runs" placeholder="Search names, ids, commands and dates" />
        </search>
        {list.runs.map((run) => (
          <RunItem key={run.id} run={run} chosen={chosen} />
        ))}
        {list.runs.length === 0 && <Empty icon="search" title="No run matches" />}
        <Pager total={list.total} size={PAGE_SIZE} back="Newer" forward="Older" />
      </Card>
    </>
  );
}

function RunItem({ run, chosen }: { run: RunInfo; chosen: RunInfo | undefined }) {
  const { data, error } = useResource<Judgement>(runPath(run.id, 'verdict'), run.state === 'live');
  const isChosen = run.id === chosen?.id;
  return (
    <article class="run" aria-current={isChosen || undefined}>
      <div>
        <h3>
          <Link to={{ run: run.id }}>{runName(run)}</Link>
          <Time at={run.startedAt} as="day" />
        </h3>
        <code>{run.command ?? 'outgate serve'}</code>
        <p class="marks">
          <RunMarks run={run} />
        </p>
        {chosen && (
          <Link to={{ view: 'compare', run: chosen.id, base: isChosen ? undefined : run.id }}>
            {isChosen ? 'Compare with another run' : `Compare with ${runName(chosen)}`}
          </Link>
        )}
      </div>
      {data ? (
        <div>
          <p class="run-verdict">
            <b>{data.verdict.headline}</b> <Grade verdict={data.verdict} />
          </p>
          <p class="aside">
            <Prose text={data.verdict.summary} />
          </p>
          <Qualifications verdict={data.verdict} />
          {data.criteria.length > 0 && <CriteriaList criteria={data.criteria} />}
        </div>
      ) : (
        <Loading error={error} />
      )}
    </article>
  );
}
