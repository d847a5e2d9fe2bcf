import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Refusal } from '../../../report/model/traffic.ts';
import type { EventDetail, RefusalDetail, RefusalVariant, RuleChoices } from '../../api.ts';
import { runPath, usePeriod, useResource } from '../state/resource.ts';
import { closePanel, route } from '../state/route.ts';
import { Loading } from '../ui/card.tsx';
import { IconButton } from '../ui/icon.tsx';
import { Select } from '../ui/select.tsx';
import type { ViewProps } from '../views.ts';
import { AllowRule } from './allow-rule.tsx';
import { EventDetails } from './event-details.tsx';

export function DetailPanel(view: ViewProps) {
  const { event, refusal = '' } = route.value;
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
      {event ? <OfEvent key={event} {...view} id={event} /> : <OfRefusal key={refusal} {...view} wanted={refusal} />}
    </dialog>
  );
}

interface OfEventProps extends ViewProps {
  id: string;
  refusal?: Refusal;
  variantPicker?: ComponentChildren;
}

function OfEvent({ run, status, id, refusal, variantPicker }: OfEventProps) {
  const [chosen, setChosen] = useState<RuleChoices>({});
  const query = { private: chosen.private?.toString(), anyRequest: chosen.anyRequest?.toString() };
  const path = runPath(run.id, `events/${encodeURIComponent(id)}`, query);
  const { data: detail, error, isStale = false } = useResource<EventDetail>(path, run.state === 'live');
  if (!detail) return <Loading error={error} />;
  return (
    <EventDetails detail={detail} refusal={refusal}>
      {detail.advice && (
        <AllowRule
          advice={detail.advice}
          policyError={status.policyError}
          isStale={isStale}
          chosen={chosen}
          onChoose={setChosen}
        >
          {variantPicker}
        </AllowRule>
      )}
    </EventDetails>
  );
}

/** A refusal may span several ports, clients and paths. The panel shows one of them, and its rule covers no other. */
function OfRefusal({ wanted, ...view }: ViewProps & { wanted: string }) {
  const { data, error } = usePeriod<RefusalDetail>(view.run, 'refusal', { key: wanted });
  const [chosen, setChosen] = useState<string>();
  if (!data) return <Loading error={error} />;

  const { refusal, variants, moreVariants } = data;
  if (!variants[0]) return <Loading error="Retention has removed the events of this refusal." />;
  const id = chosen ?? String(variants[0].event);
  const picker = (variants.length > 1 || moreVariants) && (
    <>
      <Select
        label="Which attempt to allow"
        value={id}
        choices={variants.map((variant) => [String(variant.event), describe(variant)])}
        onChoose={setChosen}
      />
      {moreVariants && (
        <p class="aside">These are from its first events. Open a later one under Events for its rule.</p>
      )}
    </>
  );
  return <OfEvent {...view} id={id} refusal={refusal} variantPicker={picker} />;
}

function describe({ port, client, request }: RefusalVariant): string {
  return [port === null ? 'DNS queries' : `Port ${port}`, request, client && `client ${client}`]
    .filter(Boolean)
    .join(', ');
}
