import { formatBytes, formatCount } from '../../../core/text/format.ts';
import type { DestinationTotals, Summary } from '../../../report/model/traffic.ts';
import { distinct, type Group, groupBy, sum } from '../../../report/summary/traffic.ts';
import { formatDestination } from '../../../report/wording.ts';
import { usePeriod } from '../state/resource.ts';
import { inView, navigate, route, withParams } from '../state/route.ts';
import { Card, Empty, Loading } from '../ui/card.tsx';
import { FilterChips } from '../ui/filter-chips.tsx';
import { Link } from '../ui/link.tsx';
import { OriginMark, VerdictMark } from '../ui/marks.tsx';
import { OriginFilter } from '../ui/origin-filter.tsx';
import { PeriodPicker } from '../ui/period-picker.tsx';
import { Select } from '../ui/select.tsx';
import { type Column, Meter, NotListed, Table } from '../ui/table.tsx';
import { Destination, Time } from '../ui/text.tsx';
import type { ViewProps } from '../views.ts';

/** One destination, with a part for each origin and verdict. */
type Row = Group<DestinationTotals>;
type Measure = 'bytesSent' | 'bytesReceived' | 'count';

const ORDERS = [
  ['', 'Most sent', 'bytesSent'],
  ['received', 'Most received', 'bytesReceived'],
  ['count', 'Most events', 'count'],
] as const;

export function AllowedView({ run }: ViewProps) {
  const { origin, sort, from, to } = route.value;
  const { data: summary, error } = usePeriod<Summary>(run, 'summary', { verdict: 'allow,would-deny', origin });
  if (!summary) return <Loading error={error} />;

  const [, , measure] = ORDERS.find(([name]) => name === sort) ?? ORDERS[0];
  const parts = summary.destinations.toSorted((a, b) => b[measure] - a[measure]);
  const rows = groupBy(parts, formatDestination).sort((a, b) => sum(b, measure) - sum(a, measure));
  const actions = (
    <>
      <FilterChips />
      <PeriodPicker run={run} />
      <OriginFilter />
      <Select
        label="Order"
        value={sort}
        choices={ORDERS.map(([name, text]) => [name, text])}
        onChoose={(name) => navigate(withParams({ sort: name }))}
      />
    </>
  );
  return (
    <Card
      title="Allowed destinations"
      count={summary.eventsNotListed > 0 ? undefined : rows.length}
      hint="what outgate let through"
      actions={actions}
    >
      {rows.length > 0 ? (
        <Table
          label="Allowed destinations"
          columns={columnsFor(rows, measure)}
          rows={rows}
          keyOf={([first]) => formatDestination(first)}
        />
      ) : (
        <Empty
          icon="info"
          title={origin || from || to ? 'No destination matches these filters' : 'Nothing was let through'}
        />
      )}
      <NotListed events={summary.eventsNotListed} />
    </Card>
  );
}

function DestinationCell({ row, measure }: { row: Row; measure: Measure }) {
  const [{ host, port }] = row;
  const verdicts = distinct(row.map(({ verdict }) => verdict));
  const filter = { host, origin: route.value.origin, verdict: verdicts.join(',') };
  const format = measure === 'count' ? formatCount : formatBytes;
  const origins = groupBy(row, ({ origin }) => origin);
  return (
    <>
      <Link
        class="row-link"
        to={inView('events', { ...filter, ...(port === null ? { channel: 'dns' } : { port: String(port) }) })}
      >
        <Destination host={host} port={port} />
      </Link>{' '}
      {port === null && <span class="quiet">DNS queries </span>}
      {verdicts.includes('would-deny') && <VerdictMark verdict="would-deny" />}
      <small class="split">
        {origins.map((own) => (
          <span key={own[0].origin}>
            <OriginMark origin={own[0].origin} /> {origins.length > 1 && format(sum(own, measure))}{' '}
          </span>
        ))}
      </small>
    </>
  );
}

function columnsFor(rows: Row[], measure: Measure): Column<Row>[] {
  const bytes = (field: Measure) => {
    const most = rows.reduce((largest, row) => Math.max(largest, sum(row, field)), 0);
    return (row: Row) => (
      <>
        {formatBytes(sum(row, field))}
        <Meter value={sum(row, field)} most={most} />
      </>
    );
  };
  const lastAt = (row: Row) =>
    row
      .map((part) => part.lastAt)
      .sort()
      .at(-1) ?? '';
  return [
    { title: 'Destination', class: 'main half', cell: (row) => <DestinationCell row={row} measure={measure} /> },
    { title: 'Rule', class: 'widest clipped command', cell: (row) => distinct(row.map(({ rule }) => rule)).join(', ') },
    { title: 'Category', class: 'wide quiet', cell: ([first]) => first.category },
    { title: 'Events', class: 'wide number', cell: (row) => formatCount(sum(row, 'count')) },
    { title: 'Sent', class: 'number', cell: bytes('bytesSent') },
    { title: 'Received', class: 'number', cell: bytes('bytesReceived') },
    { title: 'Last', class: 'widest number quiet', cell: (row) => <Time at={lastAt(row)} as="day" /> },
  ];
}
