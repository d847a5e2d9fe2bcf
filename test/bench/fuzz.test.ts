// The quick version of `npm run fuzz`.
import { expect, test } from 'vitest';
import { fuzz } from '../../bench/fuzz/fuzz.ts';
import { judge } from '../../bench/fuzz/promises.ts';
import { TARGETS } from '../../bench/fuzz/targets.ts';
import { parseHost } from '../../policy/host.ts';

test.each(TARGETS)('$name holds, on inputs that it accepts and on those that it does not', (target) => {
  const { fault, outcomes } = fuzz(target, 2_000, 1);
  expect(fault && `${fault.cause}: ${fault.input.toString('hex')}`).toBeUndefined();
  expect(outcomes.size).toBeGreaterThan(1);
});

test('a parser that reads past the end is caught', () => {
  const check = (input) => String(input.readUInt8(input[0] ?? 0) > 0);
  expect(fuzz({ name: 'careless', samples: [Buffer.of(2, 0, 0)], check }, 1000, 1).fault.cause).toMatch(/range|bounds/);
});

test('a parser that lets a look-alike through is caught', () => {
  const check = (input) => judge(parseHost(input.toString().split('\0')[0]), 443, input.toString());
  const { fault } = fuzz({ name: 'stops at NUL', samples: [Buffer.from('allowed.test')], check }, 20_000, 1);
  expect(fault.cause).toMatch(/trick character/);
});
