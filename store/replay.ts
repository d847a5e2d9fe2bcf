import type { SettledEvent } from '../core/public-event.ts';
import { Database } from './database.ts';
import type { RunReader } from './reader.ts';
import { createTables } from './schema.ts';
import { tally } from './sums.ts';
import { DIMENSIONS, type Tally } from './tally.ts';
import type { Row } from './write/batch.ts';
import { EventTable } from './write/event-table.ts';

/** The part of each tally whose single events retention has removed. */
export function trimmedTallies(reader: RunReader): Tally[] {
  if (reader.run().eventsTrimmed === 0) return [];
  const keyOf = (row: Tally) => JSON.stringify(DIMENSIONS.map((name) => row[name]));
  const ofEvents = new Map(reader.tally({ by: DIMENSIONS, filter: { from: 0 } }).map((row) => [keyOf(row), row]));
  return reader.tally({ by: DIMENSIONS, order: 'first' }).flatMap((row) => {
    const kept = ofEvents.get(keyOf(row));
    const less = (name: 'count' | 'bytesSent' | 'bytesReceived') => row[name] - (kept?.[name] ?? 0);
    const rest = { ...row, count: less('count'), bytesSent: less('bytesSent'), bytesReceived: less('bytesReceived') };
    return rest.count > 0 ? rest : [];
  });
}

/** Sums a run's events again in memory, by the code that summed them when they were recorded. */
export function withReplay<Result>(
  trimmed: Tally[],
  events: SettledEvent[],
  work: (sum: RunReader['tally']) => Result,
): Result {
  const standIns = trimmed.map(({ tool, turn, session, firstTime, ...fields }) => ({
    ...fields,
    time: firstTime,
    run: '',
    evidence: '',
    tool: tool === undefined ? undefined : { name: tool, turn, session },
  }));
  const rows = [...standIns, ...events].map((event, index): Row => {
    const { time, count } = event;
    return { id: index + 1, time, lastTime: time, count, event, outcome: event };
  });
  const database = new Database(':memory:');
  try {
    database.exec('PRAGMA temp_store = MEMORY');
    createTables(database);
    database.transaction('IMMEDIATE', () => new EventTable(database).write({ rows, progress: [], failedLookups: [] }));
    return work((query) => tally(database, query));
  } finally {
    database.close();
  }
}
