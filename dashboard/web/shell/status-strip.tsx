import { formatDuration, plural } from '../../../core/text/format.ts';
import type { RunInfo } from '../../../report/model.ts';
import { runChoices } from '../runs/run-name.ts';
import { connected } from '../state/resource.ts';
import { go, usePlace } from '../state/route.ts';
import { useCell } from '../state/signal.ts';
import { Link } from '../ui/link.tsx';
import { Badge } from '../ui/marks.tsx';
import { Select } from '../ui/select.tsx';
import type { ViewProps } from '../views.ts';

export function StatusStrip({ run, list }: ViewProps) {
  const { view } = usePlace();
  return (
    <section class="status-strip" aria-label="Run">
      <Select
        class="run-picker"
        label="Run"
        value={run.id}
        choices={runChoices(list.runs)}
        onChoose={(id) => go({ view, run: id })}
      />
      <StateMark run={run} />
      <ModeMark run={run} />
      <IsolationMark run={run} />
      <LossMark run={run} />
      {list.runs.some(({ id }) => id === list.liveRun && id !== run.id) && (
        <Link to={{ view }}>Go to the live run</Link>
      )}
      <p class="run-facts">
        <code title={run.command ?? undefined}>{run.command ?? 'outgate serve'}</code>
        {run.exitCode !== null && <span>exit {run.exitCode}</span>}
      </p>
    </section>
  );
}

export function StateMark({ run }: { run: RunInfo }) {
  const isConnected = useCell(connected);
  if (run.state === 'live') {
    return isConnected ? <span class="badge good live">Live</span> : <Badge icon="question">Last seen live</Badge>;
  }
  if (run.state === 'interrupted' || !run.endedAt) {
    return (
      <Badge tone="warn" icon="warning" hint="outgate stopped without closing this run">
        Interrupted
      </Badge>
    );
  }
  return <Badge icon="clock">Ended after {formatDuration(Date.parse(run.endedAt) - Date.parse(run.startedAt))}</Badge>;
}

export function ModeMark({ run }: { run: RunInfo }) {
  return run.mode === 'enforce' ? (
    <Badge icon="shield" hint="Unlisted destinations are refused">
      Enforce
    </Badge>
  ) : (
    <Badge tone="warn" icon="eye" hint="Unlisted destinations are recorded and let through">
      Observe
    </Badge>
  );
}

export function IsolationMark({ run }: { run: RunInfo }) {
  return run.isolated ? (
    <Badge icon="lock" hint="outgate was the only way out">
      Isolated
    </Badge>
  ) : (
    <Badge tone="warn" icon="unlocked" hint="Traffic that ignored the proxy and the resolver was not seen">
      Not isolated
    </Badge>
  );
}

function LossMark({ run }: { run: RunInfo }) {
  return run.eventsDropped === 0 ? (
    <Badge icon="check">No events lost</Badge>
  ) : (
    <Badge tone="bad" icon="warning" hint="The policy was still enforced, but the counts here are too low">
      {plural(run.eventsDropped, 'event')} lost
    </Badge>
  );
}
