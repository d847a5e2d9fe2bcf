// Keeps the real values of a policy's secrets out of what the command is given, and out of the files that it can read.
import { basename, join } from 'node:path';
import { copyMasker } from '../../gate/secrets/copies.ts';
import { entriesOf, fileSize, readRegularFile } from '../../sandbox/paths.ts';

export interface SecretWithPlaceholder {
  name: string;
  value: string;
  placeholder: string;
  file: string | undefined;
}

/** The search must not hold up the start. Files of settings are small and near the top. */
const SEARCH = { folders: 2000, files: 2000, fileBytes: 256 * 1024, depth: 3 };
const HOLDS_NO_SETTINGS = ['.cache', '.npm', 'node_modules', 'objects'];

/** A copy of a secret under another name, or inside a URL, is replaced too. */
export function environmentWithPlaceholders(
  env: NodeJS.ProcessEnv,
  secrets: readonly SecretWithPlaceholder[],
): NodeJS.ProcessEnv {
  const mask = copyMasker(secrets);
  return Object.fromEntries([
    ...Object.entries(env).map(([name, value = '']) => [name, mask(value)]),
    ...secrets.map(({ name, placeholder }) => [name, placeholder]),
  ]);
}

/** The files in these folders and below their dot-folders, as many as are searched, the likeliest first. */
function settingsFiles(tops: string[]): string[] {
  const filesByFolder: string[][] = [];
  const folders = [...new Set(tops)].map((path) => ({ path, depth: 1 }));
  for (const { path, depth } of folders) {
    const entries = entriesOf(path);
    filesByFolder.push(entries.filter((entry) => !entry.isDirectory()).map(({ name }) => join(path, name)));
    if (filesByFolder.length === SEARCH.folders) break;
    if (depth === SEARCH.depth) continue;
    for (const entry of entries) {
      // A link may lead to a folder, as it does where a tool manages the dot-files.
      const mayBeFolder = entry.isDirectory() || entry.isSymbolicLink();
      if (mayBeFolder && (depth > 1 || entry.name.startsWith('.')) && !HOLDS_NO_SETTINGS.includes(entry.name)) {
        folders.push({ path: join(path, entry.name), depth: depth + 1 });
      }
    }
  }
  // Dot-files and small folders come first, so that one folder of logs or downloads cannot use up the search.
  const files = filesByFolder.sort((a, b) => a.length - b.length).flat();
  const dotFiles = files.filter((path) => basename(path).startsWith('.'));
  return [...new Set([...dotFiles, ...files])].slice(0, SEARCH.files);
}

/**
 * Returns, by path, what the command is shown in place of each file that holds a secret: the secret's own file, and any copy
 * near the top of these folders, such as `.env` or `~/.config/gh/hosts.yml`.
 */
export function filesWithPlaceholders(
  secrets: readonly SecretWithPlaceholder[],
  folders: string[],
): Record<string, Buffer> {
  if (secrets.length === 0) return {};
  const mask = copyMasker(secrets);
  const copies = settingsFiles(folders).flatMap((path) => {
    const text = readRegularFile(path, SEARCH.fileBytes) ?? '';
    const masked = mask(text);
    return masked === text ? [] : [[path, Buffer.from(masked, 'latin1')]];
  });
  const sources = secrets.flatMap(({ file, placeholder }) =>
    file && fileSize(file) ? [[file, Buffer.from(`${placeholder}\n`)]] : [],
  );
  return Object.fromEntries([...copies, ...sources]);
}
