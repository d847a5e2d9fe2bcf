import { formatList } from '../../../core/text/format.ts';
import { printable } from '../../../core/text/printable.ts';
import { type FilterKey, type PageRoute, route, withFilter } from '../state/route.ts';
import { Icon } from './icon.tsx';
import { Link } from './link.tsx';
import { formatTime } from './text.tsx';

function Chip({ text, without }: { text: string; without: PageRoute }) {
  return (
    <Link class="chip" to={withFilter(without)} aria-label={`Remove filter: ${text}`}>
      {text}
      <Icon name="close" />
    </Link>
  );
}

const edge = (at: string | undefined, open: string) => (at && Date.parse(at) ? formatTime(at, 'full') : (at ?? open));

function describe(key: FilterKey, value: string): string {
  if (key === 'searchTry') return `${value === 'false' ? 'Without' : 'Only'} search-suffix tries`;
  if (key === 'inStep') return `${value === 'false' ? 'Without' : 'Only'} the traffic of steps`;
  if (key === 'unanswered') return value === 'false' ? 'With a response' : 'No response';
  return `${key}: ${formatList(printable(value).split(','), 2)}`;
}

/** The time range and these other filters, where they are set, each with a way to drop it. */
export function FilterChips({ keys = [] }: { keys?: FilterKey[] }) {
  const params = route.value;
  const { from, to } = params;
  return (
    <>
      {(from || to) && (
        <Chip text={`${edge(from, 'Start')} – ${edge(to, 'end')}`} without={{ from: undefined, to: undefined }} />
      )}
      {keys.map(
        (key) => params[key] && <Chip key={key} text={describe(key, params[key])} without={{ [key]: undefined }} />,
      )}
    </>
  );
}
