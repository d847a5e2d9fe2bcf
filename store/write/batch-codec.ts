// A batch crosses threads as JSON, which is faster than cloning objects and can be sent again at no cost.
import type { DecisionEvent, ProcessInfo } from '../../core/event.ts';
import type { Batch, Row } from './batch.ts';

/** The writer parses this many rows at a time, so that they die young however large the batch. */
const SLICE_ROWS = 200;

/** A process is sent once, not with each of its rows: its chain of commands may be kilobytes long. */
export type EncodedBatch = Record<keyof Batch, string[]> & { processes: ProcessInfo[] };

type EncodedRow = Omit<Row, 'event'> & { event: Omit<DecisionEvent, 'process'> & { process?: number } };

export function encodeBatch({ rows, progress, failedLookups }: Batch): EncodedBatch {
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
  return { ...lists, processes: [...indexes.keys()] };
}

export function decodeBatch({ rows, progress, failedLookups, processes }: EncodedBatch): Batch {
  function* decode<Decoded extends Row>(slices: string[]): Generator<Decoded> {
    for (const slice of slices) {
      for (const row of JSON.parse(slice) as EncodedRow[]) {
        const { event } = row;
        if (event.process !== undefined) Object.assign(event, { process: processes[event.process] });
        yield row as Decoded;
      }
    }
  }
  return { rows: decode(rows), progress: decode(progress), failedLookups: decode(failedLookups) };
}
