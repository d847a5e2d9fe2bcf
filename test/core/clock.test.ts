import { uptime } from 'node:os';
import { afterEach, beforeEach, expect, it, vi } from 'vitest';

vi.mock('node:os', () => ({ uptime: vi.fn() }));

const START = Date.parse('2026-03-01T12:00:00Z');
const HOUR = 3_600_000;
let now: () => number;
let asleep: number;

beforeEach(async () => {
  vi.useFakeTimers({ now: START });
  asleep = 0;
  vi.mocked(uptime).mockImplementation(() => (HOUR + performance.now() + asleep) / 1000);
  vi.resetModules();
  ({ now } = await import('../../core/clock.ts'));
});
afterEach(() => void vi.useRealTimers());

it.each([-60_000, 40 * 24 * HOUR])('counts on through a step of %i ms', (step) => {
  vi.advanceTimersByTime(1500);
  expect(now()).toBe(START + 1500);
  vi.setSystemTime(Date.now() + step);
  vi.advanceTimersByTime(500);
  expect(now()).toBe(START + 2000);
});

it('counts the time that the machine slept, once', () => {
  asleep = 8 * HOUR;
  vi.setSystemTime(START + asleep);
  expect(now()).toBe(START + asleep);
  vi.setSystemTime(START);
  expect(now()).toBe(START + asleep);
});
