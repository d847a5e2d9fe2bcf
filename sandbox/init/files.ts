// What the command sees of the file system: the host's, except for the policy, the store and the sockets that lead out.
import {
  existsSync,
  type FSWatcher,
  lstatSync,
  mkdirSync,
  readdirSync,
  readlinkSync,
  realpathSync,
  rmSync,
  statSync,
  watch,
} from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { contains, ifThere, realPaths } from '../paths.ts';
import type { AddedFiles, SandboxPlan } from '../protocol.ts';
import {
  type Access,
  makePrivate,
  makeReadOnly,
  mountTable,
  pin,
  replaceFile,
  replaceFolder,
  writeReadable,
} from './mounts.ts';
import { MaskedSockets } from './sockets.ts';
import { type Cover, lockKernelControls, systemCovers } from './system-files.ts';

/** A periodic check catches what a file watch misses, as on a network file system or when watches have run out. */
const RECHECK_INTERVAL_MS = 250;

/** Differs once the file at this path has been replaced. */
function identity(path: string): string | undefined {
  const stats = ifThere(() => lstatSync(path));
  return stats && `${stats.dev} ${stats.ino} ${stats.birthtimeMs}`;
}

/** Adds every other path to the same files. A container often has one folder of its host mounted in two places. */
function withAliases(paths: string[]): string[] {
  const mounts = mountTable();
  const aliasesOf = (path: string): string[] =>
    mounts
      .filter(({ point }) => contains(point, path))
      .flatMap(({ device, root, point }) => {
        const onDevice = join(root, relative(point, path));
        return mounts
          .filter((other) => other.device === device && contains(other.root, onDevice))
          .map((other) => join(other.point, relative(other.root, onDevice)));
      })
      .filter((alias) => identity(alias) === identity(path));
  return [...new Set(paths.flatMap((path) => [path, ...aliasesOf(path)]))];
}

/** Every folder and symbolic link that is passed in following an existing path. */
function entriesOnTheWay(path: string): string[] {
  const parent = dirname(path);
  if (parent === path) return [];
  const entry = join(realpathSync.native(parent), path.slice(parent.length));
  const beyond = lstatSync(entry).isSymbolicLink() ? entriesOnTheWay(resolve(dirname(entry), readlinkSync(entry))) : [];
  return [...entriesOnTheWay(parent), entry, ...beyond];
}

function emptied(path: string, access: Access): Cover {
  const apply = (): void => {
    const stats = lstatSync(path);
    if (stats.isDirectory()) replaceFolder(path, access, stats.mode);
    else replaceFile(path, '');
  };
  return { path, apply };
}

/**
 * Makes a mount, and makes it again when the host replaces the file beneath, as editors and network managers do: the
 * kernel drops the mounts on a file that is replaced. Returns the function that checks for that.
 */
function keepInPlace({ path, apply }: Cover): () => void {
  let covered: string | undefined;
  let watcher: FSWatcher | undefined;
  function place(): void {
    watcher?.close();
    // The watch comes first, so that it is on the host's file and not on what covers it.
    watcher = ifThere(() => (statSync(path).isFile() ? watch(path, check).on('error', () => {}) : undefined));
    apply();
    covered = identity(path);
  }
  function check(): void {
    const now = identity(path);
    if (now !== undefined && now !== covered) ifThere(place);
  }
  // An earlier cover may have taken this path out of sight.
  if (identity(path)) place();
  return check;
}

/** A working folder that was entered before the mounts were made lies beneath them, and shows what they cover. */
function enter(folder: string): void {
  try {
    process.chdir(folder);
  } catch {
    throw new Error(`the working folder ${folder} is hidden or closed inside the sandbox. Start from another.`);
  }
}

export function arrangeFiles(plan: SandboxPlan): void {
  const workingFolder = process.cwd();
  const named = [...plan.readOnly, ...plan.hidden, ...Object.keys(plan.replaced ?? {})].filter(existsSync);
  const readOnly = withAliases(realPaths(plan.readOnly));
  const hidden = withAliases(realPaths(plan.hidden));
  const replaced = Object.entries(plan.replaced ?? {}).flatMap(([file, content]) =>
    withAliases(realPaths([file])).map((path) => ({ path, apply: () => replaceFile(path, content) })),
  );
  const guarded = new Set([...readOnly, ...hidden, ...replaced.map(({ path }) => path)]);
  const passed = named.flatMap(entriesOnTheWay).filter((entry) => !guarded.has(entry));

  const sockets = new MaskedSockets(plan);
  const covers: Cover[] = [
    ...systemCovers(plan),
    ...readOnly.map((path) => ({ path, apply: () => makeReadOnly(path) })),
    ...replaced,
    ...hidden.map((path) => emptied(path, 'read-only')),
    ...withAliases(sockets.present()).map((path) => emptied(path, 'writable')),
  ];
  const checks = covers.map(keepInPlace);
  lockKernelControls();
  pin(passed.filter(identity));

  enter(workingFolder);
  setInterval(() => {
    for (const check of checks) check();
  }, RECHECK_INTERVAL_MS);
  sockets.maskNewOnes();
}

/** Shows the command these files, by absolute path. Each goes into a private copy of its nearest existing folder. */
export function addFiles(files: AddedFiles): void {
  const nearestFolder = (path: string): string =>
    existsSync(dirname(path)) ? realpathSync.native(dirname(path)) : nearestFolder(dirname(path));
  // A folder that cannot be read is skipped, since no client inside could read the file either.
  const added = Object.entries(files).filter(([path]) => ifThere(() => readdirSync(nearestFolder(path))));
  // Outer folders go first, since their copies show their subfolders as the host has them.
  for (const folder of [...new Set(added.map(([path]) => nearestFolder(path)))].sort()) makePrivate(folder);
  const umask = process.umask(0o022);
  for (const [path, content] of added) {
    mkdirSync(dirname(path), { recursive: true });
    rmSync(path, { force: true });
    if (content !== null) writeReadable(path, content);
  }
  process.umask(umask);
}
