import { FAILURE_TEXT } from '../../../core/text/failure-text.ts';
import { capitalized, formatCount } from '../../../core/text/format.ts';
import type { FailedDestination, Summary } from '../../../report/model.ts';
import { formatDestination } from '../../../report/wording.ts';
import { usePeriod } from '../state/resource.ts';
import { inView } from '../state/route.ts';
import { Card, Empty, Loading } from '../ui/card.tsx';
import { FilterChips } from '../ui/filter-chips.tsx';
import { Link } from '../ui/link.tsx';
import { OriginMark } from '../ui/marks.tsx';
import { PeriodPicker } from '../ui/period-picker.tsx';
import { type Column, Table } from '../ui/table.tsx';
import { Destination, Time } from '../ui/text.tsx';
import type { ViewProps } from '../views.ts';

const COLUMNS: Column<FailedDestination>[] = [
  { title: 'Origin', cell: (row) => <OriginMark origin={row.origin} /> },
  {
    title: 'Destination',
    class: 'main',
    cell: ({ host, port, origin, failure }) => (
      <>
        <Link class="row-link" to={inView('events', { host, origin, ended: failure })}>
          <Destination host={host} port={port} />
        </Link>
        <small>{capitalized(FAILURE_TEXT[failure])}</small>
      </>
    ),
  },
  { title: 'Failure', class: 'wide quiet', cell: (row) => row.failure },
  { title: 'Times', class: 'number', cell: (row) => formatCount(row.count) },
  { title: 'First', class: 'wide number quiet', cell: (row) => <Time at={row.firstAt} /> },
  { title: 'Last', class: 'wide number quiet', cell: (row) => <Time at={row.lastAt} /> },
];

export function UpstreamView({ run }: ViewProps) {
  const { data: summary, error } = usePeriod<Summary>(run, 'summary');
  if (!summary) return <Loading error={error} />;
  const rows = summary.upstreamFailures;
  return (
    <Card
      title="Upstream failures"
      count={rows.length}
      hint="outgate let these through and the far side failed, so none is a refusal"
      actions={
        <>
          <FilterChips />
          <PeriodPicker run={run} />
        </>
      }
    >
      {rows.length > 0 ? (
        <Table
          label="Upstream failures"
          columns={COLUMNS}
          rows={rows}
          keyOf={(row) => `${row.origin} ${row.failure} ${formatDestination(row)}`}
        />
      ) : (
        <Empty icon="allowed" tone="good" title="No upstream failures" />
      )}
    </Card>
  );
}
