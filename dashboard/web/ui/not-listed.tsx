import { plural } from '../../../core/text/format.ts';
import { inView } from '../state/route.ts';
import { Link } from './link.tsx';

/** Ends a list of destinations that had to be cut. */
export function NotListed({ events }: { events: number }) {
  if (events === 0) return null;
  return (
    <footer>
      This run has more destinations than a list holds, which leaves out {plural(events, 'event')}.
      <Link to={inView('events')}>Search every event</Link>
    </footer>
  );
}
