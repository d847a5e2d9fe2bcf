// All that the page shows follows from its URL, so that any view can be bookmarked or sent to someone.
import { Cell, useCell } from './signal.ts';

/** Named as the API names them. */
const FILTER_KEYS = [
  'search',
  'verdict',
  'origin',
  'reason',
  'channel',
  'category',
  'host',
  'port',
  'pid',
  'ended',
  'searchTry',
  'from',
  'to',
] as const;
export type FilterKey = (typeof FILTER_KEYS)[number];

export type Filter = Partial<Record<FilterKey, string>>;
export type Place = Filter & Partial<Record<'view' | 'run' | 'base' | 'before' | 'sort' | 'event' | 'refusal', string>>;

const read = (): Place => Object.fromEntries(new URLSearchParams(location.search));
const current = new Cell(read());
addEventListener('popstate', () => {
  current.value = read();
});

export function usePlace(): Place {
  return useCell(current);
}

export function queryString(values: Record<string, string | number | undefined>): string {
  const given = Object.entries(values).flatMap(([key, value]) => (value ? [[key, String(value)]] : []));
  const text = new URLSearchParams(given).toString().replace(/%3A|%2C/g, decodeURIComponent);
  return text && `?${text}`;
}

export function hrefOf(place: Place): string {
  return queryString(place) || location.pathname;
}

/** The present place with these parts changed. */
export function here(changes: Place): Place {
  return { ...current.value, ...changes };
}

/** Another view of the same run and time, without this view's other filters. */
export function inView(view: string | undefined, filter: Place = {}): Place {
  const { run, from, to } = current.value;
  return { view, run, from, to, ...filter };
}

export function go(place: Place, how: 'pushState' | 'replaceState' = 'pushState'): void {
  const leavesView = place.view !== current.value.view;
  history[how](null, '', hrefOf(place));
  current.value = read();
  if (leavesView) scrollTo(0, 0);
}

export function filterOf(place: Place): Filter {
  return Object.fromEntries(FILTER_KEYS.flatMap((key) => (place[key] ? [[key, place[key]]] : [])));
}
