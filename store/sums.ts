// Sums come from the roll-ups wherever those give the exact answer, and from the single events otherwise.
import type { Origin, Verdict } from '../core/vocabulary.ts';
import type { Database } from './database.ts';
import { allOf, type Condition, condition, type Filter, isAnyOf, onEvents, onTallies } from './filter.ts';
import { OTHER_HOSTS } from './host-budget.ts';
import { MINUTE, SECOND } from './schema.ts';
import { DETAILED_TALLIES, DIMENSIONS, type Dimension, fromRow, fromSql, type Tally } from './tally.ts';

export interface TallyQuery<By extends Dimension> {
  /** Empty for one sum over everything, or no row where nothing matches. */
  by: readonly By[];
  filter?: Filter;
  /** Largest first (the default is `count`), or by `first` in order of appearance. */
  order?: keyof typeof ORDERS;
  limit?: number;
  /** Names the hosts behind `*.parent` and `*`. Such a row then remains only for events that retention has removed. */
  everyHost?: boolean;
}

export interface TimelineQuery {
  /** Whole seconds, and above all whole minutes, are fast on a run of any size. */
  bucketMs: number;
  filter?: Filter;
}

export interface Bucket {
  /** Milliseconds since the epoch, and a multiple of the bucket's width. */
  start: number;
  origin: Origin;
  verdict: Verdict;
  count: number;
}

export type RequestSum = Tally<'host' | 'port' | 'status' | 'origin' | 'verdict'> & { method: string; path?: string };

const SUMMED = {
  count: 'sum(count)',
  bytesSent: 'total(bytesSent)',
  bytesReceived: 'total(bytesReceived)',
  firstTime: 'min(firstTime)',
  lastTime: 'max(lastTime)',
  lastEvent: 'max(lastEvent)',
};

const IS_FOLDED = `substr(host, 1, 1) = '${OTHER_HOSTS}'`;

const ORDERS = {
  count: 'sum(s.count) DESC',
  bytesSent: 'total(s.bytesSent) DESC',
  first: 'min(s.firstTime)',
};

export function tally<By extends Dimension>(database: Database, query: TallyQuery<By>): Tally<By>[] {
  const { by, filter = {}, order = 'count', limit = -1, everyHost = false } = query;
  const columns = DIMENSIONS.filter((name) => by.some((asked) => asked === name));
  const source = sourceOf(database, columns, filter, everyHost);
  const fields = [...columns, ...Object.keys(SUMMED)];
  // SQLite groups by sorting, which is fastest when the column that differs most comes first.
  const groups = columns.toSorted((a, b) => Number(b === 'host') - Number(a === 'host'));
  // Each row comes as one JSON text, because the binding is slower to hand over the columns one by one.
  const rows = database
    .prepare(`
      SELECT json_array(${[...columns, ...Object.values(SUMMED)]}) json
      FROM (${source.sql}) s ${columns.length > 0 ? `GROUP BY ${groups}` : ''} HAVING sum(s.count) > 0
      ORDER BY ${ORDERS[order]}, min(s.firstTime), json LIMIT ?`)
    .all(...source.values, limit);
  return rows.map(({ json }) => fromSql<Tally<By>>(fields, JSON.parse(json)));
}

export function timeline(database: Database, query: TimelineQuery, trimmedUntil: number | undefined): Bucket[] {
  const { bucketMs, filter = {} } = query;
  const { from, to, origin, verdict, searchTry, inStep, ...others } = filter;
  const wantsSteps = inStep ?? hasTally(database, 'step IS NOT NULL');
  const fits = (step: number) => [bucketMs, from ?? 0, to ?? 0].every((time) => time % step === 0);
  const step =
    !wantsSteps && Object.values(others).every((value) => value === undefined) && [MINUTE, SECOND].find(fits);
  const where = step
    ? allOf([
        step === MINUTE ? condition(`step = ${MINUTE}`) : secondsWhereKept(trimmedUntil),
        from !== undefined && condition('time >= ?', from),
        to !== undefined && condition('time < ?', to),
        isAnyOf('origin', origin),
        isAnyOf('verdict', verdict),
        searchTry !== undefined && condition('searchTry = ?', Number(searchTry)),
      ])
    : onEvents(filter);
  const source = step
    ? `SELECT * FROM timeline WHERE ${where.sql}`
    : `SELECT e.time, t.origin, t.verdict, e.count FROM events e JOIN tallies t ON t.id = e.tally WHERE ${where.sql}`;
  return database
    .prepare(`
      SELECT time - time % ? start, origin, verdict, sum(count) count FROM (${source})
      GROUP BY start, origin, verdict ORDER BY start, origin, verdict`)
    .all(bucketMs, ...where.values)
    .map(fromRow<Bucket>);
}

/** One row for each tally that the filter leaves, with the given dimensions and the sums. */
function sourceOf(database: Database, dimensions: Dimension[], filter: Filter, everyHost: boolean): Condition {
  const select = (host: string) =>
    dimensions.map((name) => (name === 'host' ? `${host} host, ` : `t.${name}, `)).join('');
  const fromEvents = (where: string) => `
    SELECT ${select(everyHost ? 'e.host' : 't.host')} ${Object.keys(SUMMED).map((name) => `e.${name}`)} FROM (
      SELECT tally, host, sum(count) count, total(bytesSent) bytesSent, total(bytesReceived) bytesReceived,
        min(time) firstTime, max(time) lastTime, max(id) lastEvent
      FROM events e WHERE ${where} GROUP BY tally ${everyHost ? ', host' : ''}
    ) e JOIN tallies t ON t.id = e.tally`;
  if (needsEvents(database, filter)) {
    const { sql, values } = onEvents(filter);
    return { sql: fromEvents(sql), values };
  }
  const { sql, values } = onTallies(filter);
  const fromTallies = `SELECT ${select('t.host')} ${Object.keys(SUMMED)} FROM tallies t WHERE count != 0 AND ${sql}`;
  if (!everyHost || !hasTally(database, IS_FOLDED)) return { sql: fromTallies, values };

  // The events of a folded tally are added under their own hosts, and taken away from the tally.
  const folded = `e.tally IN (SELECT id FROM tallies t WHERE ${IS_FOLDED} AND ${sql})`;
  const takenAway = `
    SELECT ${select('t.host')} -sum(e.count), -total(e.bytesSent), -total(e.bytesReceived), NULL, NULL, NULL
    FROM events e JOIN tallies t ON t.id = e.tally WHERE ${folded} GROUP BY e.tally`;
  return condition([fromTallies, fromEvents(folded), takenAway].join(' UNION ALL '), ...values, ...values, ...values);
}

/** Retention removes the seconds of whole minutes along with their events. The minutes stand in for them. */
function secondsWhereKept(trimmedUntil = 0) {
  const firstMinute = trimmedUntil - (trimmedUntil % MINUTE);
  return condition(`(step = ${SECOND} AND time >= ?) OR (step = ${MINUTE} AND time < ?)`, firstMinute, firstMinute);
}

function needsEvents(database: Database, filter: Filter): boolean {
  const { from, to, address, pid, method, toolId, unanswered, search, host, port, status } = filter;
  if (search || [from, to, address, pid, method, toolId, unanswered].some((value) => value !== undefined)) return true;
  // After a flood, a tally may stand for hosts, ports or statuses that it does not name.
  return (
    (host !== undefined && hasTally(database, IS_FOLDED)) ||
    ((port ?? status) !== undefined && hasTally(database, `id > ${DETAILED_TALLIES}`))
  );
}

function hasTally(database: Database, where: string): boolean {
  return database.prepare(`SELECT 1 FROM tallies WHERE ${where}`).get() !== undefined;
}

/** The most frequent first. These come from single events, so they leave out what retention has removed. */
export function requests(
  database: Database,
  filter: Filter,
  limit: number,
): { requests: RequestSum[]; omitted: number } {
  const where = onEvents(filter);
  const rows = database
    .prepare(`
      SELECT e.host, e.port, e.details ->> 'method' method, e.details ->> 'path' path, e.details ->> 'status' status,
        t.origin, t.verdict, sum(e.count) count, total(e.bytesSent) bytesSent, total(e.bytesReceived) bytesReceived,
        min(e.time) firstTime, max(e.time) lastTime, max(e.id) lastEvent, count(*) OVER () sums
      FROM events e JOIN tallies t ON t.id = e.tally WHERE instr(e.details, '"method":') AND ${where.sql}
      GROUP BY 1, 2, 3, 4, 5, 6, 7 ORDER BY count DESC, firstTime LIMIT ?`)
    .all(...where.values, limit);
  return {
    requests: rows.map(({ sums: _sums, ...row }) => fromRow<RequestSum>(row)),
    omitted: (rows[0]?.sums ?? 0) - rows.length,
  };
}
