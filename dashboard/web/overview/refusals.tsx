import { capitalized, formatCount } from '../../../core/text/format.ts';
import { REFUSAL_TEXT } from '../../../core/text/refusal-text.ts';
import type { Reason } from '../../../core/vocabulary.ts';
import type { Refusal, RunInfo } from '../../../report/model.ts';
import { sum } from '../../../report/summary/traffic.ts';
import { refused } from '../../../report/wording.ts';
import type { RefusedTraffic } from '../../api.ts';
import { here, usePlace } from '../state/route.ts';
import { Card, Empty } from '../ui/card.tsx';
import { Link } from '../ui/link.tsx';
import { OriginMark, VerdictMark } from '../ui/marks.tsx';
import { NotListed } from '../ui/not-listed.tsx';
import { OriginFilter } from '../ui/origin-filter.tsx';
import { type Column, Table } from '../ui/table.tsx';
import { Destination } from '../ui/text.tsx';

const ROWS_AT_FIRST = 12;

export function causeOf(reason: Reason): string {
  return reason === 'listed' ? 'On the allowlist' : capitalized(REFUSAL_TEXT[reason]);
}

export function RefusalsCard({ run, summary }: { run: RunInfo; summary: RefusedTraffic }) {
  const { origin, from, to } = usePlace();
  const rows = summary.refusals.filter((refusal) => !origin || refusal.origin === origin);
  const refusedInAll = Object.values(summary.totals).reduce((count, totals) => count + refused(totals), 0);
  const columns: Column<Refusal>[] = [
    { title: 'Origin', class: 'wide', cell: (row) => <OriginMark origin={row.origin} /> },
    {
      title: 'Destination',
      class: 'main',
      cell: (row) => (
        <>
          <Link class="row-link" to={here({ run: run.id, refusal: row.key })}>
            <Destination host={row.host} />
          </Link>{' '}
          {row.verdict === 'would-deny' && <VerdictMark verdict={row.verdict} />}
          <small class="narrow">
            <OriginMark origin={row.origin} /> · {causeOf(row.reason)}
          </small>
          <small>{row.story}</small>
        </>
      ),
    },
    { title: 'Cause', class: 'wide cause', cell: (row) => <span>{causeOf(row.reason)}</span> },
    { title: 'Tries', class: 'number', cell: (row) => formatCount(row.count) },
  ];
  return (
    <Card
      title="Refusals"
      count={sum(rows, 'count')}
      hint={rows.length > 1 ? 'most frequent first' : undefined}
      class="refusals"
      actions={<OriginFilter />}
    >
      {rows.length > 0 ? (
        <Table label="Refusals" columns={columns} rows={rows} keyOf={(row) => row.key} step={ROWS_AT_FIRST} />
      ) : (
        <Empty icon="allowed" tone="good" title="Nothing refused">
          {origin || from || to
            ? 'No refusal matches these filters.'
            : 'Traffic came through outgate, and all of it was on the allowlist.'}
        </Empty>
      )}
      <NotListed events={refusedInAll - sum(summary.refusals, 'count')} />
    </Card>
  );
}
