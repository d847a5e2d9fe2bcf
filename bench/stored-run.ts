import type { ModelCall, ToolCallSpan } from '../core/conversation.ts';
import type { Finding } from '../core/finding.ts';
import { opensConnection, type SettledEvent } from '../core/public-event.ts';
import { newRunId, type Run, type RunFacts } from '../core/run.ts';
import { runFilePath } from '../store/run-files.ts';
import { signingKey } from '../store/signing.ts';
import { EventQueue } from '../store/write/event-queue.ts';
import { Writer } from '../store/write/writer.ts';

const BATCH_FULLNESS = 0.25;

export type RunSketch = Partial<
  RunFacts &
    Pick<Run, 'eventsDropped' | 'lastSeenAt'> & {
      findings: Finding[];
      /** By default a run that has ended is sealed with the store's key, as the recorder does it. */
      isSealed: boolean;
      modelCalls: ModelCall[];
      toolCalls: ToolCallSpan[];
    }
>;

/** An event takes its outcome from its own fields. One that was let through and has no `ended` stays open. */
export function writeRun(directory: string, events: Iterable<SettledEvent>, run: RunSketch = {}): string {
  const { modelCalls = [], toolCalls = [], isSealed, ...sketch } = run;
  const startedAt = new Date().toISOString();
  const facts = { id: newRunId(), kind: 'run', isolated: true, mode: 'enforce', startedAt, ...sketch } as const;
  const writer = new Writer(runFilePath(directory, facts), facts);
  const queue = new EventQueue();
  for (const call of modelCalls) queue.modelCall(call);
  for (const call of toolCalls) queue.toolCall(call);
  let lastTime = Date.parse(facts.startedAt);
  for (const event of events) {
    const { ended, bytesSent = 0, bytesReceived = 0, durationMs = 0, connectMs, status, inspection } = event;
    queue.decision(event);
    if (ended) queue.closed(event, { ended, bytesSent, bytesReceived, durationMs, connectMs, status, inspection });
    else if (opensConnection(event)) queue.transferred(event, bytesSent, bytesReceived);
    if (queue.fullness >= BATCH_FULLNESS) {
      writer.write({}, queue.take());
      writer.checkpoint();
    }
    lastTime = Math.max(lastTime, event.time + durationMs);
  }
  const lastSeenAt = new Date(lastTime).toISOString();
  const ending = { endedAt: lastSeenAt, lastSeenAt, ...sketch };
  writer.write(ending, queue.take());
  if (isSealed ?? ending.endedAt !== undefined) writer.seal(facts.id, signingKey(directory));
  writer.close();
  return facts.id;
}
