// Everything that the page shows follows from its URL, so that any view can be bookmarked or sent to someone.
import { signal } from '@preact/signals';

/** The filters have the same names as in the API. */
export const FILTER_KEYS = [
  'search',
  'verdict',
  'origin',
  'reason',
  'channel',
  'category',
  'host',
  'port',
  'client',
  'pid',
  'ended',
  'status',
  'unanswered',
  'turn',
  'secret',
  'step',
  'inStep',
  'searchTry',
  'from',
  'to',
] as const;
export type FilterKey = (typeof FILTER_KEYS)[number];

export type FilterParams = Partial<Record<FilterKey, string>>;
type ViewKey = 'view' | 'run' | 'base' | 'before' | 'page' | 'sort' | 'event' | 'refusal';
export type PageRoute = FilterParams & Partial<Record<ViewKey, string>>;

/** What a history entry remembers besides its URL. */
interface HistoryState {
  scrollY?: number;
  /** The entry only opened the detail panel over the entry before it. */
  openedPanel?: boolean;
}

const read = (): PageRoute => Object.fromEntries(new URLSearchParams(location.search));
const historyState = (): HistoryState => history.state ?? {};

export const route = signal(read());

addEventListener('popstate', () => {
  route.value = read();
  // The browser restores the position too early, before the view has been drawn again.
  const { scrollY } = historyState();
  if (scrollY !== undefined) requestAnimationFrame(() => scrollTo(0, scrollY));
});

export function queryString(values: Record<string, string | number | undefined>): string {
  const given = Object.entries(values).flatMap(([key, value]) => (value ? [[key, String(value)]] : []));
  const text = new URLSearchParams(given).toString().replace(/%3A|%2C/g, decodeURIComponent);
  return text && `?${text}`;
}

export function hrefOf(to: PageRoute): string {
  return queryString(to) || location.pathname;
}

/** The current route with these parameters changed. */
export function withParams(changes: PageRoute): PageRoute {
  return { ...route.value, ...changes };
}

/** The current route with these filters changed, back on its first page. */
export function withFilter(changes: PageRoute): PageRoute {
  return withParams({ ...changes, before: undefined, page: undefined });
}

/** Another view of the same run and period, without this view's other filters. */
export function inView(view: string | undefined, filter: PageRoute = {}): PageRoute {
  const { run, from, to } = route.value;
  return { view, run, from, to, ...filter };
}

export function hasPanel({ event, refusal }: PageRoute): boolean {
  return Boolean(event || refusal);
}

/** Moving within the detail panel adds no history entry, so that one step back always closes it. */
export function navigate(to: PageRoute, { replace = hasPanel(route.value) && hasPanel(to) } = {}): void {
  const from = route.value;
  if (replace) {
    history.replaceState(history.state, '', hrefOf(to));
  } else {
    history.replaceState({ ...historyState(), scrollY }, '');
    history.pushState({ openedPanel: hasPanel(to) } satisfies HistoryState, '', hrefOf(to));
  }
  route.value = read();
  if ((['view', 'before', 'page'] as const).some((key) => to[key] !== from[key])) scrollTo(0, 0);
}

/** Leaves no history entry that Back would reopen the panel from. */
export function closePanel(): void {
  if (historyState().openedPanel) history.back();
  else navigate(withParams({ event: undefined, refusal: undefined }), { replace: true });
}

export function filterOf(params: PageRoute): FilterParams {
  return Object.fromEntries(FILTER_KEYS.flatMap((key) => (params[key] ? [[key, params[key]]] : [])));
}
