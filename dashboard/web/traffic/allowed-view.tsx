import { formatBytes, formatCount } from '../../../core/text/format.ts';
import type { DestinationTotals as Row } from '../../../report/model.ts';
import { formatDestination } from '../../../report/wording.ts';
import { go, here, inView, usePlace } from '../state/route.ts';
import { useSummary } from '../state/summary.ts';
import { Card, Empty, Pending } from '../ui/card.tsx';
import { FilterChips } from '../ui/filter-chips.tsx';
import { Link } from '../ui/link.tsx';
import { OriginMark, VerdictMark } from '../ui/marks.tsx';
import { NotListed } from '../ui/not-listed.tsx';
import { OriginFilter } from '../ui/origin-filter.tsx';
import { Select } from '../ui/select.tsx';
import { type Column, Meter, Table } from '../ui/table.tsx';
import { Destination, Time } from '../ui/text.tsx';
import type { ViewProps } from '../views.ts';

const ORDERS = [
  ['', 'Most sent', 'bytesSent'],
  ['received', 'Most received', 'bytesReceived'],
  ['count', 'Most events', 'count'],
] as const;

export function AllowedView({ run }: ViewProps) {
  const { origin, sort } = usePlace();
  const { data: summary, error } = useSummary(run);
  if (!summary) return <Pending error={error} />;

  const [, , field] = ORDERS.find(([name]) => name === sort) ?? ORDERS[0];
  const rows = summary.destinations
    .filter((row) => row.verdict !== 'deny' && (!origin || row.origin === origin))
    .toSorted((a, b) => b[field] - a[field]);
  const actions = (
    <>
      <FilterChips />
      <OriginFilter />
      <Select
        label="Order"
        value={sort}
        choices={ORDERS.map(([name, text]) => [name, text])}
        onChoose={(name) => go(here({ sort: name }))}
      />
    </>
  );
  return (
    <Card title="Allowed destinations" count={rows.length} hint="what outgate let through" actions={actions}>
      {rows.length > 0 ? (
        <Table
          label="Allowed destinations"
          columns={columnsFor(rows)}
          rows={rows}
          keyOf={(row) => `${row.origin} ${row.verdict} ${formatDestination(row)}`}
        />
      ) : (
        <Empty icon="info" title="Nothing was let through" />
      )}
      <NotListed events={summary.eventsNotListed} />
    </Card>
  );
}

function columnsFor(rows: Row[]): Column<Row>[] {
  const bytes = (field: 'bytesSent' | 'bytesReceived') => {
    const most = rows.reduce((largest, row) => Math.max(largest, row[field]), 0);
    return (row: Row) =>
      row.port !== null && (
        <>
          {formatBytes(row[field])}
          <Meter value={row[field]} most={most} />
        </>
      );
  };
  return [
    { title: 'Origin', class: 'wide', cell: (row) => <OriginMark origin={row.origin} /> },
    {
      title: 'Destination',
      class: 'main half',
      cell: ({ host, port, origin, verdict }) => (
        <>
          <Link
            class="row-link"
            to={inView('events', {
              host,
              origin,
              verdict,
              ...(port === null ? { channel: 'dns' } : { port: String(port) }),
            })}
          >
            <Destination host={host} port={port} />
          </Link>{' '}
          {port === null && <span class="quiet">look-ups </span>}
          {verdict === 'would-deny' && <VerdictMark verdict={verdict} />}
          <small class="narrow">
            <OriginMark origin={origin} />
          </small>
        </>
      ),
    },
    { title: 'Rule', class: 'widest clipped command', cell: (row) => row.rule },
    { title: 'Category', class: 'wide quiet', cell: (row) => row.category },
    { title: 'Events', class: 'wide number', cell: (row) => formatCount(row.count) },
    { title: 'Sent', class: 'number', cell: bytes('bytesSent') },
    { title: 'Received', class: 'number', cell: bytes('bytesReceived') },
    { title: 'Last', class: 'widest number quiet', cell: (row) => <Time at={row.lastAt} /> },
  ];
}
