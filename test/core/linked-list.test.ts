import fc from 'fast-check';
import { expect, test } from 'vitest';
import { LinkedList } from '../../core/linked-list.ts';

test('holds what a Set would, in the same order, whatever is added and removed', () => {
  const property = fc.property(fc.array(fc.option(fc.nat(20), { freq: 2 })), (steps) => {
    const [list, set, places] = [new LinkedList(), new Set(), []];
    for (const step of steps) {
      if (step === null) {
        set.add(places.length);
        places.push(list.add(places.length));
      } else expect(list.remove(places[step])).toBe(set.delete(step));
      expect([list.items(), list.size, list.oldest]).toEqual([[...set], set.size, [...set][0]]);
    }
  });
  fc.assert(property, { seed: 1 });
});
