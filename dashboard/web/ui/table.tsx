import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { formatCount } from '../../../core/text/format.ts';

/** Lists may hold thousands of rows, and a page that draws them all is slow to come. */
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
  step?: number;
}

export function Table<Row>({ label, columns, rows, keyOf, step = ROWS_AT_A_TIME }: TableProps<Row>) {
  const [limit, setLimit] = useState(step);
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
      {rows.length > limit && (
        <footer>
          <span>
            {formatCount(limit)} of {formatCount(rows.length)}
          </span>
          <button type="button" class="button" onClick={() => setLimit(limit + ROWS_AT_A_TIME)}>
            Show more
          </button>
        </footer>
      )}
    </>
  );
}

export function Meter({ value, most }: { value: number; most: number }) {
  return (
    <span class="meter" aria-hidden="true">
      <span style={{ width: `${most > 0 ? (100 * value) / most : 0}%` }} />
    </span>
  );
}
