// A run that ends in order signs a digest of each of its tables, so that a later edit of its file shows.
import { createHash, type KeyObject } from 'node:crypto';
import type { Run } from '../core/run.ts';
import { formatList } from '../core/text/format.ts';
import type { Database } from './database.ts';
import { BadEnvelope, openEnvelope, signEnvelope } from './signing.ts';

const PAYLOAD_TYPE = 'application/vnd.outgate.seal+json';
const ROWS_AT_A_TIME = 2_000;

/** The tables, in words for a person. */
const TABLES = {
  facts: 'details and findings',
  tallies: 'totals',
  calls: 'model calls',
  timeline: 'timeline',
  contexts: 'processes',
  events: 'events',
};
type Table = keyof typeof TABLES;

/** These grow with a run's traffic, and no grade reads them unless it has to look up a host in a flood. */
const LARGE_TABLES: Table[] = ['timeline', 'contexts', 'events'];

export interface Seal {
  state: 'sealed' | 'unsealed' | 'altered';
  /** Of the key that sealed the run. */
  fingerprint?: string;
  /** A clause that says why the run is unsealed, or what was altered. */
  detail?: string;
  /** The run ended in order and should have a seal. Removing one must not undo what it would have shown. */
  isMissing?: true;
  /** The check left out the large tables. */
  isPartlyChecked?: true;
}

interface Statement {
  run: string;
  layout: string;
  digests: Record<Table, string>;
}

/** The value of the `seal` fact. Call it within the transaction that saves it. */
export function makeSeal(database: Database, run: string, key: KeyObject): string {
  const digests = Object.fromEntries(tableNames().map((table) => [table, digestOf(database, 'main', table)]));
  const statement = { run, layout: layoutOf(database, 'main'), digests };
  return signEnvelope(PAYLOAD_TYPE, Buffer.from(JSON.stringify(statement)), key);
}

/** `id` is the one in the file's name, so that one run's file cannot stand in for another's. */
export function checkSeal(database: Database, id: string, envelope: string, skipsEvents: boolean): Seal {
  let opened: ReturnType<typeof openEnvelope>;
  try {
    opened = openEnvelope(PAYLOAD_TYPE, envelope);
  } catch (error) {
    if (error instanceof BadEnvelope) return { state: 'altered', detail: 'its seal is broken' };
    throw error;
  }
  const { fingerprint, payload } = opened;
  const { run, layout, digests } = JSON.parse(payload.toString()) as Statement;
  if (run !== id) return { state: 'altered', fingerprint, detail: 'its file is that of another run' };
  // An index that was edited can hide a fact that is still in its table.
  if (layout !== layoutOf(database, 'run') || database.pragma('run.integrity_check(facts)') !== 'ok') {
    return { state: 'altered', fingerprint, detail: 'the layout of its file changed after it ended' };
  }
  const changed = tableNames()
    .filter((table) => !(skipsEvents && LARGE_TABLES.includes(table)))
    .filter((table) => digests?.[table] !== digestOf(database, 'run', table));
  if (changed.length === 0) return { state: 'sealed', fingerprint, ...(skipsEvents && { isPartlyChecked: true }) };
  const detail = `its ${formatList(changed.map((table) => TABLES[table]))} changed after it ended`;
  return { state: 'altered', fingerprint, detail };
}

export function withoutSeal(database: Database, { state }: Run): Seal {
  if (state !== 'ended') {
    return { state: 'unsealed', detail: state === 'live' ? 'it has not ended' : 'it was interrupted' };
  }
  // The table came with seals. It is a surer sign than the file's version, which one pragma sets back.
  const isOfEarlierRelease =
    database.prepare("SELECT 1 FROM run.sqlite_schema WHERE name = 'calls'").all().length === 0;
  return isOfEarlierRelease
    ? { state: 'unsealed', detail: 'an earlier release recorded it' }
    : { state: 'unsealed', detail: 'its seal was never written, or has been removed', isMissing: true };
}

function tableNames(): Table[] {
  return Object.keys(TABLES) as Table[];
}

/** The name under which the file is attached: `main` for its writer, and `run` for a reader. */
type Schema = 'main' | 'run';

/** The values of a row's primary key. */
type Key = (string | number)[];

function layoutOf(database: Database, schema: Schema): string {
  const definitions = database.prepare(`SELECT name, sql FROM ${schema}.sqlite_schema ORDER BY name`).all();
  const layout = [database.pragma(`${schema}.user_version`), definitions.map(({ name, sql }) => [name, sql])];
  return createHash('sha256').update(JSON.stringify(layout)).digest('hex');
}

/** The digest covers the rows, because the file's bytes change whenever SQLite moves its log into the file. */
function digestOf(database: Database, schema: Schema, table: Table): string {
  const columns = database.prepare('SELECT name, pk FROM pragma_table_info(?, ?)').all(table, schema);
  const quoted = (list: { name: string }[]) => list.map(({ name }) => `"${name.replaceAll('"', '""')}"`);
  const key = quoted(columns.filter(({ pk }) => pk > 0));
  const compare = (operator: string, values: Key | undefined) =>
    values ? `(${key}) ${operator} (${key.map(() => '?')})` : '1';
  const rowsAfter = (after: Key | undefined) =>
    `${schema}.${table} WHERE ${table === 'facts' ? "name IS NOT 'seal'" : '1'} AND ${compare('>', after)}`;
  // SQLite joins each column of a page, in the table's own order. Fetching or sorting single rows is much slower.
  const joined = quoted(columns).map((name) => `CAST(json_group_array(${name}) AS BLOB) ${name}`);
  const hash = createHash('sha256');
  let after: Key | undefined;
  do {
    const [lastRow] = database
      .prepare(`SELECT ${key} FROM ${rowsAfter(after)} ORDER BY ${key} LIMIT 1 OFFSET ${ROWS_AT_A_TIME - 1}`)
      .all(...(after ?? []));
    const last: Key | undefined = lastRow && Object.values(lastRow);
    const [page] = database
      .prepare(`SELECT ${joined} FROM ${rowsAfter(after)} AND ${compare('<=', last)}`)
      .all(...(after ?? []), ...(last ?? []));
    for (const column of Object.values<Uint8Array>(page)) hash.update(column);
    after = last;
  } while (after);
  return hash.digest('hex');
}
