import type { KeyObject } from 'node:crypto';
import { renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { makeFolder } from '../../core/make-folder.ts';
import { Database } from '../database.ts';
import type { Facts } from '../facts.ts';
import { withCompanions } from '../run-files.ts';
import { createTables, MINUTE, SECOND } from '../schema.ts';
import { makeSeal } from '../seal.ts';
import type { Batch, CallRow } from './batch.ts';
import { EventTable } from './event-table.ts';

/** Only another program can hold the lock. The batch is kept and tried again, so there is no point in waiting long. */
const WRITE_BUSY_MS = 250;
/** The write-ahead log is moved into the file when it is larger than this, and shrinks back to it after a burst. */
const LOG_BYTES = 4 * 2 ** 20;
/** Rows removed at a time: more than a batch can add, and still done in a small part of a second. */
const TRIM_ROWS = 50_000;
/** Readers take a run's model calls and tool calls as whole lists, so only this many of the newest are kept. */
const MOST_CALLS = 200_000;

/** The one connection that writes a run's file. */
export class Writer {
  readonly #path: string;
  readonly #database: Database;
  /** SQLite changes this number whenever another connection commits. */
  readonly #dataVersion: unknown;
  #table: EventTable | undefined;

  /** `facts` go into the file if it has to be made. */
  constructor(path: string, facts: Facts) {
    if (!statSync(path, { throwIfNoEntry: false })?.size) create(path, facts);
    this.#path = path;
    this.#database = new Database(path, WRITE_BUSY_MS);
    try {
      // A commit survives the death of the process at once, and the loss of power from the next checkpoint.
      this.#database.exec(`
        PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
        PRAGMA wal_autocheckpoint = 0; PRAGMA journal_size_limit = ${LOG_BYTES}`);
      this.#dataVersion = this.#database.pragma('data_version');
    } catch (error) {
      this.#database.close();
      throw error;
    }
  }

  get bytes(): number {
    return Number(this.#database.pragma('page_count')) * Number(this.#database.pragma('page_size'));
  }

  /** Whether the run has a name or criteria. */
  get isKept(): boolean {
    return this.#database.prepare("SELECT 1 FROM facts WHERE name IN ('name', 'criteria')").all().length > 0;
  }

  /** All or nothing. A batch whose number (`facts.batch`) is already stored is skipped. */
  write(facts: Partial<Facts>, batch?: Batch): void {
    const database = this.#database;
    try {
      database.transaction('IMMEDIATE', () => {
        if (batch && (facts.batch === undefined || facts.batch !== this.#fact('batch'))) {
          this.#table ??= new EventTable(database);
          this.#table.write(batch);
          if (batch.calls?.length) this.#saveCalls(batch.calls);
        }
        saveFacts(database, facts);
      });
    } catch (error) {
      this.#table = undefined;
      throw error;
    }
  }

  /** Moves a large log into the file, and returns whether it tried. Any other change to the file is another program's. */
  checkpoint(): boolean {
    if ((statSync(`${this.#path}-wal`, { throwIfNoEntry: false })?.size ?? 0) <= LOG_BYTES) return false;
    try {
      this.#database.exec('PRAGMA wal_checkpoint(PASSIVE)');
    } catch {
      // The events are as safe in the log, and the next write meets the same trouble and reports it.
    }
    return true;
  }

  /** Removes the oldest events: those from before `time`, or else this `share` of all. Tallies stay whole. */
  trim(limit: { before: number } | { share: number }): number {
    const database = this.#database;
    const rows = Math.min(TRIM_ROWS, this.#rowsBeyond(limit));
    if (rows === 0) return 0;
    this.#table?.forgetContexts();
    return database.transaction('IMMEDIATE', () => {
      const { id, time, count } = database
        .prepare('SELECT max(id) id, max(time) time, sum(count) count FROM (SELECT * FROM events ORDER BY id LIMIT ?)')
        .get(rows);
      database.prepare('DELETE FROM events WHERE id <= ?').run(id);
      database.prepare('DELETE FROM contexts WHERE lastEvent <= ?').run(id);
      database.prepare(`DELETE FROM timeline WHERE step = ${SECOND} AND time < ?`).run(time - (time % MINUTE));
      this.#removeCalls('time < ?', time);
      const eventsTrimmed = (this.#fact('eventsTrimmed') ?? 0) + count;
      saveFacts(database, { eventsTrimmed, trimmedUntil: new Date(time).toISOString() });
      database.exec('PRAGMA incremental_vacuum');
      return count;
    });
  }

  /** Nothing may be written after this. */
  seal(run: string, key: KeyObject): void {
    const database = this.#database;
    database.transaction('IMMEDIATE', () => {
      if (database.pragma('data_version') !== this.#dataVersion) throw new Error('Another program wrote to its file.');
      saveFacts(database, { seal: makeSeal(database, run, key) });
    });
  }

  /** Leaves a single file that opens anywhere, also on a read-only disk. */
  close(): void {
    try {
      this.#database.exec('PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE');
    } catch {
      // A reader has it open, or the disk is full. The log stays beside the file, and nothing is lost.
    }
    this.#database.close();
  }

  #saveCalls(calls: CallRow[]): void {
    const save = this.#database.prepare(
      'INSERT INTO calls VALUES (NULL, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET fields = excluded.fields',
    );
    for (const { kind, key, time, fields } of calls) save.run(kind, key, time, fields);
    this.#removeCalls('id <= (SELECT max(id) FROM calls) - ?', MOST_CALLS);
  }

  #removeCalls(where: string, value: number): void {
    const removed = Number(this.#database.prepare(`DELETE FROM calls WHERE ${where}`).run(value).changes);
    if (removed > 0) saveFacts(this.#database, { callsTrimmed: (this.#fact('callsTrimmed') ?? 0) + removed });
  }

  #rowsBeyond(limit: { before: number } | { share: number }): number {
    const before = 'before' in limit ? limit.before : Number.MAX_SAFE_INTEGER;
    const { rows } = this.#database.prepare('SELECT count(*) rows FROM events WHERE time < ?').get(before);
    return 'share' in limit ? Math.ceil(rows * limit.share) : rows;
  }

  #fact(name: 'batch' | 'eventsTrimmed' | 'callsTrimmed'): number | undefined {
    const row = this.#database.prepare('SELECT value FROM facts WHERE name = ?').get(name);
    return row && Number(row.value);
  }
}

function saveFacts(database: Database, facts: Partial<Facts>): void {
  const save = database.prepare('INSERT INTO facts VALUES (?, ?) ON CONFLICT DO UPDATE SET value = excluded.value');
  for (const [name, value] of Object.entries(facts)) if (value !== undefined) save.run(name, JSON.stringify(value));
}

/** Made under another name, so that no reader ever meets half a schema. Commands and host names are private. */
function create(path: string, facts: Facts): void {
  const draft = `${path}.new`;
  makeFolder(dirname(path), 0o700);
  const template = new Database(':memory:');
  try {
    template.exec('PRAGMA auto_vacuum = INCREMENTAL; PRAGMA synchronous = OFF');
    createTables(template);
    saveFacts(template, facts);
    writeFileSync(draft, '', { mode: 0o600 });
    template.prepare('VACUUM INTO ?').run(draft);
    for (const stale of withCompanions(path)) rmSync(stale, { force: true });
    renameSync(draft, path);
  } catch (error) {
    // A full disk still takes an empty file, which keeps `latest` from meaning the run before this one.
    writeFileSync(path, '', { mode: 0o600, flag: 'a' });
    throw error;
  } finally {
    template.close();
    rmSync(draft, { force: true });
  }
}
