// Keeps the real values of a policy's secrets out of what the command is given, and out of the files that it can read.
import { type Dirent, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';

export interface SecretWithPlaceholder {
  name: string;
  value: string;
  placeholder: string;
  file: string | undefined;
}

/** A shorter value would be found by chance in unrelated text. It is replaced only where it stands alone. */
const LEAST_SEARCHED_LENGTH = 8;
/** The search must not hold up the start. Files of settings are small and near the top. */
const SEARCH = { files: 2000, fileBytes: 256 * 1024, depth: 3 };
const HOLDS_NO_SETTINGS = ['.cache', '.npm', 'node_modules', 'objects'];

export function withPlaceholders(text: string, secrets: readonly SecretWithPlaceholder[]): string {
  // One value may be the start of another.
  return secrets
    .toSorted((a, b) => b.value.length - a.value.length)
    .reduce(
      (masked, { value, placeholder }) =>
        value.length >= LEAST_SEARCHED_LENGTH || masked.trim() === value
          ? masked.replaceAll(value, placeholder)
          : masked,
      text,
    );
}

/** A copy of a secret under another name, or inside a URL, is replaced too. */
export function environmentWithPlaceholders(
  env: NodeJS.ProcessEnv,
  secrets: readonly SecretWithPlaceholder[],
): NodeJS.ProcessEnv {
  return Object.fromEntries([
    ...Object.entries(env).map(([name, value = '']) => [name, withPlaceholders(value, secrets)]),
    ...secrets.map(({ name, placeholder }) => [name, placeholder]),
  ]);
}

function entriesOf(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}

/** The files in these folders and below their dot-folders, the nearest first. */
function settingsFiles(tops: string[]): string[] {
  const files: string[] = [];
  const folders = [...new Set(tops)].map((path) => ({ path, depth: 1 }));
  for (const { path, depth } of folders) {
    if (files.length >= SEARCH.files) break;
    for (const entry of entriesOf(path)) {
      const isSearched = depth < SEARCH.depth && (depth > 1 || entry.name.startsWith('.'));
      if (!entry.isDirectory()) files.push(join(path, entry.name));
      else if (isSearched && !HOLDS_NO_SETTINGS.includes(entry.name)) {
        folders.push({ path: join(path, entry.name), depth: depth + 1 });
      }
    }
  }
  // In a large folder, its dot-files are the likeliest.
  const isDotFile = (path: string): number => Number(path.includes('/.'));
  return files.sort((a, b) => isDotFile(b) - isDotFile(a)).slice(0, SEARCH.files);
}

/** Reads bytes as Latin-1, so that a file in any encoding is written back as it was. */
function smallFile(path: string): string {
  try {
    const stats = statSync(path, { bigint: true });
    return stats.isFile() && stats.size <= SEARCH.fileBytes ? readFileSync(path, 'latin1') : '';
  } catch {
    return '';
  }
}

/**
 * By path, what the command is shown in place of each file that holds a secret: the secret's own file, and any copy
 * near the top of these folders, such as `.env` or `~/.config/gh/hosts.yml`.
 */
export function filesWithPlaceholders(
  secrets: readonly SecretWithPlaceholder[],
  folders: string[],
): Record<string, Buffer> {
  if (secrets.length === 0) return {};
  const copies = settingsFiles(folders).flatMap((path) => {
    const text = smallFile(path);
    const masked = withPlaceholders(text, secrets);
    return masked === text ? [] : [[path, Buffer.from(masked, 'latin1')]];
  });
  const sources = secrets.flatMap(({ file, placeholder }) =>
    file && smallFile(file) ? [[file, Buffer.from(`${placeholder}\n`)]] : [],
  );
  return Object.fromEntries([...copies, ...sources]);
}
