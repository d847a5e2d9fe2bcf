import { formatDuration, plural } from '../../../core/text/format.ts';
import type { RunInfo } from '../../../report/model/verdict.ts';
import { formatExit } from '../../../report/wording.ts';
import { RunPicker } from '../runs/run-picker.tsx';
import { connected } from '../state/resource.ts';
import { navigate, route } from '../state/route.ts';
import { Link } from '../ui/link.tsx';
import { Badge } from '../ui/marks.tsx';
import type { ViewProps } from '../views.ts';

export function StatusStrip({ run, status }: ViewProps) {
  const { view } = route.value;
  return (
    <section class="status-strip" aria-label="Run">
      <RunPicker label="Run" chosen={run} status={status} onChoose={(id) => navigate({ view, run: id })} />
      <RunMarks run={run} />
      {Boolean(status.eventsTrimmed) && (
        <Badge
          tone="warn"
          icon="info"
          hint="Totals of the whole run still count them. Events, Requests and periods do not."
        >
          Retention removed the first {plural(status.eventsTrimmed ?? 0, 'event')}
        </Badge>
      )}
      {status.liveRun && status.liveRun !== run.id && <Link to={{ view }}>Go to the live run</Link>}
      <p class="run-command">
        <code title={run.command ?? undefined}>{run.command ?? 'outgate serve'}</code>
        {run.exitCode !== null && <span>{formatExit(run)}</span>}
      </p>
    </section>
  );
}

export function RunMarks({ run }: { run: RunInfo }) {
  return (
    <>
      <StateMark run={run} />
      <ModeMark run={run} />
      <IsolationMark run={run} />
      <LossMark run={run} />
    </>
  );
}

function StateMark({ run }: { run: RunInfo }) {
  if (run.state === 'live') {
    return connected.value ? <span class="badge good live">Live</span> : <Badge icon="question">Last seen live</Badge>;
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

function ModeMark({ run }: { run: RunInfo }) {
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

function IsolationMark({ run }: { run: RunInfo }) {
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
  if (run.eventsDropped > 0) {
    return (
      <Badge tone="bad" icon="warning" hint="The policy was still enforced, but the counts here are too low">
        {plural(run.eventsDropped, 'event')} lost
      </Badge>
    );
  }
  // A run that was killed could not count what it had yet to store.
  return run.state === 'interrupted' ? (
    <Badge tone="warn" icon="question">
      Last events may be lost
    </Badge>
  ) : (
    <Badge icon="check">No events lost</Badge>
  );
}
