import { randomUUID } from 'node:crypto';
import { existsSync, linkSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { errorCode } from './errors.ts';
import { makeFolder } from './make-folder.ts';

/**
 * Reads a key, which is made on first use where only its owner can read it. A new file appears whole or not at all, and
 * of two processes that make it at once, both read the same one.
 */
export function readOrCreatePrivate(path: string, create: () => string): string {
  if (!existsSync(path)) {
    makeFolder(dirname(path), 0o700);
    const draft = `${path}.${randomUUID()}`;
    try {
      writeFileSync(draft, create(), { mode: 0o600, flag: 'wx', flush: true });
      linkSync(draft, path);
    } catch (error) {
      if (errorCode(error) !== 'EEXIST') throw error;
    } finally {
      rmSync(draft, { force: true });
    }
  }
  return readFileSync(path, 'utf8');
}
