import { statSync } from 'node:fs';
import type { ClockReading } from '../core/clock.ts';
import type { ModelCall, ToolCallSpan } from '../core/conversation.ts';
import { errorCode, errorMessage, UsageError } from '../core/errors.ts';
import type { Finding } from '../core/finding.ts';
import type { SettledEvent } from '../core/public-event.ts';
import type { Run } from '../core/run.ts';
import type { Database } from './database.ts';
import { type Facts, isOver, toRun } from './facts.ts';
import { allOf, condition, type Filter, onEvents } from './filter.ts';
import type { RunFile } from './run-files.ts';
import { openForReading } from './schema.ts';
import { checkSeal, type Seal, withoutSeal } from './seal.ts';
import {
  type Bucket,
  type RequestSum,
  requests,
  type TallyQuery,
  type TimelineQuery,
  tally,
  timeline,
} from './sums.ts';
import { CLOSED_DIMENSIONS, type Dimension, fromRow, type Tally } from './tally.ts';

const PAGE = 1_000;
/** Checking this many events against a seal takes under a tenth of a second. */
const QUICK_SEAL_EVENTS = 50_000;
/** Pids are reused, so a much later event with the same pid may be another process's. */
const TRIED_NEXT_MS = 10 * 60_000;
const SMALL_FACTS = "name NOT IN ('policyText', 'findings')";

/** Ids rise with the order of the decisions, have gaps where events were folded, and never change. */
export type StoredEvent = SettledEvent & { id: number };

export interface EventQuery {
  filter?: Filter;
  afterId?: number;
  beforeId?: number;
  /** The default is `oldest` first. */
  order?: 'oldest' | 'newest';
  skip?: number;
  limit?: number;
}

/** A run's file is damaged, was never written, or is from a later release. */
export class UnreadableRun extends UsageError {
  readonly file: RunFile;

  constructor(file: RunFile, cause: unknown, consequence = '') {
    const fault = `Run ${file.id} cannot be read: ${errorMessage(cause)}. Its file, ${file.path}, is left as it is.`;
    super(`${fault} ${consequence}`.trimEnd(), { cause });
    this.file = file;
  }
}

/** Reads one run, live or ended. Synchronous, and never in the writer's way. Opening one takes about a millisecond. */
export class RunReader {
  readonly file: RunFile;
  readonly #database: Database;
  #isOpen = true;
  #seal: Seal | undefined;
  #isSealQuick = false;

  constructor(file: RunFile) {
    this.file = file;
    try {
      this.#database = openForReading(file.path);
    } catch (error) {
      throw new UnreadableRun(file, error);
    }
  }

  /** Opens the file, does the work on one snapshot of it, and closes it. */
  static read<Result>(file: RunFile, work: (reader: RunReader) => Result): Result {
    const reader = new RunReader(file);
    try {
      return reader.snapshot(() => work(reader));
    } finally {
      reader.close();
    }
  }

  /** Every read within `work` sees the same moment of a live run, so that sums agree. */
  snapshot<Result>(work: () => Result): Result {
    if (!this.#isOpen) throw new Error(`The reader of run ${this.file.id} is closed.`);
    try {
      return this.#database.transaction('DEFERRED', work);
    } catch (error) {
      // Damage within a page passes SQLite unnoticed, and shows as JSON that does not parse.
      const isDamage = errorCode(error) === 'ERR_SQLITE_ERROR' || error instanceof SyntaxError;
      throw isDamage ? new UnreadableRun(this.file, error) : error;
    }
  }

  run(): Run {
    return toRun(this.#facts(SMALL_FACTS));
  }

  /** Whether nothing more will be written. */
  isOver(): boolean {
    return isOver(this.#facts(SMALL_FACTS));
  }

  heartbeat(): ClockReading | undefined {
    return this.#facts("name = 'heartbeat'").heartbeat;
  }

  policyText(): string | undefined {
    return this.#facts("name = 'policyText'").policyText;
  }

  findings(): Finding[] {
    return this.#facts("name = 'findings'").findings ?? [];
  }

  /** Whether the run's file is as it was when the run ended. The first call reads the whole file. */
  seal(): Seal {
    return this.snapshot(() => {
      const { seal } = this.#facts("name = 'seal'");
      if (seal === undefined) return withoutSeal(this.#database, this.run());
      this.#seal ??= checkSeal(
        this.#database,
        this.file.id,
        seal,
        this.#isSealQuick && this.lastEventId() > QUICK_SEAL_EVENTS,
      );
      return this.#seal;
    });
  }

  /** For a view that must open at once: in a large run, `seal` then checks what is graded but not the single events. */
  withQuickSeal(): this {
    this.#isSealQuick = true;
    return this;
  }

  /** Changes whenever an answer may have, but not with a mere heartbeat. */
  revision(): string {
    const facts = this.#facts(SMALL_FACTS);
    const { id, state, eventsDropped, eventsTrimmed } = toRun(facts);
    // The file of a run that has ended changes only by an edit, which breaks its seal.
    const changedAt = state === 'ended' && statSync(this.file.path, { throwIfNoEntry: false })?.ctimeMs;
    return [id, facts.batch, state, eventsDropped, eventsTrimmed, facts.seal?.length, changedAt].join(':');
  }

  /** Bytes of connections that are still open are included. */
  tally<By extends Dimension>(query: TallyQuery<By>): Tally<By>[] {
    return this.snapshot(() => tally(this.#database, query));
  }

  /** HTTP requests by host, method, path and status, and how many more such sums there are than `limit`. */
  requests(filter: Filter, limit: number): { requests: RequestSum[]; omitted: number } {
    return this.snapshot(() => requests(this.#database, filter, limit));
  }

  /** In the order in which they started. `Run.callsDropped` says whether any are missing. */
  modelCalls(): ModelCall[] {
    return this.#calls('model');
  }

  toolCalls(): ToolCallSpan[] {
    return this.#calls('tool');
  }

  /** Oldest first. Empty buckets are left out. */
  timeline(query: TimelineQuery): Bucket[] {
    return this.snapshot(() => {
      const { trimmedUntil } = this.run();
      return timeline(this.#database, query, trimmedUntil ? Date.parse(trimmedUntil) : undefined);
    });
  }

  events({ filter = {}, afterId, beforeId, order, skip = 0, limit = PAGE }: EventQuery = {}): StoredEvent[] {
    const where = allOf([
      afterId !== undefined && condition('e.id > ?', afterId),
      beforeId !== undefined && condition('e.id < ?', beforeId),
      onEvents(filter),
    ]);
    const direction = order === 'newest' ? 'DESC' : 'ASC';
    const sql = `
      SELECT e.id, e.time, e.host, e.port, ${CLOSED_DIMENSIONS.map((name) => `t.${name}`)},
        e.count, e.bytesSent, e.bytesReceived, e.details, c.fields
      FROM (SELECT * FROM events e WHERE ${where.sql} ORDER BY e.id ${direction} LIMIT ? OFFSET ?) e
      JOIN tallies t ON t.id = e.tally JOIN contexts c ON c.id = e.context ORDER BY e.id ${direction}`;
    const run = this.file.id;
    return this.snapshot(() =>
      this.#database
        .prepare(sql)
        .all(...where.values, limit, skip)
        .map(
          ({ id, time, details, fields, ...columns }) =>
            ({
              id,
              time,
              run,
              ...fromRow<object>(columns),
              ...JSON.parse(fields),
              ...JSON.parse(details),
            }) as StoredEvent,
        ),
    );
  }

  /** Every match, oldest first. Holds one page at a time and no lock between pages, so the consumer may be slow. */
  *eachEvent(filter?: Filter, afterId = 0, lastId = this.lastEventId()): Generator<StoredEvent> {
    const beforeId = lastId + 1;
    for (let page = this.events({ filter, afterId, beforeId }); page.length > 0; ) {
      yield* page;
      page = page.length < PAGE ? [] : this.events({ filter, afterId: page.at(-1)?.id, beforeId });
    }
  }

  /** Events that are stored later get higher ids. */
  lastEventId(): number {
    return this.snapshot(() => this.#database.prepare('SELECT max(id) id FROM events').get().id ?? 0);
  }

  event(id: number): StoredEvent | undefined {
    return this.events({ afterId: id - 1, beforeId: id + 1 })[0];
  }

  /** What the same process tried after this event. Empty where the process is not known. */
  triedNext({ id, time, process }: StoredEvent, limit = 20): StoredEvent[] {
    if (!process) return [];
    return this.events({ filter: { pid: process.pid, from: time, to: time + TRIED_NEXT_MS }, afterId: id, limit });
  }

  close(): void {
    if (this.#isOpen) this.#database.close();
    this.#isOpen = false;
  }

  #calls<Call>(kind: 'model' | 'tool'): Call[] {
    const sql = 'SELECT fields FROM calls WHERE kind = ? ORDER BY time, id';
    return this.snapshot(() =>
      this.#database
        .prepare(sql)
        .all(kind)
        .map(({ fields }) => JSON.parse(fields)),
    );
  }

  #facts(where: string): Facts {
    return this.snapshot(() => {
      const rows = this.#database.prepare(`SELECT name, value FROM facts WHERE ${where}`).all();
      return Object.fromEntries(rows.map(({ name, value }) => [name, JSON.parse(value)])) as Facts;
    });
  }
}
