import type { Run } from '../../core/run.ts';
import type { RunInfo } from '../model/verdict.ts';
import { COUNTED, type RunRecord, type TrafficKind } from './traffic.ts';

export function runInfoOf(run: Run): RunInfo {
  const rules = [run.policyPath, ...(run.allowRules ?? []).map((rule) => `--allow ${rule}`)].filter(Boolean);
  return {
    id: run.id,
    name: run.name ?? null,
    kind: run.kind,
    command: run.command ?? null,
    startedAt: run.startedAt,
    endedAt: run.endedAt ?? null,
    exitCode: run.exitCode ?? null,
    stoppedBy: run.stoppedBy ?? null,
    isolated: run.isolated,
    eventsDropped: run.eventsDropped,
    state: run.state,
    mode: run.mode,
    profile: run.profile ?? null,
    policy: rules.join(' ') || null,
    parentProxy: run.parentProxy ?? null,
    peakMemoryBytes: run.peakMemoryBytes ?? null,
    peakCpuPercent: run.peakCpuPercent ?? null,
  };
}

/**
 * In a sandbox outgate sees every model call, so only the recorded time counts. Elsewhere it may miss one, and uses the
 * first connection to a model host that got a response.
 */
export function firstModelCallOf(record: RunRecord, run: Run): string | null {
  if (run.firstModelCallAt || (run.isolated && run.processLookup !== false)) return run.firstModelCallAt ?? null;
  const answered = record
    .tally({
      by: ['host', 'ended', 'status'],
      filter: { ...COUNTED, category: 'model', channel: ['connect', 'http', 'https', 'socks', 'tcp'], failed: false },
      order: 'first',
    })
    .find(({ bytesReceived, status = 200 }) => bytesReceived > 0 && status < 400);
  return answered ? new Date(answered.firstTime).toISOString() : null;
}

/**
 * Timing gives all traffic to the runtime until the model answers. Where no answer was ever seen, either the agent
 * never ran, or its model is at a host that nobody named and its tools are counted as the runtime.
 */
export function neverLeftStartup(kinds: TrafficKind[], firstModelCallAt: string | null): boolean {
  if (firstModelCallAt) return false;
  return kinds.some(({ startup }) => startup) && !kinds.some((row) => row.origin === 'agent' || row.startup === false);
}
