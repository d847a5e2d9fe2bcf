import { formatBytes, formatCount, formatDuration } from '../../../core/text/format.ts';
import type { ShownEvent } from '../../api.ts';
import { formatChannel } from '../events/event-table.tsx';

export function EventFields({ event }: { event: ShownEvent }) {
  const { tool, ended } = event;
  const fields = {
    Time: event.time,
    Channel: formatChannel(event),
    Path: event.path,
    Status: event.status,
    Package: event.package && Object.values(event.package).join(' '),
    Secret: event.secret,
    Inspection: event.inspection,
    Step: event.step,
    Address: event.address,
    'TLS name': event.sni,
    Reason: event.reason,
    Category: event.category,
    Evidence: event.evidence,
    Phase: event.startup && 'start-up, before the model first answered',
    Tool: tool?.name,
    Turn: tool?.turn,
    Session: tool?.session,
    Client: event.client,
    Source: event.source,
    Repeated: event.count > 1 && `${formatCount(event.count)} times`,
    Ended: ended && `${ended}, after ${formatDuration(event.durationMs ?? 0)}`,
    Bytes: ended && `${formatBytes(event.bytesSent ?? 0)} sent, ${formatBytes(event.bytesReceived ?? 0)} received`,
  };
  return (
    <dl class="fields">
      {Object.entries(fields).map(
        ([name, value]) =>
          value && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}
