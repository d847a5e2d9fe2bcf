import { CATEGORIES, CHANNELS, ORIGINS, REASONS } from '../../../core/vocabulary.ts';
import type { RunInfo } from '../../../report/model/verdict.ts';
import { FILTER_KEYS, type FilterKey, filterOf, inView, navigate, route, withFilter } from '../state/route.ts';
import { FilterChips } from '../ui/filter-chips.tsx';
import { Link } from '../ui/link.tsx';
import { ORIGIN_NAMES } from '../ui/marks.tsx';
import { PeriodPicker } from '../ui/period-picker.tsx';
import { SearchBox } from '../ui/search-box.tsx';
import { type Choice, Select } from '../ui/select.tsx';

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

/** A filter with no control of its own comes from a link, and shows as a chip. */
const WITH_CONTROL: FilterKey[] = ['search', 'host', 'from', 'to', ...MENUS.map(([key]) => key)];
const CHIP_KEYS = FILTER_KEYS.filter((key) => !WITH_CONTROL.includes(key));

export function EventFilters({ run }: { run: RunInfo }) {
  const params = route.value;
  return (
    <search class="filters">
      <SearchBox name="search" label="Search events" placeholder="Search hosts, paths and commands" />
      <SearchBox name="host" label="Filter by host" placeholder="Host, or *.name" />
      {MENUS.map(([key, choices]) => (
        <Select
          key={key}
          class={params[key] && 'set'}
          label={`Filter by ${key}`}
          value={params[key]}
          choices={[['', `Any ${key}`], ...choices]}
          onChoose={(value) => navigate(withFilter({ [key]: value }))}
        />
      ))}
      <PeriodPicker run={run} />
      <FilterChips keys={CHIP_KEYS} />
      {Object.keys(filterOf(params)).length > 0 && (
        <Link to={inView('events', { from: undefined, to: undefined })}>Clear filters</Link>
      )}
    </search>
  );
}
