import { formatBytes, formatCount } from '../../../core/text/format.ts';
import type { DestinationChange, RunDiff } from '../../../report/model/comparison.ts';
import { formatDestination, groupFindings } from '../../../report/wording.ts';
import { FindingItem } from '../overview/findings.tsx';
import { Card, Empty } from '../ui/card.tsx';
import { Link } from '../ui/link.tsx';
import { badgeOf, type Look, OriginMark, VerdictMark } from '../ui/marks.tsx';
import { type Column, Table } from '../ui/table.tsx';
import { Destination } from '../ui/text.tsx';

const DESTINATION_CHANGES: Record<keyof RunDiff['destinations'], Look> = {
  new: ['New', 'bad', 'plus'],
  nowAllowed: ['Now allowed', 'bad', 'arrow'],
  sentMore: ['Sent more', 'warn', 'plus'],
  originChanged: ['Other origin', 'warn', 'arrow'],
  nowRefused: ['Now refused', 'plain', 'arrow'],
  gone: ['Gone', 'good', 'minus'],
};

const FINDING_CHANGES: Record<keyof RunDiff['findings'], string> = {
  new: 'New findings',
  grown: 'Findings that grew',
  originChanged: 'Findings of another origin',
  gone: 'Findings that are gone',
};

const REQUEST_CHANGES: Record<keyof RunDiff['requests'], string> = {
  nowAllowed: 'Requests that are now allowed',
  newPackages: 'New packages',
  newSecretUses: 'New uses of secrets',
};

const keysOf = <Key extends string>(table: Record<Key, unknown>) => Object.keys(table) as Key[];
const sideOf = (change: string) => (change === 'gone' ? 'before' : 'after');

type Row = DestinationChange & { change: keyof RunDiff['destinations'] };

export function FindingChanges({ diff }: { diff: RunDiff }) {
  const changed = keysOf(FINDING_CHANGES).filter((change) => diff.findings[change].length > 0);
  if (changed.length === 0) {
    return (
      <Card title="Findings">
        <Empty icon="check" title="The same findings in both runs" />
      </Card>
    );
  }
  return changed.map((change) => {
    const findings = diff.findings[change].map((entry) => ('after' in entry ? entry.after : entry));
    return (
      <Card key={change} title={FINDING_CHANGES[change]} count={findings.length}>
        {groupFindings(findings).map((group) => (
          <FindingItem key={group.findings[0]?.key} {...group} run={diff[sideOf(change)].id} />
        ))}
      </Card>
    );
  });
}

export function DestinationChanges({ diff }: { diff: RunDiff }) {
  const rows = keysOf(DESTINATION_CHANGES).flatMap((change) =>
    diff.destinations[change].map((row): Row => ({ ...row, change })),
  );
  const columns: Column<Row>[] = [
    { title: 'Change', cell: ({ change }) => badgeOf(DESTINATION_CHANGES[change]) },
    {
      title: 'Destination',
      class: 'main',
      cell: (row) => (
        <>
          <Link class="row-link" to={{ view: 'events', run: diff[sideOf(row.change)].id, host: row.host }}>
            <Destination {...row} />
          </Link>
          <small class="narrow">
            <Tries row={row} side={sideOf(row.change)} />
          </small>
        </>
      ),
    },
    { title: 'Before', class: 'wide', cell: (row) => <Tries row={row} side="before" /> },
    { title: 'After', class: 'wide', cell: (row) => <Tries row={row} side="after" /> },
  ];
  return (
    <Card title="Destinations" count={rows.length}>
      {rows.length > 0 ? (
        <Table
          label="Changed destinations"
          columns={columns}
          rows={rows}
          keyOf={(row) => `${row.change} ${formatDestination(row)}`}
        />
      ) : (
        <Empty icon="check" title="The same destinations in both runs" />
      )}
    </Card>
  );
}

export function RequestChanges({ diff: { requests } }: { diff: RunDiff }) {
  const columns: Column<string>[] = [{ title: 'Change', class: 'main', cell: (line) => line }];
  return keysOf(REQUEST_CHANGES)
    .filter((change) => requests[change].length > 0)
    .map((change) => (
      <Card key={change} title={REQUEST_CHANGES[change]} count={requests[change].length}>
        <Table label={REQUEST_CHANGES[change]} columns={columns} rows={requests[change]} keyOf={(line) => line} />
      </Card>
    ));
}

function Tries({ row, side }: { row: Row; side: 'before' | 'after' }) {
  const tries = row[side];
  if (tries.length === 0) return <span class="quiet">not seen</span>;
  return tries.map(({ origin, verdict, count, bytesSent }) => (
    <span key={`${origin} ${verdict}`} class="tries">
      <OriginMark origin={origin} /> <VerdictMark verdict={verdict} />{' '}
      <span class="quiet">{row.change === 'sentMore' ? formatBytes(bytesSent) : `×${formatCount(count)}`}</span>
    </span>
  ));
}
