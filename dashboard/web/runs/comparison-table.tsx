import { type ComparisonCell, comparisonTable } from '../../../report/compare/table.ts';
import type { Comparison } from '../../../report/model/comparison.ts';
import { Card } from '../ui/card.tsx';
import { StatusMark } from '../ui/marks.tsx';
import { Prose, Time } from '../ui/text.tsx';

/** The table of `outgate compare`. */
export function ComparisonCard({ comparison }: { comparison: Comparison }) {
  const { columns, groups, notes } = comparisonTable(comparison);
  return (
    <Card title="Side by side" class="comparison">
      <table aria-label="Side by side">
        <thead>
          <tr>
            <th scope="col">Measure</th>
            {comparison.runs.map(({ run }, index) => (
              <th key={run.id} scope="col">
                <b>{columns[index]?.title}</b> <Time at={run.startedAt} />
              </th>
            ))}
          </tr>
        </thead>
        {groups.map(({ title, rows }) => (
          <tbody key={title} aria-label={title}>
            {rows.map(({ label, cells }) => (
              <tr key={label}>
                <th scope="row">{label}</th>
                {cells.map((cell, index) => (
                  <Cell key={index} {...cell} />
                ))}
              </tr>
            ))}
          </tbody>
        ))}
      </table>
      {notes.length > 0 && (
        <p class="qualifications">
          <Prose text={notes.join(' ')} />
        </p>
      )}
    </Card>
  );
}

function Cell({ status, text, detail }: ComparisonCell) {
  return (
    <td>
      {status && <StatusMark status={status} />} {text} {detail && <span class="quiet">{detail}</span>}
    </td>
  );
}
