import { DatabaseSync } from '@photostructure/sqlite';
import { type RunSketch, writeRun } from '../../bench/stored-run.ts';
import type { SettledEvent } from '../../core/public-event.ts';
import { listRunFiles } from '../../store/run-files.ts';

export const START = Date.parse('2026-03-01T12:00:00Z');

/** An agent's refused CONNECT, but for the given fields. */
export function sampleEvent(fields: Partial<SettledEvent> = {}): SettledEvent {
  return {
    time: START,
    run: 'run',
    channel: 'connect',
    verdict: 'deny',
    reason: fields.verdict === 'allow' ? 'listed' : 'unlisted',
    host: 'example.test',
    port: fields.channel === 'dns' ? undefined : 443,
    origin: 'agent',
    evidence: 'declared',
    category: 'other',
    count: 1,
    ...fields,
  };
}

/** Stores an ended, isolated run whose events are a second apart unless they name a time. Returns its id. */
export function storeRun(directory: string, events: Partial<SettledEvent>[], run: RunSketch = {}): string {
  const startedAt = run.startedAt ?? new Date(START).toISOString();
  const whole = events.map((fields, index) => sampleEvent({ time: Date.parse(startedAt) + index * 1000, ...fields }));
  return writeRun(directory, whole, { ...run, startedAt });
}

/** Edits the latest run as another program would. */
export function editRun(directory: string, sql: string): void {
  const database = new DatabaseSync(listRunFiles(directory)[0].path, { timeout: 10_000 });
  database.exec(sql);
  database.close();
}
