import { useEffect, useState } from 'preact/hooks';
import { CATEGORIES, CHANNELS, ORIGINS, REASONS } from '../../../core/vocabulary.ts';
import { type FilterKey, filterOf, go, here, inView, usePlace } from '../state/route.ts';
import { FilterChips } from '../ui/filter-chips.tsx';
import { Icon } from '../ui/icon.tsx';
import { Link } from '../ui/link.tsx';
import { ORIGIN_NAMES } from '../ui/marks.tsx';
import { type Choice, Select } from '../ui/select.tsx';

/** A search may read a whole run, so it waits for a pause in the typing. */
const TYPING_PAUSE_MS = 200;

const asChoices = (values: readonly string[]) => values.map((value): Choice => [value, value]);

const MENUS: [FilterKey, Choice[]][] = [
  [
    'verdict',
    [
      ['deny', 'Refused'],
      ['would-deny', 'Would refuse'],
      ['deny,would-deny', 'Refused or would refuse'],
      ['allow', 'Allowed'],
    ],
  ],
  ['origin', ORIGINS.map((origin) => [origin, ORIGIN_NAMES[origin]])],
  ['reason', asChoices(REASONS)],
  ['channel', asChoices(CHANNELS)],
  ['category', asChoices(CATEGORIES)],
];

export function EventFilters() {
  const place = usePlace();
  return (
    <search class="filters">
      <SearchBox search={place.search ?? ''} />
      {MENUS.map(([key, choices]) => (
        <Select
          key={key}
          class={place[key] && 'set'}
          label={`Filter by ${key}`}
          value={place[key]}
          choices={[['', `Any ${key}`], ...choices]}
          onChoose={(value) => go(here({ [key]: value, before: undefined }))}
        />
      ))}
      <FilterChips keys={['host', 'port', 'pid', 'ended', 'searchTry']} />
      {Object.keys(filterOf(place)).length > 0 && (
        <Link to={inView('events', { from: undefined, to: undefined })}>Clear filters</Link>
      )}
    </search>
  );
}

function SearchBox({ search }: { search: string }) {
  const [typed, setTyped] = useState(search);
  useEffect(() => setTyped(search), [search]);
  useEffect(() => {
    if (typed === search) return undefined;
    const timer = setTimeout(() => go(here({ search: typed, before: undefined }), 'replaceState'), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed, search]);
  return (
    <label class="search-box">
      <Icon name="search" />
      <input
        type="search"
        aria-label="Search events"
        placeholder="Search hosts, paths and commands"
        spellcheck={false}
        value={typed}
        onInput={(input) => setTyped(input.currentTarget.value)}
      />
    </label>
  );
}
