import type { StatementSyncInstance } from '@photostructure/sqlite';
import { type DecisionEvent, EVENT_FIELDS, fieldsKeptAs, OUTCOME_FIELDS } from '../../core/event.ts';
import { comparerOf, pickerOf } from '../../core/field-access.ts';
import type { Database } from '../database.ts';
import { SECOND } from '../schema.ts';
import type { Batch, ConnectionUpdate, Row } from './batch.ts';
import { RollUps } from './roll-ups.ts';

/** A context that has fallen out of the cache is merely stored once more. */
const CACHED_CONTEXTS = 1_000;

const CONTEXT = fieldsKeptAs(EVENT_FIELDS, 'context');
const pickContext = pickerOf(CONTEXT);
const sharesContext = comparerOf<DecisionEvent>(CONTEXT);
const pickDetails = pickerOf(
  fieldsKeptAs(EVENT_FIELDS, 'detail', 'open-dimension'),
  fieldsKeptAs(OUTCOME_FIELDS, 'detail', 'open-dimension'),
);

/** Writes batches into the events and all that is derived from them. After a failed transaction, make a new one. */
export class EventTable {
  readonly #rollUps: RollUps;
  readonly #contextIds = new Map<string, number>();
  readonly #lastEventOfContext = new Map<number, number>();
  #lastContext: { event: DecisionEvent; id: number } | undefined;
  readonly #sql: Record<
    'insert' | 'update' | 'reduce' | 'findDuplicates' | 'insertContext' | 'touchContext',
    StatementSyncInstance
  >;

  constructor(database: Database) {
    this.#rollUps = new RollUps(database);
    this.#sql = {
      insert: database.prepare('INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)'),
      update: database.prepare(
        'UPDATE events SET tally = ?, bytesSent = ?, bytesReceived = ?, details = ? WHERE id = ?',
      ),
      reduce: database.prepare('UPDATE events SET count = count - ?, bytesSent = bytesSent - ? WHERE id = ?'),
      findDuplicates: database.prepare(`
        SELECT e.id, e.count FROM events e JOIN contexts c ON c.id = e.context
        WHERE e.time >= ?1 AND e.time < ?1 + ${SECOND} AND e.tally = ?2 AND e.host = ?3 AND e.details = ?4
          AND c.fields = ?5 AND ifnull(e.bytesSent, 0) = e.count * ?6`),
      insertContext: database.prepare('INSERT INTO contexts (pid, fields) VALUES (?, ?)'),
      touchContext: database.prepare('UPDATE contexts SET lastEvent = max(ifnull(lastEvent, 0), ?) WHERE id = ?'),
    };
  }

  write({ rows, progress, failedLookups }: Batch): void {
    for (const row of rows) {
      this.#insert(row);
      this.#rollUps.addToTimeline(row);
    }
    for (const row of progress) this.#update(row);
    for (const row of failedLookups) this.#markFailed(row);
    this.#rollUps.save();
    for (const [context, id] of this.#lastEventOfContext) this.#sql.touchContext.run(id, context);
    this.#lastEventOfContext.clear();
  }

  /** Call when contexts have been deleted. */
  forgetContexts(): void {
    this.#contextIds.clear();
    this.#lastContext = undefined;
  }

  #insert(row: Row): void {
    const { id, time, count, event, outcome } = row;
    const tally = this.#rollUps.tallyOf(event, outcome);
    const context = this.#contextId(event);
    this.#lastEventOfContext.set(context, Math.max(id, this.#lastEventOfContext.get(context) ?? 0));
    const [sent, received] = [outcome?.bytesSent ?? null, outcome?.bytesReceived ?? null];
    this.#sql.insert.run(
      id,
      time,
      count,
      event.host,
      event.port ?? null,
      tally,
      context,
      sent,
      received,
      detailsOf(row),
    );
    this.#rollUps.add(tally, row, count, outcome?.bytesSent, outcome?.bytesReceived);
  }

  #update(row: ConnectionUpdate): void {
    const { id, count, event, outcome } = row;
    const { bytesSent = 0, bytesReceived = 0 } = outcome ?? {};
    this.#rollUps.add(this.#rollUps.tallyOf(event), row, -count, -row.storedSent, -row.storedReceived);
    const tally = this.#rollUps.tallyOf(event, outcome);
    this.#rollUps.add(tally, row, count, bytesSent, bytesReceived);
    this.#sql.update.run(tally, bytesSent, bytesReceived, detailsOf(row), id);
  }

  /** The failed DNS queries may have been folded with some that were answered, and then move to a row of their own. */
  #markFailed(row: Row): void {
    const { time, event } = row;
    const tally = this.#rollUps.tallyOf(event);
    const details = detailsOf({ ...row, outcome: undefined });
    const bytesEach = event.bytesSent ?? 0;
    const failed = (count: number) => ({ ...row, count, outcome: { ...row.outcome, bytesSent: count * bytesEach } });
    const second = time - (time % SECOND);
    let left = row.count;
    for (const { id, count } of this.#sql.findDuplicates.all(
      second,
      tally,
      event.host,
      details,
      contextOf(event),
      bytesEach,
    )) {
      if (left === 0) return;
      if (count > left) {
        this.#sql.reduce.run(left, left * bytesEach, id);
        this.#rollUps.add(tally, { ...row, id }, -left, -left * bytesEach);
        this.#insert(failed(left));
        return;
      }
      this.#update({ ...failed(count), id, storedSent: count * bytesEach, storedReceived: 0 });
      left -= count;
    }
  }

  #contextId(event: DecisionEvent): number {
    const last = this.#lastContext;
    if (last && sharesContext(last.event, event)) return last.id;
    const fields = contextOf(event);
    let id = this.#contextIds.get(fields);
    if (id === undefined) {
      if (this.#contextIds.size >= CACHED_CONTEXTS) this.#contextIds.clear();
      id = Number(this.#sql.insertContext.run(event.process?.pid ?? null, fields).lastInsertRowid);
      this.#contextIds.set(fields, id);
    }
    this.#lastContext = { event, id };
    return id;
  }
}

function contextOf(event: DecisionEvent): string {
  return JSON.stringify(pickContext(event));
}

function detailsOf({ event, outcome }: Row): string {
  return JSON.stringify(pickDetails(event, outcome));
}
