import type { DecisionEvent, Outcome, ProcessInfo } from '../../core/event.ts';

/** One stored event: a decision, or several identical ones of the same second. */
export interface Row {
  /** The ordinal of its first decision within the run. */
  id: number;
  time: number;
  lastTime: number;
  count: number;
  event: DecisionEvent;
  /** Bytes are sums and durations the longest. An open connection has bytes alone. */
  outcome: Partial<Outcome> | undefined;
}

/** The latest state of a connection that was stored while it was open. */
export interface ConnectionUpdate extends Row {
  storedSent: number;
  storedReceived: number;
}

/** A model call or a tool call as JSON. A later row with the same key replaces it. */
export interface CallRow {
  kind: 'model' | 'tool';
  key: string;
  time: number;
  fields: string;
}

/** What goes into the store in one transaction. */
export interface Batch {
  rows: Iterable<Row>;
  progress: Iterable<ConnectionUpdate>;
  /** DNS queries that are already counted, and have since failed upstream. */
  failedLookups: Iterable<Row>;
  calls?: CallRow[];
}

/** The writer parses this many rows at a time, so that a large batch leaves only short-lived garbage. */
const SLICE_ROWS = 200;

/** A batch crosses threads as JSON, which is faster than cloning objects and can be sent again at no cost. */
export interface EncodedBatch extends Record<'rows' | 'progress' | 'failedLookups', string[]>, Pick<Batch, 'calls'> {
  /** A process is sent once, not with each of its rows: its chain of commands may be kilobytes long. */
  processes: ProcessInfo[];
}

type EncodedRow = Omit<Row, 'event'> & { event: Omit<DecisionEvent, 'process'> & { process?: number } };

export function encodeBatch({ rows, progress, failedLookups, calls }: Batch): EncodedBatch {
  const indexes = new Map<ProcessInfo, number>();
  const encodeRow = (row: Row): Row | EncodedRow => {
    const { process } = row.event;
    if (!process) return row;
    if (!indexes.has(process)) indexes.set(process, indexes.size);
    return { ...row, event: { ...row.event, process: indexes.get(process) } };
  };
  const encode = (list: Iterable<Row>): string[] => {
    const all = [...list];
    return Array.from({ length: Math.ceil(all.length / SLICE_ROWS) }, (_, slice) =>
      JSON.stringify(all.slice(slice * SLICE_ROWS, (slice + 1) * SLICE_ROWS).map(encodeRow)),
    );
  };
  const lists = { rows: encode(rows), progress: encode(progress), failedLookups: encode(failedLookups) };
  return { ...lists, calls, processes: [...indexes.keys()] };
}

export function decodeBatch({ rows, progress, failedLookups, calls, processes }: EncodedBatch): Batch {
  function* decode<Decoded extends Row>(slices: string[]): Generator<Decoded> {
    for (const slice of slices) {
      for (const row of JSON.parse(slice) as EncodedRow[]) {
        const { event } = row;
        if (event.process !== undefined) Object.assign(event, { process: processes[event.process] });
        yield row as Decoded;
      }
    }
  }
  return { rows: decode(rows), progress: decode(progress), failedLookups: decode(failedLookups), calls };
}
