// The wall clock can be stepped at any moment, by NTP, an operator or a restored virtual machine. A run therefore reads
// it once, and counts on from there with the monotonic clock.
import { uptime } from 'node:os';

/** A smaller difference between two clocks is noise: the system's uptime comes in whole seconds on some systems. */
const TOLERANCE_MS = 2_000;

let origin = Date.now() - performance.now();
let wallOffset = origin;
let bootOffset = uptime() * 1000 - performance.now();

/** Whole milliseconds since the epoch, never less than before. Every time in a run comes from here. */
export function now(): number {
  const elapsed = performance.now();
  const offset = Date.now() - elapsed;
  if (Math.abs(offset - wallOffset) > TOLERANCE_MS) {
    wallOffset = offset;
    addTimeAsleep(elapsed);
  }
  return Math.floor(origin + elapsed);
}

export function nowIso(): string {
  return new Date(now()).toISOString();
}

/** The monotonic clock stands still while the machine sleeps. Its uptime does not, which tells a sleep from a step. */
function addTimeAsleep(elapsed: number): void {
  const asleep = uptime() * 1000 - elapsed - bootOffset;
  if (asleep < TOLERANCE_MS) return;
  origin += asleep;
  bootOffset += asleep;
}
