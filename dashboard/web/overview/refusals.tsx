import { capitalized, formatCount } from '../../../core/text/format.ts';
import { REFUSAL_TEXT } from '../../../core/text/refusal-text.ts';
import { ORIGINS, type Origin, type Reason } from '../../../core/vocabulary.ts';
import type { Refusal } from '../../../report/model/traffic.ts';
import type { RunInfo } from '../../../report/model/verdict.ts';
import { refused } from '../../../report/wording.ts';
import type { Overview } from '../../api.ts';
import { route, withParams } from '../state/route.ts';
import { Card, Empty } from '../ui/card.tsx';
import { Link } from '../ui/link.tsx';
import { OriginMark, VerdictMark } from '../ui/marks.tsx';
import { OriginFilter } from '../ui/origin-filter.tsx';
import { type Column, Table } from '../ui/table.tsx';
import { Destination } from '../ui/text.tsx';

const ROWS_AT_FIRST = 12;

export function causeOf(reason: Reason): string {
  if (reason === 'approved') return 'Approved by a person';
  return reason === 'listed' ? 'On the allowlist' : capitalized(REFUSAL_TEXT[reason]);
}

function emptyText({ state, eventsDropped }: RunInfo, isFiltered: boolean): string {
  if (isFiltered) return 'No refusal matches these filters.';
  return state === 'interrupted' || eventsDropped > 0
    ? 'The record is incomplete, so a refusal may be missing from it.'
    : 'Traffic came through outgate, and all of it was allowed.';
}

interface RefusalsCardProps {
  run: RunInfo;
  overview: Overview;
  /** Asks for this many rows of each origin. */
  onNeedRows(count: number): void;
}

export function RefusalsCard({ run, overview: { refusals, refusalCounts, totals }, onNeedRows }: RefusalsCardProps) {
  const { origin, from, to } = route.value;
  const origins = ORIGINS.filter((name) => !origin || name === origin);
  const rows = refusals.filter((refusal) => origins.includes(refusal.origin));
  const total = (count: (origin: Origin) => number) => origins.reduce((all, name) => all + count(name), 0);
  const isCut = refusals.length < ORIGINS.reduce((all, name) => all + refusalCounts.rows[name], 0);
  const columns: Column<Refusal>[] = [
    { title: 'Origin', class: 'wide', cell: (row) => <OriginMark origin={row.origin} /> },
    {
      title: 'Destination',
      class: 'main',
      cell: (row) => (
        <>
          <Link class="row-link" to={withParams({ run: run.id, refusal: row.key })}>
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
      count={total((name) => refused(totals[name]))}
      hint={rows.length > 1 ? 'most frequent first' : undefined}
      class="refusals"
      actions={<OriginFilter />}
    >
      {rows.length > 0 ? (
        <Table
          label="Refusals"
          columns={columns}
          rows={rows}
          keyOf={(row) => row.key}
          rowsAtFirst={ROWS_AT_FIRST}
          total={total((name) => refusalCounts.rows[name])}
          onNeedRows={isCut ? onNeedRows : undefined}
        />
      ) : (
        <Empty icon="allowed" tone="good" title="Nothing refused">
          {emptyText(run, Boolean(origin || from || to))}
        </Empty>
      )}
    </Card>
  );
}
