import { useLayoutEffect, useRef } from 'preact/hooks';
import type { Refusal, RunInfo } from '../../../report/model.ts';
import type { EventDetail, EventPage, RefusedTraffic } from '../../api.ts';
import { runPath, useResource } from '../state/resource.ts';
import { type Filter, go, here, usePlace } from '../state/route.ts';
import { Pending } from '../ui/card.tsx';
import { IconButton } from '../ui/icon.tsx';
import { EventStory } from './event-details.tsx';

export function DetailPanel({ run }: { run: RunInfo }) {
  const { event, refusal } = usePlace();
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog
      ref={dialog}
      class="detail"
      aria-label="Details"
      closedby="any"
      onClose={() => go(here({ event: undefined, refusal: undefined }))}
    >
      <IconButton icon="close" label="Close" onClick={() => dialog.current?.close()} />
      {event ? <OfEvent key={event} run={run} id={event} /> : <OfRefusal key={refusal} run={run} wanted={refusal} />}
    </dialog>
  );
}

function OfEvent({ run, id, refusal }: { run: RunInfo; id: string; refusal?: Refusal }) {
  const path = runPath(run.id, `events/${encodeURIComponent(id)}`);
  const { data, error } = useResource<EventDetail>(path, run.state === 'live');
  return data ? <EventStory detail={data} refusal={refusal} /> : <Pending error={error} />;
}

/** A group of refusals is shown through one of its events: a connection if it has one, as that says the most. */
function OfRefusal({ run, wanted }: { run: RunInfo; wanted: string | undefined }) {
  const { from, to } = usePlace();
  const summary = useResource<RefusedTraffic>(
    from || to ? runPath(run.id, 'summary', { from, to }) : runPath(run.id, 'overview'),
    run.state === 'live',
  );
  const refusal = summary.data?.refusals.find(({ key }) => key === wanted);
  const sample = useResource<EventPage>(
    refusal && runPath(run.id, 'events', { ...sampleFilter(refusal), from, to, order: 'oldest', limit: 1 }),
  );
  const id = sample.data?.events[0]?.id;
  if (id !== undefined) return <OfEvent run={run} id={String(id)} refusal={refusal} />;
  const isGone = (summary.data && !refusal) || sample.data;
  return (
    <Pending error={isGone ? 'This run has no such refusal in the chosen time.' : (summary.error ?? sample.error)} />
  );
}

function sampleFilter({ origin, verdict, steps }: Refusal): Filter {
  const step = steps.find(({ channel }) => channel !== 'dns' && channel !== 'packet') ?? steps[0];
  return { origin, verdict, host: step?.host, channel: step?.channel, reason: step?.reason };
}
