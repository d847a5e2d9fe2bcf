import { useState } from 'preact/hooks';
import { formatBytes, formatCount } from '../../../core/text/format.ts';
import type { RequestRow, RequestsPage } from '../../api.ts';
import { usePeriod } from '../state/resource.ts';
import { route, withParams } from '../state/route.ts';
import { Card, Empty, Loading } from '../ui/card.tsx';
import { FilterChips } from '../ui/filter-chips.tsx';
import { Link } from '../ui/link.tsx';
import { OriginMark, VerdictMark } from '../ui/marks.tsx';
import { OriginFilter } from '../ui/origin-filter.tsx';
import { PeriodPicker } from '../ui/period-picker.tsx';
import { SearchBox } from '../ui/search-box.tsx';
import { type Column, Table } from '../ui/table.tsx';
import { Destination } from '../ui/text.tsx';
import type { ViewProps } from '../views.ts';
import { InventoryCards } from './inventories.tsx';

const ROWS_AT_FIRST = 50;

function RequestCell({ row }: { row: RequestRow }) {
  return (
    <>
      <Link class="row-link" to={withParams({ event: String(row.event) })}>
        <span class="quiet">{row.method}</span> <Destination {...row} />
      </Link>
      <span class="path">{row.path}</span> {row.verdict !== 'allow' && <VerdictMark verdict={row.verdict} />}
      <small class="narrow">
        <OriginMark origin={row.origin} /> {row.status && `· ${row.status}`}
      </small>
    </>
  );
}

const COLUMNS: Column<RequestRow>[] = [
  { title: 'Origin', class: 'wide', cell: (row) => <OriginMark origin={row.origin} /> },
  { title: 'Request', class: 'main', cell: (row) => <RequestCell row={row} /> },
  { title: 'Status', class: 'wide number quiet', cell: (row) => row.status },
  { title: 'Times', class: 'number', cell: (row) => formatCount(row.count) },
  { title: 'Sent', class: 'wide number quiet', cell: (row) => formatBytes(row.bytesSent) },
];

export function RequestsView({ run }: ViewProps) {
  const { origin, search, from, to } = route.value;
  const isFiltered = Boolean(origin || search || from || to);
  const [limit, setLimit] = useState(ROWS_AT_FIRST);
  const { data: page, error, isStale } = usePeriod<RequestsPage>(run, 'requests', { origin, search, limit });
  return (
    <>
      <search class="filters page-wide">
        <SearchBox name="search" label="Search requests" placeholder="Search hosts, paths and packages" />
        <OriginFilter />
        <PeriodPicker run={run} />
        <FilterChips />
      </search>
      {page ? (
        <div class={`overview main-first ${isStale ? 'stale' : ''}`}>
          <div>
            <Card title="Requests" count={page.total} hint="by host and path, most frequent first">
              {page.total > 0 ? (
                <Table
                  label="Requests"
                  columns={COLUMNS}
                  rows={page.requests}
                  keyOf={(row) =>
                    JSON.stringify([row.origin, row.verdict, row.method, row.host, row.port, row.path, row.status])
                  }
                  rowsAtFirst={ROWS_AT_FIRST}
                  total={page.total}
                  onNeedRows={setLimit}
                />
              ) : (
                <Empty icon="info" title={isFiltered ? 'No request matches these filters' : 'No request was read'}>
                  outgate sees the requests of plain HTTP, and those inside TLS that it inspects.
                </Empty>
              )}
            </Card>
          </div>
          <div>
            <InventoryCards inventories={page} isFiltered={isFiltered} />
          </div>
        </div>
      ) : (
        <Loading error={error} />
      )}
    </>
  );
}
