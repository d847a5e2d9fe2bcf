// Reading paths that may be missing or closed to this user, which is no error: the command cannot use them either.
import { type Dirent, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { join } from 'node:path';

/** The result of a file operation, or undefined if it fails. */
export function ifThere<T>(operation: () => T): T | undefined {
  try {
    return operation();
  } catch {
    return undefined;
  }
}

/** Whether `inner` is `outer` or lies below it. */
export function contains(outer: string, inner: string): boolean {
  return join(inner, '/').startsWith(join(outer, '/'));
}

/** The paths that exist, with their links resolved, each once. */
export function realPaths(paths: string[]): string[] {
  return [...new Set(paths.flatMap((path) => ifThere(() => realpathSync.native(path)) ?? []))];
}

export function entriesOf(folder: string): Dirent[] {
  return ifThere(() => readdirSync(folder, { withFileTypes: true })) ?? [];
}

/** Undefined for anything but a regular file. */
export function fileSize(path: string): number | undefined {
  // Without `bigint`, Node's module loader mistakes this result for its own, and after a pipe's it stops following links.
  const stats = ifThere(() => statSync(path, { bigint: true }));
  return stats?.isFile() ? Number(stats.size) : undefined;
}

/** The bytes of a regular file as Latin-1, which keeps any encoding intact. A pipe is never read, since that may block. */
export function readRegularFile(path: string, maxBytes = Number.POSITIVE_INFINITY): string | undefined {
  const size = fileSize(path);
  // Files in /proc claim to be empty, and reading some of them blocks too.
  if (size === 0) return '';
  return size !== undefined && size <= maxBytes ? ifThere(() => readFileSync(path, 'latin1')) : undefined;
}
