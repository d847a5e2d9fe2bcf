// A tally is the running total of all decisions that agree in every dimension. Reports read tallies, not single events.
import { EVENT_FIELDS, type Field, fieldsKeptAs, OUTCOME_FIELDS } from '../core/event.ts';
import type { SettledEvent } from '../core/public-event.ts';

export const EVENT_DIMENSIONS = fieldsKeptAs(EVENT_FIELDS, 'dimension', 'open-dimension');
export const OUTCOME_DIMENSIONS = fieldsKeptAs(OUTCOME_FIELDS, 'dimension', 'open-dimension');

/** The fields that an event keeps only in its tally. */
export const CLOSED_DIMENSIONS = [
  ...fieldsKeptAs(EVENT_FIELDS, 'dimension'),
  ...fieldsKeptAs(OUTCOME_FIELDS, 'dimension'),
];

/** The columns of the `tallies` table that make up its key. */
export const DIMENSIONS = [
  ...EVENT_DIMENSIONS,
  ...OUTCOME_DIMENSIONS,
  ...(['host', 'port', 'tool', 'turn', 'session'] as const),
];
export type Dimension = (typeof DIMENSIONS)[number];

/**
 * What decisions can be grouped by. `tool` is the tool's name. In a flood of distinct hosts, `host` is `*.parent` or `*`
 * for those beyond the first few thousand. Refusals, answered DNS queries and open connections have no `ended`.
 */
export type Dimensions = Omit<SettledEvent, 'tool'> & { tool?: string; turn?: string; session?: string };

export type Tally<By extends Dimension = Dimension> = Pick<Dimensions, By> & {
  count: number;
  bytesSent: number;
  bytesReceived: number;
  /** Milliseconds since the epoch. */
  firstTime: number;
  lastTime: number;
  /** The id of the newest event in it, as a sample. */
  lastEvent: number;
};

/** Past this many tallies, new ones leave out what a client can vary without end, such as odd ports and addresses. */
export const DETAILED_TALLIES = 50_000;

export type SqlValue = string | number | null;

const FIELDS: Record<string, Field | undefined> = { ...OUTCOME_FIELDS, ...EVENT_FIELDS };

export function toSql(value: unknown): SqlValue {
  if (typeof value === 'string' || typeof value === 'number') return value;
  if (value === undefined) return null;
  return typeof value === 'boolean' ? Number(value) : JSON.stringify(value);
}

/** An object of a row's values, without those that are null. */
export function fromSql<Shape>(names: readonly string[], values: readonly unknown[]): Shape {
  const shape: Record<string, unknown> = {};
  names.forEach((name, index) => {
    const value = values[index];
    if (value === null) return;
    const encoding = FIELDS[name]?.encoding;
    shape[name] = encoding === 'boolean' ? value === 1 : encoding === 'json' ? JSON.parse(value as string) : value;
  });
  return shape as Shape;
}

export function fromRow<Shape>(row: Record<string, unknown>): Shape {
  return fromSql(Object.keys(row), Object.values(row));
}
