// Suits the garbage collector to a relay.
import { setTimeout as sleep } from 'node:timers/promises';
import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import { tryLibc } from '../../linux/libc.ts';

const START_MS = 1000;
const CHECK_INTERVAL_MS = 10_000;
/** A collection pauses the proxy, so it has to be worth this much. */
const GROWTH_BYTES = 16 * 2 ** 20;
const NEGLIGIBLE_BYTES = 2 ** 20;
/** Of one core, over the last interval. */
const IDLE_SHARE = 0.02;

export function tuneHeap(): void {
  // Once a V8 flag has changed, Node's own modules lose their compiled code and load slowly, so this waits for the start.
  setTimeout(tuneAfterStart, START_MS).unref();
}

function tuneAfterStart(): void {
  // From one burst V8 may conclude that a request's objects live long, and from then on put them in its costly old space.
  // Node has no interface for this but the flag, and a V8 that no longer knows it only prints a warning.
  setFlagsFromString('--no-allocation-site-pretenuring');
  // Node can be built without the inspector.
  if (process.features.inspector) void returnMemoryWhenIdle();
}

/** V8 collects only while it allocates, so after the start or a burst it may keep its garbage for as long as all is quiet. */
async function returnMemoryWhenIdle(): Promise<never> {
  let settled = 0;
  for (let intervalMs = START_MS; ; intervalMs = CHECK_INTERVAL_MS) {
    const activity = performance.eventLoopUtilization();
    await sleep(intervalMs, undefined, { ref: false });
    const isIdle = performance.eventLoopUtilization(activity).utilization < IDLE_SHARE;
    const before = getHeapStatistics().total_physical_size;
    if (!isIdle || before < settled + GROWTH_BYTES) continue;
    await collectGarbage();
    returnFreedPages();
    const after = getHeapStatistics().total_physical_size;
    // Pages are given back over several collections, so only one that gains nothing settles the size.
    if (before - after < NEGLIGIBLE_BYTES) settled = after;
  }
}

/** A session inside the process opens no debugging port. */
async function collectGarbage(): Promise<void> {
  const session = new (await import('node:inspector/promises')).Session();
  session.connect();
  await session.post('HeapProfiler.collectGarbage');
  // Disconnecting from inside the reply's own callback would deadlock.
  setImmediate(() => session.disconnect());
}

/** glibc keeps what the compiler's threads and TLS have freed, which is some 10 MB after the start alone. */
function returnFreedPages(): void {
  try {
    tryLibc('malloc_trim', 0);
  } catch {
    // No other C library has this function.
  }
}
