import type { Run } from '../../core/run.ts';
import { perOrigin } from '../../core/vocabulary.ts';
import type { Filter } from '../../store/filter.ts';
import type { RunReader } from '../../store/reader.ts';
import type { Timeline } from '../model/traffic.ts';
import { firstModelCallOf } from './run-info.ts';
import { COUNTED, COUNTED_AS, countsOf } from './traffic.ts';

const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];
const WIDTHS = [
  ...[10, 20, 50, 100, 200, 500],
  ...[SECOND, MINUTE].flatMap((unit) => [1, 2, 5, 10, 15, 30].map((count) => count * unit)),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
];
/** This many buckets fit in a terminal beside their labels. */
const MOST_BUCKETS = 72;
/** A run up to this size is drawn from its events' exact times, and a larger one from the store's sums per second. */
const SMALL_RUN_EVENTS = 20_000;

/** A live run's clock stops at its last event, so that asking twice gives the same answer. */
function endOf(reader: RunReader, run: Run): number {
  const lastEvent = reader.tally({ by: [] })[0]?.lastTime ?? 0;
  const marks = [run.endedAt, run.firstModelCallAt].map((time) => (time ? Date.parse(time) : 0));
  return Math.max(lastEvent, ...marks) + 1;
}

export function timelineOf(reader: RunReader, filter: Filter = {}): Timeline {
  const run = reader.run();
  const wanted = filter.from ?? Date.parse(run.startedAt);
  const to = Math.max(wanted + 1, filter.to ?? endOf(reader, run));
  const isCloseUp = filter.from !== undefined && to - wanted < MOST_BUCKETS * SECOND;
  const readsEvents = run.eventsTrimmed === 0 && (isCloseUp || reader.lastEventId() <= SMALL_RUN_EVENTS);
  const narrowest = readsEvents ? (to - wanted) / MOST_BUCKETS : Math.max(SECOND, (to - wanted) / (MOST_BUCKETS - 1));
  const bucketMs = WIDTHS.find((width) => width >= narrowest) ?? Math.ceil(narrowest / DAY) * DAY;

  // A stored sum cannot be split, so every bucket starts on a whole second or minute, as those sums do.
  const grain = readsEvents ? 1 : bucketMs < MINUTE ? SECOND : MINUTE;
  const from = wanted - (wanted % grain);
  const buckets = Array.from({ length: Math.ceil((to - from) / bucketMs) }, () => perOrigin(() => countsOf([])));
  for (const { start, origin, verdict, count } of reader.timeline({
    bucketMs: grain,
    filter: { ...filter, ...COUNTED },
  })) {
    const bucket = buckets[Math.min(buckets.length - 1, Math.max(0, Math.floor((start - from) / bucketMs)))];
    if (bucket) bucket[origin][COUNTED_AS[verdict]] += count;
  }
  const iso = (time: number): string => new Date(time).toISOString();
  return { from: iso(from), to: iso(to), bucketMs, buckets, firstModelCallAt: firstModelCallOf(reader, run) };
}
