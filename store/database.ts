import { pathToFileURL } from 'node:url';
import { DatabaseSync, type DatabaseSyncInstance, type StatementSyncInstance } from '@photostructure/sqlite';

/** A reader waits only while a run opens or closes its file, which takes milliseconds. */
const READ_BUSY_MS = 2_000;
/** More than the shapes of query that the dashboard asks. */
const CACHED_STATEMENTS = 200;

/**
 * A connection that prepares each statement once. The binding frees a statement only when the garbage collector finds
 * it, and until then keeps its connection's file open, even after `close`.
 */
export class Database {
  readonly #connection: DatabaseSyncInstance;
  readonly #statements = new Map<string, StatementSyncInstance>();

  constructor(path: string, busyMs = READ_BUSY_MS) {
    this.#connection = new DatabaseSync(path, { timeout: busyMs });
  }

  exec(sql: string): void {
    this.#connection.exec(sql);
  }

  prepare(sql: string): StatementSyncInstance {
    let statement = this.#statements.get(sql);
    if (!statement) {
      if (this.#statements.size >= CACHED_STATEMENTS) this.#statements.clear();
      statement = this.#connection.prepare(sql);
      this.#statements.set(sql, statement);
    }
    return statement;
  }

  pragma(name: string): unknown {
    return Object.values(this.prepare(`PRAGMA ${name}`).all()[0])[0];
  }

  /** A transaction that is already under way is joined. */
  transaction<Result>(mode: 'DEFERRED' | 'IMMEDIATE', work: () => Result): Result {
    if (this.#connection.isTransaction) return work();
    this.exec(`BEGIN ${mode}`);
    try {
      const result = work();
      this.exec('COMMIT');
      return result;
    } finally {
      if (this.#connection.isTransaction) this.exec('ROLLBACK');
    }
  }

  close(): void {
    this.#connection.close();
  }
}

/** A read-only view of a file, attached as `run`. Detaching frees the file at once, and the connection is used again. */
export class ReadOnlyDatabase extends Database {
  static readonly #idle: ReadOnlyDatabase[] = [];
  readonly #overlays: string[] = [];

  private constructor() {
    super(':memory:');
    // Sorting must work where no temporary directory can be written, as in a read-only container.
    this.exec('PRAGMA temp_store = MEMORY');
  }

  static open(path: string): ReadOnlyDatabase {
    const database = ReadOnlyDatabase.#idle.at(-1) ?? new ReadOnlyDatabase();
    database.prepare('ATTACH ? AS run').run(`${pathToFileURL(path)}?mode=ro`);
    ReadOnlyDatabase.#idle.pop();
    return database;
  }

  /** Until `close`, queries for this table read the given view. */
  overlay(table: string, select: string): void {
    this.exec(`CREATE TEMP VIEW ${table} AS ${select}`);
    this.#overlays.push(table);
  }

  /** Call once. */
  override close(): void {
    for (const table of this.#overlays.splice(0)) this.exec(`DROP VIEW temp.${table}`);
    this.exec('DETACH run');
    ReadOnlyDatabase.#idle.push(this);
  }
}
