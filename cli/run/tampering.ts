// Mounts keep the command from the policy and the store, with two gaps. They cannot cover a file that is not there yet,
// and a command with a mount namespace of its own can rename what they cover. These checks keep later commands from being
// fooled by either.
import {
  closeSync,
  lstatSync,
  openSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  renameSync,
  statSync,
} from 'node:fs';
import { dirname } from 'node:path';
import { errorMessage } from '../../core/errors.ts';
import { makeFolder } from '../../core/make-folder.ts';

const exists = (path: string): boolean => lstatSync(path, { throwIfNoEntry: false }) !== undefined;

function contentOf(path: string): string | undefined {
  try {
    // Reading a pipe a second time would wait for ever. Without `bigint`, Node's module loader takes this result for its
    // own, and after a pipe's it stops following links, such as a linked node_modules.
    return statSync(path, { bigint: true }).isFile() ? readFileSync(path, 'latin1') : undefined;
  } catch {
    return undefined;
  }
}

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
  /** Makes an edit of outgate's own, which is no tampering. A change that came before it still is. */
  allowing<Result>(edit: () => Promise<Result>): Promise<Result>;
  /** Call once the command has ended, for a sentence on each file that changed. */
  changes(run: string): string[];
}

/** Call before the command starts. */
export function watchPolicyFiles(files: readonly string[], defaultFile: string): PolicyFileWatch {
  const expected = new Map(files.map((path) => [path, contentOf(path)]));
  const hadDefault = exists(defaultFile);
  const isUnchanged = (path: string) => expected.get(path) === undefined || contentOf(path) === expected.get(path);
  return {
    async allowing(edit) {
      const unchanged = files.filter(isUnchanged);
      const result = await edit();
      for (const path of unchanged) expected.set(path, contentOf(path));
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
