import { formatCount } from '../../../core/text/format.ts';
import { route, withParams } from '../state/route.ts';
import { Icon } from './icon.tsx';
import { Link } from './link.tsx';

/** Pages count from 1. */
export function currentPage(): number {
  return Math.max(1, Math.trunc(Number(route.value.page)) || 1);
}

export function Pager({ total, size, back, forward }: { total: number; size: number; back: string; forward: string }) {
  const page = currentPage();
  const pages = Math.max(1, Math.ceil(total / size));
  if (page === 1 && pages === 1) return null;
  return (
    <footer>
      {page > 1 && (
        <Link class="button" to={withParams({ page: String(Math.min(pages, page - 1)) })}>
          <Icon name="left" />
          {back}
        </Link>
      )}
      Page {formatCount(page)} of {formatCount(pages)}
      {page < pages && (
        <Link class="button" to={withParams({ page: String(page + 1) })}>
          {forward}
          <Icon name="right" />
        </Link>
      )}
      {page < pages - 1 && <Link to={withParams({ page: String(pages) })}>Last page</Link>}
    </footer>
  );
}
