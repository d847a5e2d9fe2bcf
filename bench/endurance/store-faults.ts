import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { errorCode } from '../../core/errors.ts';
import { Database } from '../../store/database.ts';
import { nextText } from './clients.ts';
import type { Harness, StoredRun } from './harness.ts';

/** More than the store's queue holds, or few enough that all of them wait in it. */
const namesInOutage = (harness: Harness): number => harness.scale(150_000, 3_000);

export async function fullDisk(harness: Harness): Promise<void> {
  const disk = await mountSmallDisk(harness);
  await harness.start();
  const before = await harness.settle();
  fillUp(`${disk}/filler`);
  await harness.flood(namesInOutage(harness));
  await harness.checkWarned('that the disk is full', /cannot be written: .*full/);
  await harness.checkEnforcement('on a full disk');
  harness.check('what was stored before can still be read', (await harness.countEvents()) >= before.stored);
  rmSync(`${disk}/filler`);
  await checkRecovery(harness);
}

export async function lockedStore(harness: Harness): Promise<void> {
  await harness.start();
  const before = await harness.settle();
  const otherProgram = new Database(before.file);
  otherProgram.exec('BEGIN EXCLUSIVE');
  await harness.flood(namesInOutage(harness));
  await harness.checkWarned('of the lock', /cannot be written: .*locked/);
  await harness.checkEnforcement('under the lock');
  harness.check('what was stored before can still be read', (await harness.countEvents()) === before.stored);
  otherProgram.close();
  await checkRecovery(harness);
}

export async function corruptStore(harness: Harness): Promise<void> {
  const [whole, earlier] = [await endedRun(harness), await endedRun(harness)];
  const garbage = overwrite(earlier.file);
  await harness.start();
  await harness.flood(1_000);
  const { file } = await harness.settle();
  // Until a checkpoint the events are in the log beside the file, where damage to the file would not reach them.
  const otherProgram = new Database(file);
  otherProgram.exec('PRAGMA wal_checkpoint(TRUNCATE)');
  otherProgram.close();
  overwrite(file);
  await harness.checkWarned('that the live run was damaged', /is damaged, and is kept as/);
  const isKept = readdirSync(dirname(file)).some((name) => name.includes('.damaged-'));
  harness.check('damaged files are kept', isKept && readFileSync(earlier.file).equals(garbage));
  harness.check('another run in the store is whole', (await harness.countEvents(whole.id)) === whole.stored);
}

export async function killedMidWrite(harness: Harness): Promise<void> {
  // The promise is a second. The quick version runs beside other tests, which can hold up a thread for longer.
  const promisedMs = harness.scale(1_000, 3_000);
  const rounds = harness.scale(10, 1);
  const outcomes: boolean[] = [];
  for (let round = 0; round < rounds; round++) {
    const outgate = await harness.start();
    const progress = [{ time: 0, decisions: (await harness.settle()).stored }];
    for (
      const deadline = Date.now() + promisedMs + 500 + round * 137;
      Date.now() < deadline;
      await sleep(harness.scale(0, 50))
    ) {
      const decisions = (progress.at(-1)?.decisions ?? 0) + (await harness.flood(100));
      progress.push({ time: Date.now(), decisions });
    }
    const due = progress.findLast(({ time }) => time <= Date.now() - promisedMs)?.decisions ?? 0;
    await outgate.stop('SIGKILL');
    const run = await harness.storedRun();
    outcomes.push(
      run?.state === 'interrupted' && run.stored >= due && run.stored === (await harness.countEvents()) && isSound(run),
    );
  }
  const claim = `after kill -9 in a flood the run is sound, reads as interrupted, and holds all that is older than ${promisedMs / 1000} s`;
  harness.check(claim, outcomes.every(Boolean), `${outcomes.filter(Boolean).length} of ${rounds} times`);
  await harness.start();
}

/** A small tmpfs over the data directory, in a namespace that outgate then runs in. Returns a path to it from outside. */
async function mountSmallDisk(harness: Harness): Promise<string> {
  const script = 'mount -t tmpfs -o size=64m tmpfs "$0" && echo mounted && exec cat';
  const mounter = spawn('unshare', ['--user', '--map-root-user', '--mount', 'sh', '-c', script, harness.data]);
  harness.finally(() => mounter.kill());
  await once(mounter, 'spawn');
  if ((await nextText(mounter.stdout)) !== 'mounted\n') throw new Error('mounting a small disk needs user namespaces');
  harness.wrapper = ['nsenter', '--target', String(mounter.pid), '--user', '--mount', '--preserve-credentials'];
  return `/proc/${mounter.pid}/root${harness.data}`;
}

/** The store writes meanwhile, so how much room is left cannot be known beforehand. */
function fillUp(file: string): void {
  try {
    for (;;) appendFileSync(file, Buffer.alloc(2 ** 20));
  } catch (error) {
    if (errorCode(error) !== 'ENOSPC') throw error;
  }
}

async function checkRecovery(harness: Harness): Promise<void> {
  await harness.checkWarned('when writing resumes', /being written again/);
  const { eventsDropped } = await harness.settle();
  if (harness.scale(true, eventsDropped > 0))
    await harness.checkWarned('how many events were lost', new RegExp(`could not take them: ${eventsDropped}\\.`));
}

async function endedRun(harness: Harness): Promise<StoredRun> {
  const outgate = await harness.start();
  const run = await harness.settle();
  await outgate.stop('SIGTERM');
  return run;
}

function overwrite(path: string): Buffer {
  const garbage = Buffer.alloc(statSync(path).size, 'garbage');
  writeFileSync(path, garbage, { flag: 'r+' });
  return garbage;
}

function isSound({ file }: StoredRun): boolean {
  const database = new Database(file);
  const verdict = database.pragma('integrity_check');
  database.close();
  return verdict === 'ok';
}
