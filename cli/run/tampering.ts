// Mounts keep the command from the policy and the store, with two gaps. They cannot cover a file that is not there yet,
// and a command with a mount namespace of its own can rename what they cover. These checks keep later commands from being
// fooled by either.
import { closeSync, lstatSync, openSync, readlinkSync, realpathSync, renameSync } from 'node:fs';
import { dirname } from 'node:path';
import { errorMessage } from '../../core/errors.ts';
import { makeFolder } from '../../core/make-folder.ts';
import { readRegularFile } from '../../sandbox/paths.ts';

const exists = (path: string): boolean => lstatSync(path, { throwIfNoEntry: false }) !== undefined;

function setAside(path: string, run: string): string {
  const aside = `${path}.unreviewed-${run}`;
  const what = `${path} appeared while the command ran, and the next run would have obeyed it.`;
  try {
    renameSync(path, aside);
    return `${what} It is now ${aside}: if you trust it, rename it back.`;
  } catch (error) {
    return `${what} It could not be set aside (${errorMessage(error)}): read it before you run again.`;
  }
}

export interface PolicyFileWatch {
  /** Runs an edit that outgate itself makes, so that it is not reported. An earlier change by another still is. */
  allowing<Result>(edit: () => Promise<Result>): Promise<Result>;
  /** Returns a warning for each file that changed. Call it once the command has ended. */
  changes(run: string): string[];
}

/** Call before the command starts. */
export function watchPolicyFiles(files: readonly string[], defaultFile: string): PolicyFileWatch {
  const expected = new Map(files.map((path) => [path, readRegularFile(path)]));
  const hadDefault = exists(defaultFile);
  const isUnchanged = (path: string) =>
    expected.get(path) === undefined || readRegularFile(path) === expected.get(path);
  return {
    async allowing(edit) {
      const unchanged = files.filter(isUnchanged);
      const result = await edit();
      for (const path of unchanged) expected.set(path, readRegularFile(path));
      return result;
    },
    changes: (run) => [
      ...files
        .filter((path) => !isUnchanged(path))
        .map((path) => `${path} changed while the command ran. This run did not reload it: read it before the next.`),
      ...(!hadDefault && exists(defaultFile) ? [setAside(defaultFile, run)] : []),
    ],
  };
}

/**
 * Call before the command starts, with folders of the store. Call the result once it has ended: it puts back each folder
 * that was moved, sets aside whatever took its place, and returns a sentence on each. Linux only.
 */
export function watchFolders(folders: readonly string[]): (run: string) => string[] {
  const held = folders
    .filter(exists)
    .map((folder) => ({ path: realpathSync.native(folder), fd: openSync(folder, 'r') }));
  return (run) =>
    held.flatMap(({ path, fd }) => {
      const now = readlinkSync(`/proc/self/fd/${fd}`);
      closeSync(fd);
      if (now === path) return [];
      try {
        if (exists(path)) renameSync(path, `${path}.unreviewed-${run}`);
        makeFolder(dirname(path), 0o700);
        renameSync(now, path);
        return `${path} was moved while the command ran, and has been put back.`;
      } catch (error) {
        return `${path} was moved while the command ran (${errorMessage(error)}). Do not trust what is there now.`;
      }
    });
}
