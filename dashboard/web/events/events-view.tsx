import { useRef, useState } from 'preact/hooks';
import type { EventPage } from '../../api.ts';
import { runPath, useResource } from '../state/resource.ts';
import { filterOf, here, usePlace } from '../state/route.ts';
import { Card, Empty, Pending } from '../ui/card.tsx';
import { Icon } from '../ui/icon.tsx';
import { Link } from '../ui/link.tsx';
import type { ViewProps } from '../views.ts';
import { EventFilters } from './event-filters.tsx';
import { EventTable } from './event-table.tsx';

export function EventsView({ run }: ViewProps) {
  const place = usePlace();
  const filter = filterOf(place);
  const isLive = run.state === 'live' && !place.before;
  // Pausing fixes the newest event to show, so that filters go on working over the same moment.
  const [pausedBefore, setPausedBefore] = useState<number>();
  const path = runPath(run.id, 'events', { ...filter, before: place.before ?? pausedBefore });
  const { data: page, error, isStale } = useResource<EventPage>(path, isLive && !pausedBefore);
  const newest = useRef(0);
  newest.current = Math.max(newest.current, page?.events[0]?.id ?? 0);

  const pause = (isLive || pausedBefore) && (
    <button type="button" class="button" onClick={() => setPausedBefore(pausedBefore ? undefined : newest.current + 1)}>
      <Icon name={pausedBefore ? 'play' : 'pause'} />
      {pausedBefore ? 'Resume' : 'Pause'}
    </button>
  );
  const hint = pausedBefore ? 'paused' : isLive ? 'newest first, as they happen' : 'newest first';
  return (
    <Card title="Events" hint={hint} class={isStale ? 'stale' : ''} actions={pause}>
      <EventFilters />
      {!page && <Pending error={error} />}
      {page && page.events.length > 0 && <EventTable run={run.id} events={page.events} />}
      {page?.events.length === 0 && (
        <Empty
          icon="search"
          title={Object.keys(filter).length > 0 ? 'No event matches these filters' : 'Nothing seen'}
        />
      )}
      {page && (page.more || place.before) && (
        <footer>
          {place.before && (
            <Link class="button" to={here({ before: undefined })}>
              <Icon name="left" />
              Newest
            </Link>
          )}
          {page.more && (
            <Link class="button" to={here({ run: run.id, before: String(page.events.at(-1)?.id) })}>
              Older
              <Icon name="right" />
            </Link>
          )}
        </footer>
      )}
    </Card>
  );
}
