import type { FunctionComponent } from 'preact';
import { useEffect } from 'preact/hooks';
import type { RunList } from '../api.ts';
import { DetailPanel } from './detail/detail-panel.tsx';
import { EventsView } from './events/events-view.tsx';
import { NothingSeen } from './overview/nothing-seen.tsx';
import { Overview } from './overview/overview.tsx';
import { CompareView } from './runs/compare-view.tsx';
import { runName } from './runs/run-name.ts';
import { RunsView } from './runs/runs-view.tsx';
import { ConnectionNotice, NoSuchRun, StoreNotices } from './shell/notices.tsx';
import { StatusStrip } from './shell/status-strip.tsx';
import { TopBar } from './shell/top-bar.tsx';
import { useResource } from './state/resource.ts';
import { queryString, usePlace } from './state/route.ts';
import { AllowedView } from './traffic/allowed-view.tsx';
import { UpstreamView } from './traffic/upstream-view.tsx';
import { Pending } from './ui/card.tsx';
import { VIEW_TITLES, type View, type ViewProps, viewNamed } from './views.ts';

const VIEWS: Record<View, FunctionComponent<ViewProps>> = {
  overview: Overview,
  events: EventsView,
  allowed: AllowedView,
  upstream: UpstreamView,
  runs: RunsView,
  compare: CompareView,
};

export function App() {
  const place = usePlace();
  const { data: list, error } = useResource<RunList>(`api/runs${queryString({ include: place.run })}`, true);
  const run = list && chosenRun(list, place.run);
  const view = viewNamed(place.view);
  const Shown = VIEWS[view];
  const title = [VIEW_TITLES[view], run && runName(run), 'outgate'].filter(Boolean).join(' · ');
  useEffect(() => {
    document.title = title;
  }, [title]);

  return (
    <>
      <TopBar view={view} run={run} />
      <main>
        <h1 class="unseen">{title}</h1>
        <ConnectionNotice />
        {!list && <Pending error={error} />}
        {list && (view === 'runs' || !place.run) && <StoreNotices list={list} />}
        {list && !run && (place.run ? <NoSuchRun wanted={place.run} /> : <NothingSeen list={list} />)}
        {list && run && (
          <>
            <StatusStrip run={run} list={list} />
            <Shown key={run.id} run={run} list={list} />
            {(place.event || place.refusal) && <DetailPanel run={run} />}
          </>
        )}
      </main>
    </>
  );
}

const onlyOne = <Item,>(items: Item[]) => (items.length === 1 ? items[0] : undefined);

function chosenRun({ runs, liveRun }: RunList, wanted: string | undefined) {
  if (!wanted || wanted === 'latest') return runs.find(({ id }) => id === liveRun) ?? runs[0];
  return (
    runs.find(({ id }) => id === wanted) ??
    runs.find(({ name }) => name === wanted) ??
    onlyOne(runs.filter(({ id }) => id.startsWith(wanted)))
  );
}
