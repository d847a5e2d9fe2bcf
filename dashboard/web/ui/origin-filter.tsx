import { ORIGINS } from '../../../core/vocabulary.ts';
import { here, usePlace } from '../state/route.ts';
import { Link } from './link.tsx';
import { ORIGIN_NAMES } from './marks.tsx';

export function OriginFilter() {
  const place = usePlace();
  return (
    <nav class="segments" aria-label="Filter by origin">
      {[undefined, ...ORIGINS].map((origin) => (
        <Link key={origin} to={here({ origin })} aria-current={origin === place.origin ? 'true' : undefined}>
          {origin ? ORIGIN_NAMES[origin] : 'All'}
        </Link>
      ))}
    </nav>
  );
}
