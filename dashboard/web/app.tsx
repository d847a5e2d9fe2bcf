import type { FunctionComponent } from 'preact';
import { useEffect } from 'preact/hooks';
import type { Status } from '../api.ts';
import { QuestionsCard } from './approvals/questions.tsx';
import { ConversationView } from './conversation/conversation-view.tsx';
import { DetailPanel } from './detail/detail-panel.tsx';
import { EventsView } from './events/events-view.tsx';
import { NothingSeen } from './overview/nothing-seen.tsx';
import { OverviewView } from './overview/overview-view.tsx';
import { CompareView } from './runs/compare-view.tsx';
import { runName } from './runs/run-picker.tsx';
import { RunsView } from './runs/runs-view.tsx';
import { Alerts, RunProblem } from './shell/notices.tsx';
import { StatusStrip } from './shell/status-strip.tsx';
import { TopBar } from './shell/top-bar.tsx';
import { useResource } from './state/resource.ts';
import { hasPanel, queryString, route } from './state/route.ts';
import { AllowedView } from './traffic/allowed-view.tsx';
import { RequestsView } from './traffic/requests-view.tsx';
import { UpstreamView } from './traffic/upstream-view.tsx';
import { Loading } from './ui/card.tsx';
import { VIEW_TITLES, type View, type ViewProps, viewNamed } from './views.ts';

const VIEWS_OF_A_RUN: Record<Exclude<View, 'runs'>, FunctionComponent<ViewProps>> = {
  overview: OverviewView,
  conversation: ConversationView,
  events: EventsView,
  requests: RequestsView,
  allowed: AllowedView,
  upstream: UpstreamView,
  compare: CompareView,
};

export function App() {
  const params = route.value;
  const { data: status, error } = useResource<Status>(`api/status${queryString({ run: params.run })}`, true);
  const run = status?.run;
  const view = viewNamed(params.view);
  const title = [VIEW_TITLES[view], run && runName(run), 'outgate'].filter(Boolean).join(' · ');
  useEffect(() => {
    document.title = title;
  }, [title]);

  return (
    <>
      <TopBar view={view} status={status} />
      <main>
        <h1 class="visually-hidden">{title}</h1>
        <Alerts policyError={status?.policyError} />
        <QuestionsCard shownRun={run?.id} />
        {status ? <Content view={view} status={status} /> : <Loading error={error} />}
      </main>
    </>
  );
}

function Content({ view, status }: { view: View; status: Status }) {
  const { run, problem, runCount } = status;
  if (view === 'runs' && runCount > 0) return <RunsView chosen={run} />;
  if (!run) return problem ? <RunProblem problem={problem} /> : <NothingSeen status={status} />;
  const Shown = VIEWS_OF_A_RUN[view === 'runs' ? 'overview' : view];
  return (
    <>
      <StatusStrip run={run} status={status} />
      <Shown key={run.id} run={run} status={status} />
      {hasPanel(route.value) && <DetailPanel run={run} status={status} />}
    </>
  );
}
