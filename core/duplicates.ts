// The store folds duplicate events into one, and the log reuses their line.
import { isDeepStrictEqual } from 'node:util';
import { type DecisionEvent, EVENT_FIELDS, OUTCOME_FIELDS, type Outcome } from './event.ts';

type Comparison<Value> = (a: Value, b: Value) => boolean;

/** Whether two events differ in nothing but time and count. */
export const areDuplicates: Comparison<DecisionEvent> = compareAllBut(EVENT_FIELDS, ['time', 'count']);

/** Whether two outcomes differ in nothing but the amounts that folding adds up. */
export const areAlike: Comparison<Partial<Outcome>> = compareAllBut(OUTCOME_FIELDS, [
  'bytesSent',
  'bytesReceived',
  'durationMs',
  'connectMs',
]);

/**
 * Every decision is compared at least twice. A loop over the names takes twenty times as long as a function that spells
 * them out, so that function is compiled here, from nothing but the names in the table.
 */
function compareAllBut<Fields extends object, Value>(fields: Fields, ignored: (keyof Fields)[]): Comparison<Value> {
  const tests = Object.keys(fields)
    .filter((name) => !ignored.includes(name as keyof Fields))
    .map((name) => `(a.${name} === b.${name} || (typeof a.${name} === 'object' && isEqual(a.${name}, b.${name})))`);
  return new Function('isEqual', `return (a, b) => ${tests.join(' && ')}`)(isDeepStrictEqual);
}
