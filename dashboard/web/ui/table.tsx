import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { formatCount, plural } from '../../../core/text/format.ts';
import { inView } from '../state/route.ts';
import { Link } from './link.tsx';

/** A list may hold thousands of rows, and drawing them all at once is slow. */
const ROWS_AT_A_TIME = 100;

export interface Column<Row> {
  title: string;
  cell(row: Row): ComponentChildren;
  /** `main` takes the spare width, `number` aligns right, `wide` is left out on a phone. */
  class?: string;
}

interface TableProps<Row> {
  label: string;
  columns: Column<Row>[];
  rows: readonly Row[];
  keyOf(row: Row): string | number;
  rowsAtFirst?: number;
  /** The length of the whole list, where `rows` is only its start. */
  total?: number;
  /** Asks for at least this many rows. */
  onNeedRows?(count: number): void;
}

export function Table<Row>(props: TableProps<Row>) {
  const { label, columns, rows, keyOf, rowsAtFirst = ROWS_AT_A_TIME, total = rows.length, onNeedRows } = props;
  const [limit, setLimit] = useState(rowsAtFirst);
  const shown = Math.min(limit, rows.length);
  const showMore = () => {
    setLimit(shown + ROWS_AT_A_TIME);
    onNeedRows?.(shown + ROWS_AT_A_TIME);
  };
  return (
    <>
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map((column) => (
              <th key={column.title} scope="col" class={column.class}>
                {column.title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.slice(0, limit).map((row) => (
            <tr key={keyOf(row)}>
              {columns.map((column) => (
                <td key={column.title} class={column.class}>
                  {column.cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {total > shown && (
        <footer>
          <span>
            {formatCount(shown)} of {formatCount(total)}
          </span>
          <button type="button" class="button" onClick={showMore}>
            Show more
          </button>
        </footer>
      )}
    </>
  );
}

/** Ends a list that the server had to cut, and says how much is missing. */
export function NotListed({ events }: { events: number }) {
  if (events === 0) return null;
  return (
    <footer>
      This list is too long to show whole. It leaves out {plural(events, 'event')}.
      <Link to={inView('events')}>Search every event</Link>
    </footer>
  );
}

export function Meter({ value, most }: { value: number; most: number }) {
  return (
    <span class="meter" aria-hidden="true">
      <span style={{ width: `${most > 0 ? (100 * value) / most : 0}%` }} />
    </span>
  );
}
