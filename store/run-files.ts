// Each run is one SQLite file. Processes that share a store therefore never wait for each other, damage stays within one
// run, and a run can be archived or handed over by copying it.
import { existsSync, readdirSync, rmSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { errorCode, errorMessage, UsageError } from '../core/errors.ts';
import { newRunId, type RunFacts } from '../core/run.ts';
import { forgetStart, listStarts, markStart } from './starts.ts';

const RUN_FILE = /^\d{8}T\d{9}Z-(.+)\.db$/;
const TIME_IN_NAME = /^(\d{4})(\d\d)(\d\dT\d\d)(\d\d)(\d\d)(\d{3}Z).*/;

export interface RunFile {
  id: string;
  path: string;
}

/** The message is a whole sentence that names the store and the cause. */
export class UnwritableStore extends UsageError {}

export function runsFolder(directory: string): string {
  return join(directory, 'runs');
}

/** This folder holds private keys and other secrets, and the sandbox hides it. */
export function keysFolder(directory: string): string {
  return join(directory, 'keys');
}

/** The name sorts by start and holds the id, so that finding a run opens no other. */
export function runFilePath(directory: string, { id, startedAt }: Pick<RunFacts, 'id' | 'startedAt'>): string {
  return join(runsFolder(directory), `${new Date(startedAt).toISOString().replace(/[-:.]/g, '')}-${id}.db`);
}

/** The path for a run that starts now. It sorts after every other, even if the wall clock has since been set back. */
export function nextRunFilePath(directory: string, run: Pick<RunFacts, 'id' | 'startedAt'>): string {
  let startedAt = run.startedAt;
  try {
    const [newest] = newestFirst([...listRunFiles(directory), ...listStarts(runsFolder(directory))]);
    const after = newest ? Date.parse(basename(newest.path).replace(TIME_IN_NAME, '$1-$2-$3:$4:$5.$6')) + 1 : 0;
    if (after > Date.parse(startedAt)) startedAt = new Date(after).toISOString();
  } catch {
    // The first write meets the same trouble, and reports it.
  }
  return runFilePath(directory, { id: run.id, startedAt });
}

/** Until a run of that name is recorded, neither the name nor `latest` means an earlier one. */
export function expectRun(directory: string, name: string | undefined): void {
  if (!existsSync(runsFolder(directory))) return;
  markStart(nextRunFilePath(directory, { id: newRunId(), startedAt: new Date().toISOString() }), name);
}

export function newestFirst<File extends RunFile>(files: File[]): File[] {
  return files.sort((a, b) => Number(a.path < b.path) - Number(a.path > b.path));
}

/** Newest first. */
export function listRunFiles(directory: string): RunFile[] {
  const folder = runsFolder(directory);
  try {
    return readdirSync(folder)
      .sort()
      .reverse()
      .flatMap((name) => {
        const id = RUN_FILE.exec(name)?.[1];
        return id ? [{ id, path: join(folder, name) }] : [];
      });
  } catch (error) {
    if (errorCode(error) === 'ENOENT') return [];
    throw new UsageError(`The store in ${directory} cannot be read: ${errorMessage(error)}`);
  }
}

/** A database and the two files that SQLite keeps beside it while it is being written. */
export function withCompanions(path: string): string[] {
  return [path, `${path}-wal`, `${path}-shm`];
}

/** Damaged files that were set aside go too. */
export function removeRunFiles({ path }: Pick<RunFile, 'path'>): void {
  const folder = dirname(path);
  const setAside = readdirSync(folder).filter((name) => name.startsWith(`${basename(path)}.damaged-`));
  for (const file of [...setAside.map((name) => join(folder, name)), ...withCompanions(path)]) {
    rmSync(file, { force: true });
  }
}

/** For a run that is removed on purpose: its name and `latest` then mean the run before it. */
export function removeRun(file: RunFile): void {
  removeRunFiles(file);
  forgetStart(file.path);
}
