import type { Run } from '../../core/run.ts';
import type { ConversationSummary } from './conversation.ts';

/** A command that uses less of a core than this is waiting, not working. */
const IDLE_CPU_PERCENT = 5;

/** The median of the samples in which the command was at rest. Null where it never was. */
export function idleMemoryOf(
  { usage = [], startedAt, firstModelCallAt }: Run,
  conversation: ConversationSummary,
): number | null {
  const start = Date.parse(startedAt);
  const busy = [
    ...conversation.calls.map((call) => ({ from: call.startedAt, to: call.startedAt + call.durationMs })),
    // A tool call whose result never came back was abandoned, and must not make the rest of the run look busy.
    ...conversation.toolCalls.map((call) => ({ from: call.startedAt, to: call.endedAt ?? call.startedAt })),
  ];
  const atRest = usage.filter(({ atMs, cpuPercent, memoryBytes }, index) => {
    const [from, to] = [start + (usage[index - 1]?.atMs ?? 0), start + atMs];
    const isWaiting = cpuPercent < IDLE_CPU_PERCENT && !busy.some((span) => span.from < to && span.to > from);
    // Between two starts of the command there is no process to measure.
    return memoryBytes > 0 && isWaiting;
  });
  // A runtime that waits during its start-up has not loaded all that it will keep.
  const warm = atRest.filter(
    ({ atMs }) => firstModelCallAt !== undefined && start + atMs > Date.parse(firstModelCallAt),
  );
  const sizes = (warm.length > 0 ? warm : atRest).map(({ memoryBytes }) => memoryBytes).sort((a, b) => a - b);
  return sizes[Math.floor(sizes.length / 2)] ?? null;
}
