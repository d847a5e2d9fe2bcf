// The wall clock can be stepped at any moment, by NTP, an operator or a restored virtual machine. A run therefore reads
// it once, and counts on from there with the monotonic clock.
import { readFileSync } from 'node:fs';
import { uptime } from 'node:os';

/** A smaller difference between two clocks is noise: the system's uptime comes in whole seconds on some systems. */
const TOLERANCE_MS = 2_000;

/** No clock shows how long a machine was switched off, so that counts for at most this much. */
const LONGEST_DOWNTIME_MS = 7 * 86_400_000;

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

/** One moment by the wall clock and by the machine's uptime, which lets another process see a step in between. */
export interface ClockReading {
  wall: number;
  uptimeMs: number;
  /** Known on Linux only. */
  boot?: string;
}

let bootId: { value?: string } | undefined;

export function readClocks(): ClockReading {
  bootId ??= { value: readBootId() };
  return { wall: Date.now(), uptimeMs: Math.round(uptime() * 1000), boot: bootId.value };
}

function readBootId(): string | undefined {
  try {
    return readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim();
  } catch {
    return undefined;
  }
}

/** How much of the wall clock's advance between two readings may have been a step. Negative for a step back. */
export function unprovenTime(earlier: ClockReading, later: ClockReading): number {
  const advance = later.wall - earlier.wall;
  if (later.boot !== undefined && later.boot === earlier.boot) return advance - (later.uptimeMs - earlier.uptimeMs);
  return Math.max(0, advance - later.uptimeMs - LONGEST_DOWNTIME_MS);
}
