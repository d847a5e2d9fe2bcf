import type { ComponentChildren } from 'preact';
import { capitalized, formatBytes, formatCount, formatList } from '../../../core/text/format.ts';
import type { Origin } from '../../../core/vocabulary.ts';
import type { Inventories } from '../../../report/model/traffic.ts';
import { NOT_INSPECTED_TEXT } from '../../../report/wording.ts';
import { type FilterParams, inView } from '../state/route.ts';
import { Card } from '../ui/card.tsx';
import { Link } from '../ui/link.tsx';
import { Badge, OriginMark, VerdictMark } from '../ui/marks.tsx';
import { type Column, Table } from '../ui/table.tsx';
import { Destination } from '../ui/text.tsx';

const ROWS_AT_FIRST = 8;
const HOSTS_NAMED = 3;

interface Entry {
  name: ComponentChildren;
  marks?: ComponentChildren;
  detail?: string;
  origin?: Origin;
  count: number;
  /** The filter for the events behind the entry. */
  events: FilterParams;
}

const COLUMNS: Column<Entry>[] = [
  {
    title: 'Name',
    class: 'main',
    cell: ({ name, marks, detail, origin, events }) => (
      <>
        <Link class="row-link" to={inView('events', { origin, ...events })}>
          {name}
        </Link>{' '}
        {marks}
        <small>
          {origin && <OriginMark origin={origin} />} {origin && detail && '·'} {detail}
        </small>
      </>
    ),
  },
  { title: 'Events', class: 'number', cell: ({ count }) => formatCount(count) },
];

/** Without a sentence for `none`, an empty list has no card. */
function Inventory({ title, entries, none }: { title: string; entries: Entry[]; none?: string }) {
  if (entries.length === 0 && !none) return null;
  return (
    <Card title={title} count={entries.length} hint={entries.length === 0 ? none : undefined}>
      {entries.length > 0 && (
        <Table
          label={title}
          columns={COLUMNS}
          rows={entries}
          keyOf={({ origin, events, detail }) => JSON.stringify([origin, events, detail])}
          rowsAtFirst={ROWS_AT_FIRST}
        />
      )}
    </Card>
  );
}

const named = (text: string) => <span class="destination">{text}</span>;
const at = ({ host, port }: { host: string; port: number | null }) => ({ host, port: port?.toString() });

export function InventoryCards({ inventories, isFiltered }: { inventories: Inventories; isFiltered: boolean }) {
  const none = (text: string) => (isFiltered ? 'none matches these filters' : text);
  const packages = inventories.packages.map((row) => ({
    ...row,
    name: named(row.name),
    marks: (
      <>
        {row.denied > 0 && <VerdictMark verdict="deny" />} {row.wouldDeny > 0 && <VerdictMark verdict="would-deny" />}{' '}
        {row.allowed > 0 && row.allowed < row.count && <VerdictMark verdict="allow" />}
      </>
    ),
    detail: `${row.ecosystem}, ${row.versions.length > 0 ? `download of ${formatList(row.versions)}` : 'metadata only'}`,
    events: { search: row.name },
  }));
  const secrets = inventories.secrets.map((row) => ({
    ...row,
    name: named(row.name),
    marks: !row.wasSent && <Badge tone="warn">Withheld</Badge>,
    detail: `${row.wasSent ? 'Sent to' : 'Its placeholder was addressed to'} ${formatList(row.hosts, HOSTS_NAMED)}`,
    events: { secret: row.name },
  }));
  const notInspected = inventories.notInspected.map((row) => ({
    ...row,
    name: <Destination {...row} />,
    detail: `${capitalized(NOT_INSPECTED_TEXT[row.cause])}; ${formatBytes(row.bytesSent)} sent`,
    events: at(row),
  }));
  const approvals = inventories.approvals.map((row) => ({
    ...row,
    name: <Destination {...row} />,
    detail: row.approved ? 'Approved' : 'Declined, or not answered',
    events: { ...at(row), reason: row.approved ? 'approved' : 'declined' },
  }));
  const steps = inventories.stepTraffic.map((row) => ({
    ...row,
    name: named(row.step),
    marks: row.refusedHosts.length > 0 && <VerdictMark verdict={row.denied > 0 ? 'deny' : 'would-deny'} />,
    detail: formatList(row.hosts, HOSTS_NAMED),
    events: { step: row.step },
  }));
  return (
    <>
      <Inventory title="Packages" entries={packages} none={none('none in the requests that were read')} />
      <Inventory title="Secrets used" entries={secrets} none={none('no placeholder was seen')} />
      <Inventory title="Not inspected" entries={notInspected} none={none('no tunnel was relayed unread')} />
      <Inventory title="Approvals" entries={approvals} />
      <Inventory title="Traffic of steps" entries={steps} />
    </>
  );
}
