import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { plural } from '../../../core/text/format.ts';
import type { RunInfo } from '../../../report/model.ts';
import type { EventDetail, RefusalDetail, RefusalVariant } from '../../api.ts';
import { runPath, useResource } from '../state/resource.ts';
import { closePanel, route } from '../state/route.ts';
import { Loading } from '../ui/card.tsx';
import { IconButton } from '../ui/icon.tsx';
import { Select } from '../ui/select.tsx';
import { EventDetails, type EventDetailsProps } from './event-details.tsx';

export function DetailPanel({ run }: { run: RunInfo }) {
  const { event, refusal } = route.value;
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const opener = document.activeElement;
    dialog.current?.showModal();
    // Back removes the dialog without closing it, and then the browser does not return the focus.
    return () => queueMicrotask(() => opener instanceof HTMLElement && opener.focus({ preventScroll: true }));
  }, []);
  return (
    <dialog ref={dialog} class="detail" aria-label="Details" closedby="any" onClose={closePanel}>
      <IconButton icon="close" label="Close" onClick={() => dialog.current?.close()} />
      {event ? <OfEvent key={event} run={run} id={event} /> : <OfRefusal key={refusal} run={run} wanted={refusal} />}
    </dialog>
  );
}

function OfEvent({ run, id, ...rest }: { run: RunInfo; id: string } & Omit<EventDetailsProps, 'detail'>) {
  const path = runPath(run.id, `events/${encodeURIComponent(id)}`);
  const { data, error } = useResource<EventDetail>(path, run.state === 'live');
  return data ? <EventDetails detail={data} {...rest} /> : <Loading error={error} />;
}

/** A refusal is shown through one of its events. It is not polled, so the rule cannot change as it is being copied. */
function OfRefusal({ run, wanted }: { run: RunInfo; wanted: string | undefined }) {
  const { from, to } = route.value;
  const { data, error, isStale } = useResource<RefusalDetail>(runPath(run.id, 'refusal', { key: wanted, from, to }));
  const [chosen, setChosen] = useState<string>();
  if (!data || isStale) return <Loading error={isStale ? undefined : error} />;

  const { refusal, variants } = data;
  const id = chosen ?? String(variants[0]?.event);
  const picker = variants.length > 1 && (
    <Select
      label="Which attempt to allow"
      value={id}
      choices={variants.map((variant) => [String(variant.event), describe(variant)])}
      onChoose={setChosen}
    />
  );
  return <OfEvent run={run} id={id} refusal={refusal} variantPicker={picker} />;
}

function describe({ port, client, count }: RefusalVariant): string {
  const parts = [port === null ? 'DNS queries' : `Port ${port}`, client && `client ${client}`];
  return `${parts.filter(Boolean).join(', ')} (${plural(count, 'event')})`;
}
