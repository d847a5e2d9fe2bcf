import { formatCount } from '../../../core/text/format.ts';
import type { DestinationChange, RunDiff } from '../../../report/model.ts';
import { formatDestination, groupFindings } from '../../../report/wording.ts';
import { FindingItem } from '../overview/findings.tsx';
import { Card, Empty } from '../ui/card.tsx';
import { Link } from '../ui/link.tsx';
import { Badge, OriginMark, VerdictMark } from '../ui/marks.tsx';
import { type Column, Table } from '../ui/table.tsx';
import { Destination } from '../ui/text.tsx';

const CHANGES = [
  { name: 'new', text: 'New', heading: 'New findings', tone: 'bad', icon: 'plus', seenIn: 'after' },
  {
    name: 'originChanged',
    text: 'Other origin',
    heading: 'Findings of another origin',
    tone: 'warn',
    icon: 'arrow',
    seenIn: 'after',
  },
  { name: 'gone', text: 'Gone', heading: 'Findings that are gone', tone: 'good', icon: 'minus', seenIn: 'before' },
] as const;

type Row = DestinationChange & { change: (typeof CHANGES)[number] };

export function FindingChanges({ diff }: { diff: RunDiff }) {
  const findings = { ...diff.findings, originChanged: diff.findings.originChanged.map(({ after }) => after) };
  const changed = CHANGES.filter(({ name }) => findings[name].length > 0);
  if (changed.length === 0) {
    return (
      <Card title="Findings">
        <Empty icon="check" title="The same findings in both runs" />
      </Card>
    );
  }
  return changed.map(({ name, heading, seenIn }) => (
    <Card key={name} title={heading} count={findings[name].length}>
      {groupFindings(findings[name]).map((group) => (
        <FindingItem key={group.findings[0]?.key} {...group} run={diff[seenIn].id} />
      ))}
    </Card>
  ));
}

export function DestinationChanges({ diff }: { diff: RunDiff }) {
  const rows = CHANGES.flatMap((change) => diff.destinations[change.name].map((row): Row => ({ ...row, change })));
  const columns: Column<Row>[] = [
    {
      title: 'Change',
      cell: ({ change }) => (
        <Badge tone={change.tone} icon={change.icon}>
          {change.text}
        </Badge>
      ),
    },
    {
      title: 'Destination',
      class: 'main',
      cell: (row) => (
        <>
          <Link class="row-link" to={{ view: 'events', run: diff[row.change.seenIn].id, host: row.host }}>
            <Destination {...row} />
          </Link>
          <small class="narrow">
            <Tries tries={row[row.change.seenIn]} />
          </small>
        </>
      ),
    },
    { title: 'Before', class: 'wide', cell: (row) => <Tries tries={row.before} /> },
    { title: 'After', class: 'wide', cell: (row) => <Tries tries={row.after} /> },
  ];
  return (
    <Card title="Destinations" count={rows.length}>
      {rows.length > 0 ? (
        <Table label="Changed destinations" columns={columns} rows={rows} keyOf={formatDestination} />
      ) : (
        <Empty icon="check" title="The same destinations in both runs" />
      )}
    </Card>
  );
}

function Tries({ tries }: { tries: DestinationChange['before'] }) {
  if (tries.length === 0) return <span class="quiet">not seen</span>;
  return tries.map(({ origin, verdict, count }) => (
    <span key={`${origin} ${verdict}`} class="tries">
      <OriginMark origin={origin} /> <VerdictMark verdict={verdict} /> <span class="quiet">×{formatCount(count)}</span>
    </span>
  ));
}
