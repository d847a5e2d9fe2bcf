// Suits the garbage collector to a relay. Node has no interface for the two V8 settings here other than their flags,
// and a V8 that no longer knows one of them only prints a warning.
import { getHeapStatistics, setFlagsFromString } from 'node:v8';

const CHECK_INTERVAL_MS = 10_000;
/** A collection pauses the proxy, so it has to be worth this much. */
const GROWTH_BYTES = 16 * 2 ** 20;
/** Of one core, over the last interval. */
const IDLE_SHARE = 0.02;
const START_MS = 3000;

export function tuneHeap(): void {
  // From one burst V8 may conclude that a request's objects live long, and from then on put them in its costly old space.
  setFlagsFromString('--no-allocation-site-pretenuring');
  returnMemoryWhenIdle();
}

/**
 * Most of what a start allocates stays in use, which V8 takes as a reason to grow its nursery by some 10 MB.
 * It may grow again afterwards, when traffic calls for it.
 */
export function keepNurserySmallWhileStarting(): void {
  setFlagsFromString('--semi-space-growth-factor=1');
  setTimeout(() => setFlagsFromString('--semi-space-growth-factor=2'), START_MS).unref();
}

/** V8 collects only while it allocates, so after a burst it may keep a heap full of garbage for as long as all is quiet. */
function returnMemoryWhenIdle(): void {
  // Node can be built without the inspector.
  if (!process.features.inspector) return;
  let settled = getHeapStatistics().total_physical_size;
  let activity = performance.eventLoopUtilization();
  setInterval(async () => {
    const isIdle = performance.eventLoopUtilization(activity).utilization < IDLE_SHARE;
    activity = performance.eventLoopUtilization();
    const before = getHeapStatistics().total_physical_size;
    if (!isIdle || before < settled + GROWTH_BYTES) return;
    await collectGarbage();
    const after = getHeapStatistics().total_physical_size;
    // Pages are given back over several collections, so only one that gains nothing settles the size.
    if (after >= before) settled = after;
  }, CHECK_INTERVAL_MS).unref();
}

/** A session inside the process opens no debugging port. */
async function collectGarbage(): Promise<void> {
  const session = new (await import('node:inspector/promises')).Session();
  session.connect();
  await session.post('HeapProfiler.collectGarbage');
  // Disconnecting from inside the reply's own callback would deadlock.
  setImmediate(() => session.disconnect());
}
