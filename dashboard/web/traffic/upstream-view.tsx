import { FAILURE_TEXT } from '../../../core/text/failure-text.ts';
import { capitalized, formatCount } from '../../../core/text/format.ts';
import { formatDestination } from '../../../report/wording.ts';
import type { UpstreamProblem } from '../../api.ts';
import { usePeriod } from '../state/resource.ts';
import { type FilterParams, inView } from '../state/route.ts';
import { Card, Empty, Loading } from '../ui/card.tsx';
import { FilterChips } from '../ui/filter-chips.tsx';
import { Link } from '../ui/link.tsx';
import { OriginMark } from '../ui/marks.tsx';
import { PeriodPicker } from '../ui/period-picker.tsx';
import { type Column, Table } from '../ui/table.tsx';
import { Destination, Time } from '../ui/text.tsx';
import type { ViewProps } from '../views.ts';

function explain({ failure, status }: UpstreamProblem): [sentence: string, events: FilterParams] {
  if (failure === 'server-error') return [`The server answered ${status}`, { status: String(status) }];
  if (failure === 'no-response') return ['Nothing came back while the client waited', { unanswered: 'true' }];
  return [capitalized(FAILURE_TEXT[failure]), { ended: failure }];
}

function DestinationCell({ row }: { row: UpstreamProblem }) {
  const { host, port, origin } = row;
  const [sentence, events] = explain(row);
  return (
    <>
      <Link class="row-link" to={inView('events', { host, port: port?.toString(), origin, ...events })}>
        <Destination host={host} port={port} />
      </Link>
      <small>{sentence}</small>
    </>
  );
}

const COLUMNS: Column<UpstreamProblem>[] = [
  { title: 'Origin', cell: (row) => <OriginMark origin={row.origin} /> },
  { title: 'Destination', class: 'main', cell: (row) => <DestinationCell row={row} /> },
  { title: 'Failure', class: 'wide quiet', cell: (row) => row.failure },
  { title: 'Times', class: 'number', cell: (row) => formatCount(row.count) },
  { title: 'First', class: 'wide number quiet', cell: (row) => <Time at={row.firstAt} /> },
  { title: 'Last', class: 'wide number quiet', cell: (row) => <Time at={row.lastAt} /> },
];

export function UpstreamView({ run }: ViewProps) {
  const { data: rows, error } = usePeriod<UpstreamProblem[]>(run, 'upstream');
  if (!rows) return <Loading error={error} />;
  return (
    <Card
      title="Upstream failures"
      count={rows.length}
      hint="outgate let these through and the upstream failed, so none is a refusal"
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
          keyOf={(row) => `${row.origin} ${row.failure} ${row.status} ${formatDestination(row)}`}
        />
      ) : (
        <Empty icon="allowed" tone="good" title="No upstream failures" />
      )}
    </Card>
  );
}
