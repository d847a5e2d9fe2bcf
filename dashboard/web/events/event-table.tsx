import { FAILURE_TEXT } from '../../../core/text/failure-text.ts';
import { formatBytes, formatCount } from '../../../core/text/format.ts';
import type { ShownEvent } from '../../api.ts';
import { withParams } from '../state/route.ts';
import { Link } from '../ui/link.tsx';
import { Badge, OriginMark, VerdictMark } from '../ui/marks.tsx';
import { type Column, Table } from '../ui/table.tsx';
import { Destination, Time } from '../ui/text.tsx';

/** Names the channel and what was asked on it: "dns AAAA", "http GET". */
export function formatChannel({ channel, queryType, method, protocol }: ShownEvent): string {
  return [channel, queryType ?? method ?? (channel === 'packet' && protocol)].filter(Boolean).join(' ');
}

function reasonOf({ reason, searchSuffix, step, ended, status = 0 }: ShownEvent) {
  // No total counts these two kinds, so their rows say what they are.
  if (searchSuffix) return 'search suffix';
  if (step !== undefined) return `${reason}, in a step`;
  const failure = ended && ended in FAILURE_TEXT ? ended : status >= 500 && status;
  return failure ? (
    <Badge tone="warn" icon="warning">
      {failure}
    </Badge>
  ) : (
    reason
  );
}

export function EventTable({ run, events }: { run: string; events: ShownEvent[] }) {
  const columns: Column<ShownEvent>[] = [
    { title: 'Time', class: 'wide quiet', cell: (event) => <Time at={event.time} as="full" /> },
    { title: 'Verdict', class: 'verdict', cell: (event) => <VerdictMark verdict={event.verdict} /> },
    { title: 'Origin', class: 'wide', cell: (event) => <OriginMark origin={event.origin} /> },
    {
      title: 'Destination',
      class: 'main clipped',
      cell: (event) => (
        <>
          <Link class="row-link" to={withParams({ run, event: String(event.id) })}>
            <Destination {...event} />
          </Link>
          <span class="path">{event.path}</span>
          {event.count > 1 && <span class="counter">×{formatCount(event.count)}</span>}
          <small class="narrow">
            <OriginMark origin={event.origin} /> · {formatChannel(event)} · <Time at={event.time} />
          </small>
        </>
      ),
    },
    { title: 'Channel', class: 'wide quiet', cell: formatChannel },
    { title: 'Reason', class: 'wide quiet', cell: reasonOf },
    {
      title: 'Process',
      class: 'widest clipped command',
      cell: ({ process, client, source }) => process?.command ?? client ?? source,
    },
    {
      title: 'Bytes',
      class: 'wide number quiet',
      cell: ({ ended, bytesSent = 0, bytesReceived = 0 }) => ended && formatBytes(bytesSent + bytesReceived),
    },
  ];
  return <Table label="Events" columns={columns} rows={events} keyOf={(event) => event.id} />;
}
