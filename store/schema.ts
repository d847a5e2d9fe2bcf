import { type Database, ReadOnlyDatabase } from './database.ts';
import { DIMENSIONS } from './tally.ts';

/** "ogat" in the file's header, which tells a run from any other SQLite database. */
const APPLICATION_ID = 0x6f676174;

/** Raise it when an earlier release would misread a file. */
const SCHEMA_VERSION = 2;

/** The widths of the timeline's buckets. */
export const SECOND = 1_000;
export const MINUTE = 60_000;

const SCHEMA = `
  PRAGMA application_id = ${APPLICATION_ID};
  PRAGMA user_version = ${SCHEMA_VERSION};

  -- The run itself and its findings, as JSON values.
  CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);

  -- Sums over every stored decision. Retention never touches them.
  CREATE TABLE tallies (
    id INTEGER PRIMARY KEY, ${DIMENSIONS.join(', ')},
    count INTEGER NOT NULL DEFAULT 0, bytesSent INTEGER NOT NULL DEFAULT 0, bytesReceived INTEGER NOT NULL DEFAULT 0,
    firstTime INTEGER, lastTime INTEGER, lastEvent INTEGER
  );

  -- Counts by time, in buckets that are step milliseconds wide.
  CREATE TABLE timeline (
    step INTEGER, time INTEGER, origin TEXT, verdict TEXT, searchTry INTEGER, count INTEGER NOT NULL,
    PRIMARY KEY (step, time, origin, verdict, searchTry)
  ) WITHOUT ROWID;

  -- The long fields that many events share, as a JSON object.
  CREATE TABLE contexts (id INTEGER PRIMARY KEY, pid INTEGER, lastEvent INTEGER, fields TEXT NOT NULL);

  CREATE TABLE events (
    id INTEGER PRIMARY KEY, time INTEGER NOT NULL, count INTEGER NOT NULL, host TEXT NOT NULL, port INTEGER,
    tally INTEGER NOT NULL, context INTEGER NOT NULL, bytesSent INTEGER, bytesReceived INTEGER, details TEXT NOT NULL
  );
  CREATE INDEX eventsByTime ON events (time);

  -- Model calls and tool calls, each as a JSON object.
  CREATE TABLE calls (
    id INTEGER PRIMARY KEY, kind TEXT NOT NULL, key TEXT NOT NULL UNIQUE, time INTEGER NOT NULL, fields TEXT NOT NULL
  );`;

export function createTables(database: Database): void {
  database.exec(SCHEMA);
}

/** A run is evidence, and may lie on a read-only disk, so the file of an earlier release is read and never rewritten. */
export function openForReading(path: string): Database {
  const database = ReadOnlyDatabase.open(path);
  try {
    if (database.pragma('run.page_count') === 0) throw new Error('it is empty, as when the disk was full');
    if (database.pragma('run.application_id') !== APPLICATION_ID) throw new Error('it is not a run of outgate');
    const version = Number(database.pragma('run.user_version'));
    if (version > SCHEMA_VERSION) {
      const versions = `schema version ${version}; this one reads up to ${SCHEMA_VERSION}`;
      throw new Error(`a newer outgate wrote it (${versions}). Upgrade outgate`);
    }
    supplyLaterAdditions(database, version);
    return database;
  } catch (error) {
    database.close();
    throw error;
  }
}

/** The dimensions and tables that were added after a file was written read as empty. */
function supplyLaterAdditions(database: ReadOnlyDatabase, version: number): void {
  const columns = database.prepare("SELECT name FROM pragma_table_info('tallies', 'run')").all();
  const missing = DIMENSIONS.filter((dimension) => !columns.some(({ name }) => name === dimension));
  if (missing.length > 0) {
    database.overlay('tallies', `SELECT *, ${missing.map((name) => `NULL ${name}`)} FROM run.tallies`);
  }
  if (version < 2) database.overlay('calls', 'SELECT NULL id, NULL kind, NULL time, NULL fields WHERE 0');
}
