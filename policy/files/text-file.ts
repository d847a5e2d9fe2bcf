import { closeSync, openSync, readSync, statSync } from 'node:fs';
import { getBOMEncoding, legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { errorCode, errorMessage, UsageError } from '../../core/errors.ts';

/** Room for some 400,000 rules, yet a wrong path such as a disk image is turned down at once. */
export const MAX_FILE_BYTES = 16 * 1024 * 1024;
const CHUNK_BYTES = 64 * 1024;

const CAUSES: Record<string, string> = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a directory',
  EACCES: 'permission denied',
};

/** A file that people edit, as text with `\n` line ends, whether it is UTF-8, or UTF-16 with a byte order mark. */
export function readText(path: string): string {
  return decode(readBytes(path), path).replace(/\r\n?/g, '\n');
}

/** The text with its own line ends, and the way to store an edit of it in the file's own encoding. */
export function readForEditing(path: string): { text: string; encode(text: string): Buffer } {
  const bytes = readBytes(path);
  const encoding = getBOMEncoding(bytes);
  const encode = (text: string) => {
    const encoded = Buffer.from(encoding ? `\ufeff${text}` : text, encoding?.startsWith('utf-16') ? 'utf16le' : 'utf8');
    return encoding === 'utf-16be' ? encoded.swap16() : encoded;
  };
  const text = decode(bytes, path);
  if (encode(text).equals(bytes)) return { text, encode };
  throw new UsageError(`Cannot change ${path}: some of it is not UTF-8, and would be lost. Save it as UTF-8.`);
}

function decode(bytes: Buffer, path: string): string {
  const text = legacyHookDecode(bytes);
  if (text.includes('\0')) throw new UsageError(`Cannot read ${path}: it is not text. Save it as UTF-8.`);
  return text;
}

function readBytes(path: string): Buffer {
  try {
    return readBounded(path);
  } catch (error) {
    throw new UsageError(`Cannot read ${path}: ${CAUSES[errorCode(error) ?? ''] ?? errorMessage(error)}.`);
  }
}

/** A file's version changes with every edit. Links are followed, so it also changes when one is pointed at another file. */
export function versionOf(path: string): string {
  try {
    const stats = statSync(path, { bigint: true });
    return stats.isFile() ? `${stats.dev} ${stats.ino} ${stats.size} ${stats.ctimeNs} ${stats.mtimeNs}` : 'not a file';
  } catch {
    return 'missing';
  }
}

/** A pipe, such as `--policy <(…)`, cannot be read twice: the second read is empty or blocks. */
export function isPipe(path: string): boolean {
  try {
    const stats = statSync(path, { bigint: true });
    return !stats.isFile() && !stats.isDirectory();
  } catch {
    return false;
  }
}

/** Counts as it reads, since a pipe or a device has no size to ask for. */
function readBounded(path: string): Buffer {
  const file = openSync(path, 'r');
  try {
    const chunks: Buffer[] = [];
    for (let total = 0; total <= MAX_FILE_BYTES; ) {
      const chunk = Buffer.allocUnsafe(CHUNK_BYTES);
      const length = readSync(file, chunk);
      if (length === 0) return Buffer.concat(chunks);
      chunks.push(chunk.subarray(0, length));
      total += length;
    }
    throw new Error(`it is larger than the limit of ${MAX_FILE_BYTES / 1024 / 1024} MiB`);
  } finally {
    closeSync(file);
  }
}
