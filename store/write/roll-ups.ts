import type { StatementSyncInstance } from '@photostructure/sqlite';
import { type DecisionEvent, EVENT_FIELDS, fieldsKeptAs, OUTCOME_FIELDS, type Outcome } from '../../core/event.ts';
import { pickerOf } from '../../core/field-access.ts';
import type { Origin, Verdict } from '../../core/vocabulary.ts';
import type { Database } from '../database.ts';
import { HostBudget, OTHER_HOSTS } from '../host-budget.ts';
import { MINUTE, SECOND } from '../schema.ts';
import {
  DETAILED_TALLIES,
  DIMENSIONS,
  EVENT_DIMENSIONS,
  OUTCOME_DIMENSIONS,
  type SqlValue,
  type Tally,
  toSql,
} from '../tally.ts';
import type { Row } from './batch.ts';

const USUAL_PORTS = new Set([22, 53, 80, 443, 853]);
const NO_OPEN_DIMENSIONS = Object.fromEntries(
  [...fieldsKeptAs(EVENT_FIELDS, 'open-dimension'), ...fieldsKeptAs(OUTCOME_FIELDS, 'open-dimension')].map((name) => [
    name,
    undefined,
  ]),
);

const pickDimensions = pickerOf(EVENT_DIMENSIONS, OUTCOME_DIMENSIONS);

type Key = SqlValue[];
type Change = Tally<never>;

interface Moment {
  time: number;
  origin: Origin;
  verdict: Verdict;
  searchTry: number;
  count: number;
}

/** Keeps the tallies and the timeline in step with the events, with one write per sum and batch. */
export class RollUps {
  readonly #ids = new Map<string, number>();
  readonly #hosts = new HostBudget();
  readonly #changes = new Map<number, Change>();
  readonly #moments = new Map<string, Moment>();
  readonly #insertTally: StatementSyncInstance;
  readonly #updateTally: StatementSyncInstance;
  readonly #addMoment: StatementSyncInstance;

  constructor(database: Database) {
    this.#insertTally = database.prepare(`INSERT INTO tallies (${DIMENSIONS}) VALUES (${DIMENSIONS.map(() => '?')})`);
    this.#updateTally = database.prepare(`
      UPDATE tallies SET count = count + ?1, bytesSent = bytesSent + ?2, bytesReceived = bytesReceived + ?3,
        firstTime = min(ifnull(firstTime, ?4), ?4), lastTime = max(ifnull(lastTime, ?5), ?5),
        lastEvent = max(ifnull(lastEvent, ?6), ?6)
      WHERE id = ?7`);
    this.#addMoment = database.prepare(
      'INSERT INTO timeline VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET count = count + excluded.count',
    );
    for (const stored of database.prepare('SELECT * FROM tallies ORDER BY id').iterate()) {
      this.#ids.set(DIMENSIONS.map((name) => stored[name]).join('\n'), stored.id);
      if (!stored.host.startsWith(OTHER_HOSTS)) this.#hosts.admit(stored.host, stored.verdict);
    }
  }

  /** The id of the tally that an event with this outcome belongs to. */
  tallyOf(event: DecisionEvent, outcome: Partial<Outcome> = {}): number {
    const host = this.#hosts.admit(event.host, event.verdict);
    const key = keyOf(event, host, outcome);
    if (this.#ids.size < DETAILED_TALLIES) return this.#idOf(key);
    return (
      this.#ids.get(key.join('\n')) ??
      this.#idOf(keyOf(withoutDetail(event), host, { ...outcome, ...NO_OPEN_DIMENSIONS }))
    );
  }

  /** Negative amounts take a row out of a tally. */
  add(tally: number, { id, time, lastTime }: Row, count: number, bytesSent = 0, bytesReceived = 0): void {
    const change = this.#changes.get(tally);
    if (!change) {
      this.#changes.set(tally, { count, bytesSent, bytesReceived, firstTime: time, lastTime, lastEvent: id });
      return;
    }
    change.count += count;
    change.bytesSent += bytesSent;
    change.bytesReceived += bytesReceived;
    change.firstTime = Math.min(change.firstTime, time);
    change.lastTime = Math.max(change.lastTime, lastTime);
    change.lastEvent = Math.max(change.lastEvent, id);
  }

  /** The timeline leaves out the traffic of steps, as every total does. */
  addToTimeline({ time, count, event: { origin, verdict, searchSuffix, step } }: Row): void {
    if (step !== undefined) return;
    const searchTry = searchSuffix === undefined ? 0 : 1;
    const key = `${origin}${verdict}${searchTry}${Math.floor(time / SECOND)}`;
    const moment = this.#moments.get(key);
    if (moment) moment.count += count;
    else this.#moments.set(key, { time, origin, verdict, searchTry, count });
  }

  save(): void {
    for (const [id, { count, bytesSent, bytesReceived, firstTime, lastTime, lastEvent }] of this.#changes) {
      this.#updateTally.run(count, bytesSent, bytesReceived, firstTime, lastTime, lastEvent, id);
    }
    for (const { time, origin, verdict, searchTry, count } of this.#moments.values()) {
      for (const step of [SECOND, MINUTE])
        this.#addMoment.run(step, time - (time % step), origin, verdict, searchTry, count);
    }
    this.#changes.clear();
    this.#moments.clear();
  }

  #idOf(key: Key): number {
    const text = key.join('\n');
    let id = this.#ids.get(text);
    if (id === undefined) {
      id = Number(this.#insertTally.run(...key).lastInsertRowid);
      this.#ids.set(text, id);
    }
    return id;
  }
}

/** In the order of `DIMENSIONS`. */
function keyOf(event: DecisionEvent, host: string, outcome: Partial<Outcome>): Key {
  const { port, tool } = event;
  const key = Object.values(pickDimensions(event, outcome)).map(toSql);
  key.push(host, toSql(port), toSql(tool?.name), toSql(tool?.turn), toSql(tool?.session));
  return key;
}

function withoutDetail(event: DecisionEvent): DecisionEvent {
  const port = USUAL_PORTS.has(event.port ?? 0) ? event.port : undefined;
  return { ...event, ...NO_OPEN_DIMENSIONS, port, tool: undefined, searchSuffix: event.searchSuffix && OTHER_HOSTS };
}
