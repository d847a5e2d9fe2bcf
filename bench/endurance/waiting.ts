import { setTimeout as sleep } from 'node:timers/promises';

/** Long enough for a machine that is busy with other work. */
export const TIMEOUT_MS = 30_000;

/** Whether the condition came true in time. */
export async function eventually(
  condition: () => boolean | Promise<boolean>,
  timeoutMs = TIMEOUT_MS,
): Promise<boolean> {
  for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; await sleep(100))
    if (await condition()) return true;
  return false;
}

/** Runs `job` for each index, so many at a time. */
export async function inParallel<Result>(
  count: number,
  width: number,
  job: (index: number) => Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  let next = 0;
  const lane = async (): Promise<void> => {
    while (next < count) results.push(await job(next++));
  };
  await Promise.all(Array.from({ length: width }, lane));
  return results;
}
