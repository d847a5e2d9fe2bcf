import { useState } from 'preact/hooks';
import type { EventPage } from '../../api.ts';
import { fetchResource, runPath, useResource } from '../state/resource.ts';
import { filterOf, route, withParams } from '../state/route.ts';
import { Card, Empty, Loading } from '../ui/card.tsx';
import { Icon } from '../ui/icon.tsx';
import { Link } from '../ui/link.tsx';
import type { ViewProps } from '../views.ts';
import { EventFilters } from './event-filters.tsx';
import { EventTable } from './event-table.tsx';

export function EventsView({ run }: ViewProps) {
  const params = route.value;
  const filter = filterOf(params);
  const isLive = run.state === 'live' && !params.before;
  // Pausing fixes the newest event to show, so that filters go on working over the same moment.
  const [pausedBefore, setPausedBefore] = useState<number>();
  const path = runPath(run.id, 'events', { ...filter, before: params.before ?? pausedBefore });
  const { data: page, error, isStale } = useResource<EventPage>(path, isLive && !pausedBefore);
  // The limit comes from the whole run. The newest row on screen may be far older, under a filter.
  const togglePause = async () => {
    if (pausedBefore) return setPausedBefore(undefined);
    const { data: newest } = await fetchResource<EventPage>(runPath(run.id, 'events', { limit: 1 }));
    if (newest) setPausedBefore((newest.events[0]?.id ?? 0) + 1);
  };

  const pause = (isLive || pausedBefore) && (
    <button type="button" class="button" onClick={togglePause}>
      <Icon name={pausedBefore ? 'play' : 'pause'} />
      {pausedBefore ? 'Resume' : 'Pause'}
    </button>
  );
  const hint = pausedBefore ? 'paused' : isLive ? 'newest first, as they happen' : 'newest first';
  return (
    <Card title="Events" hint={hint} class={isStale ? 'stale' : ''} actions={pause}>
      <EventFilters run={run} />
      {!page && <Loading error={error} />}
      {page && page.events.length > 0 && <EventTable run={run.id} events={page.events} />}
      {page?.events.length === 0 && (
        <Empty
          icon="search"
          title={Object.keys(filter).length > 0 ? 'No event matches these filters' : 'Nothing seen'}
        />
      )}
      {page && (page.more || params.before) && (
        <footer>
          {params.before && (
            <Link class="button" to={withParams({ before: undefined })}>
              <Icon name="left" />
              Newest
            </Link>
          )}
          {page.more && (
            <Link class="button" to={withParams({ run: run.id, before: String(page.events.at(-1)?.id) })}>
              Older
              <Icon name="right" />
            </Link>
          )}
        </footer>
      )}
    </Card>
  );
}
