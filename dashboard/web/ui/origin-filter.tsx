import { ORIGINS } from '../../../core/vocabulary.ts';
import { route, withParams } from '../state/route.ts';
import { Link } from './link.tsx';
import { ORIGIN_NAMES } from './marks.tsx';

export function OriginFilter() {
  const params = route.value;
  return (
    <nav class="segments" aria-label="Filter by origin">
      {[undefined, ...ORIGINS].map((origin) => (
        <Link key={origin} to={withParams({ origin })} aria-current={origin === params.origin ? 'true' : undefined}>
          {origin ? ORIGIN_NAMES[origin] : 'All'}
        </Link>
      ))}
    </nav>
  );
}
