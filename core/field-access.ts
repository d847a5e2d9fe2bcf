// Every decision is compared and copied field by field several times. A loop over the names takes twenty times as long
// as a function that spells them out, so those functions are compiled here, from nothing but the names in the tables.
import { type DecisionEvent, EVENT_FIELDS, OUTCOME_FIELDS, type Outcome } from './event.ts';

type FieldNames<Value> = readonly (keyof Value & string)[];

export function comparerOf<Value>(names: FieldNames<Value>): (a: Value, b: Value) => boolean {
  const tests = names.map(
    (name) => `(a.${name} === b.${name} || (typeof a.${name} === 'object' && isEqual(a.${name}, b.${name})))`,
  );
  return new Function('isEqual', `return (a, b) => ${tests.join(' && ')}`)(isEqual);
}

/** For plain data. Node's `isDeepStrictEqual` takes a microsecond even where the first values differ. */
function isEqual(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (!a || !b || typeof a !== 'object' || typeof b !== 'object') return false;
  const [one, other] = [a, b] as [Record<string, unknown>, Record<string, unknown>];
  for (const name in one) if (!isEqual(one[name], other[name])) return false;
  for (const name in other) if (one[name] === undefined && other[name] !== undefined) return false;
  return true;
}

/** Gives the named fields of an event and its outcome as one object. Where both have a field, the outcome's wins. */
export function pickerOf(
  ofEvent: FieldNames<DecisionEvent>,
  ofOutcome: FieldNames<Outcome> = [],
): (event: DecisionEvent, outcome?: Partial<Outcome>) => Record<string, unknown> {
  const sources = new Map<string, string>(ofEvent.map((name) => [name, `event.${name}`]));
  for (const name of ofOutcome) sources.set(name, `outcome?.${name} ?? ${sources.get(name)}`);
  return new Function(
    `return (event, outcome) => ({ ${[...sources].map(([name, source]) => `${name}: ${source}`)} })`,
  )();
}

function namesBut<Fields extends object>(fields: Fields, ...ignored: (keyof Fields)[]): FieldNames<Fields> {
  return (Object.keys(fields) as (keyof Fields & string)[]).filter((name) => !ignored.includes(name));
}

/** Whether two events differ in nothing but time and count. The store folds them, and the log reuses their line. */
export const areDuplicates = comparerOf<DecisionEvent>(namesBut(EVENT_FIELDS, 'time', 'count'));

/** Whether two outcomes differ in nothing but the amounts that folding adds up. */
export const areAlike = comparerOf<Partial<Outcome>>(
  namesBut(OUTCOME_FIELDS, 'bytesSent', 'bytesReceived', 'durationMs', 'connectMs'),
);
