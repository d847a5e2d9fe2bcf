// Changes a file that people edit, so that no reader sees half of the change and no other edit is lost.
import fs from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { errorCode, errorMessage, UsageError } from '../../core/errors.ts';
import { readForEditing, versionOf } from './text-file.ts';

const LOCK_RETRY_MS = 50;

/** Saves the `edited` text that `edit` returns, with the file's encoding, mode and owner. A link to it stays a link. */
export async function editText<T extends { edited: string }>(
  path: string,
  edit: (text: string) => T,
  lockTimeoutMs: number,
): Promise<T> {
  const file = withCause(path, () => fs.realpathSync(path));
  const stats = withCause(path, () => {
    fs.accessSync(file, fs.constants.W_OK);
    return fs.statSync(file);
  });
  if (!stats.isFile()) throw new UsageError(`Cannot change ${path}: it is not a regular file.`);

  // As in git, the new file is also the lock.
  const lock = `${file}.lock`;
  const descriptor = await acquire(lock, path, lockTimeoutMs);
  let isRenamed = false;
  try {
    const version = versionOf(file);
    const { text, encode } = readForEditing(path);
    const result = edit(text);
    if (result.edited === text) return result;
    withCause(path, () => {
      const bytes = encode(result.edited);
      fs.writeFileSync(descriptor, bytes);
      // A service must still be able to read its policy after root has edited it.
      fs.fchownSync(descriptor, process.getuid?.() === 0 ? stats.uid : -1, mayTakeGroup(stats.gid) ? stats.gid : -1);
      fs.fchmodSync(descriptor, stats.mode);
      fs.fsyncSync(descriptor);
      if (versionOf(file) !== version) throw new Error('it was edited meanwhile. Try again');
      if (isMounted(file)) return overwrite(file, bytes);
      fs.renameSync(lock, file);
      isRenamed = true;
    });
    return result;
  } finally {
    fs.closeSync(descriptor);
    if (!isRenamed) fs.rmSync(lock, { force: true });
  }
}

/**
 * Whether any process has this one file mounted. A rename would detach the read-only mount that keeps a sandboxed
 * command from its policy, and would leave a container with the old file.
 */
function isMounted(file: string): boolean {
  const escaped = file.replace(
    /[ \t\n\\]/g,
    (character) => `\\${character.charCodeAt(0).toString(8).padStart(3, '0')}`,
  );
  const processes = fs.existsSync('/proc/self') ? fs.readdirSync('/proc').filter((name) => /^\d+$/.test(name)) : [];
  return processes.some((pid) =>
    mountsOf(pid).some((line) => {
      // The source is given from the root of its file system, which may be mounted anywhere.
      const [, , , source = '/', target] = line.split(' ');
      return target === escaped || escaped.endsWith(source);
    }),
  );
}

function mountsOf(pid: string): string[] {
  try {
    return fs.readFileSync(`/proc/${pid}/mountinfo`, 'utf8').split('\n');
  } catch {
    return []; // The process has ended.
  }
}

/** In one write, and never empty on the way. The lock file holds a whole copy until this is done. */
function overwrite(file: string, bytes: Buffer): void {
  fs.writeFileSync(file, bytes, { flag: 'r+', flush: true });
  fs.truncateSync(file, bytes.length);
}

async function acquire(lock: string, path: string, timeoutMs: number): Promise<number> {
  for (let waited = 0; ; waited += LOCK_RETRY_MS) {
    try {
      return fs.openSync(lock, 'wx', 0o600);
    } catch (error) {
      if (errorCode(error) !== 'EEXIST') throw cannotChange(path, error);
      if (waited >= timeoutMs)
        throw new UsageError(
          `Cannot change ${path}: another edit holds ${lock}. If none is under way, remove that file.`,
        );
    }
    await sleep(LOCK_RETRY_MS);
  }
}

function mayTakeGroup(group: number): boolean {
  return process.getuid?.() === 0 || (process.getgroups?.().includes(group) ?? false);
}

/** Turns a failure of the file system into a message for the user. */
export function withCause<T>(path: string, step: () => T): T {
  try {
    return step();
  } catch (error) {
    throw cannotChange(path, error);
  }
}

function cannotChange(path: string, error: unknown): UsageError {
  const causes: Record<string, string> = {
    ENOENT: 'there is no such file. Write one with "outgate init"',
    EACCES: 'permission to write it, or its folder, is denied',
    EROFS: 'it is on a read-only file system',
  };
  return new UsageError(`Cannot change ${path}: ${causes[errorCode(error) ?? ''] ?? errorMessage(error)}.`);
}
