// The newest start of each name is marked by an empty file, which even a full disk has room for. Where a run never got
// its own file or has lost it, the mark keeps `latest` and the name from meaning the run before.
import { createHash } from 'node:crypto';
import { accessSync, constants, existsSync, readdirSync, rmSync, statfsSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { makeFolder } from '../core/make-folder.ts';

const START_FILE = /^(\d{8}T\d{9}Z-(.+)\.db)\.([0-9a-f]{16})$/;

export interface RunStart {
  id: string;
  /** Where the run's file should be. */
  path: string;
  nameDigest: string;
  marker: string;
}

const startsFolder = (runsFolder: string): string => join(runsFolder, '.starts');

/** A name may be too long for a file's name, or hold a slash. */
export function digestOfName(name = ''): string {
  return createHash('sha256').update(name).digest('hex').slice(0, 16);
}

/** Newest first. A store that an earlier release wrote, or that was copied together, has none. */
export function listStarts(runsFolder: string): RunStart[] {
  const folder = startsFolder(runsFolder);
  return (existsSync(folder) ? readdirSync(folder) : [])
    .sort()
    .reverse()
    .flatMap((entry) => {
      const [, file, id, nameDigest] = START_FILE.exec(entry) ?? [];
      return file && id && nameDigest
        ? { id, path: join(runsFolder, file), nameDigest, marker: join(folder, entry) }
        : [];
    });
}

/** Marks the start of the run whose file will be at `path`, in place of the earlier start of that name. */
export function markStart(path: string, name: string | undefined): void {
  const [runsFolder, nameDigest] = [dirname(path), digestOfName(name)];
  try {
    const earlier = listStarts(runsFolder).filter((start) => start.nameDigest === nameDigest && start.path < path);
    makeFolder(startsFolder(runsFolder), 0o700);
    writeFileSync(join(startsFolder(runsFolder), `${basename(path)}.${nameDigest}`), '', { mode: 0o600 });
    for (const { marker } of earlier) rmSync(marker, { force: true });
  } catch {
    // The run's first write meets the same trouble, and reports it.
  }
}

/** Where this is false, a `run` that failed to start has left no marker. */
export function canMarkStart(runsFolder: string): boolean {
  try {
    accessSync(runsFolder, constants.W_OK);
    const { files, ffree } = statfsSync(runsFolder);
    // A file system with no fixed number of inodes reports none.
    return files === 0 || ffree > 0;
  } catch {
    return false;
  }
}

export function forgetStart(path: string): void {
  for (const start of listStarts(dirname(path))) if (start.path === path) rmSync(start.marker, { force: true });
}
