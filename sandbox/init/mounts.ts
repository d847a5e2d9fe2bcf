// Mounts in the sandbox's own namespace. None of them reaches the host.
import {
  chmodSync,
  closeSync,
  constants,
  copyFileSync,
  fstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { libc, systemError, tryLibc } from '../../linux/libc.ts';
import { ifThere } from '../paths.ts';

const MS_RDONLY = 1;
const MS_NOSUID = 2;
const MS_NODEV = 4;
const MS_NOEXEC = 8;
const MS_INERT = MS_NOSUID | MS_NODEV | MS_NOEXEC;
const MS_REMOUNT = 32;
const MS_BIND = 4096;
const MS_REC = 16_384;
const MS_PRIVATE = 262_144;
const MNT_DETACH = 2;
const O_PATH = 0o10000000;

/** A folder that every system has and nothing needs, borrowed for a moment to make files in. */
const STAGING_FOLDER = '/proc/fs';

export type Access = 'read-only' | 'writable';

/** `root` is the folder of the file system that appears at `point`. */
export function mountTable(): { device: string; root: string; point: string; isUnbindable: boolean }[] {
  const unescaped = (path = ''): string =>
    path.replace(/\\([0-7]{3})/g, (_, octal) => String.fromCharCode(Number.parseInt(octal, 8)));
  const lines = readFileSync('/proc/self/mountinfo', 'utf8').trim().split('\n');
  return lines.map((line) => {
    const [, , device = '', root, point] = line.split(' ');
    return { device, root: unescaped(root), point: unescaped(point), isUnbindable: / unbindable .*- /.test(line) };
  });
}

function mount(source: string, target: string, type: string | null, flags: number, data: string | null = null): void {
  const result = tryLibc('mount', source, target, type, flags, data);
  if (result < 0) throw systemError(`mounting on ${target}`, result);
}

/** Opens the directory entry itself, even where it is a symbolic link or is later covered. */
function openEntry(path: string): { fd: number; target: string } {
  const fd = openSync(path, O_PATH | constants.O_NOFOLLOW);
  return { fd, target: `/proc/self/fd/${fd}` };
}

/** `path` must be a mount point already. */
export function remountReadOnly(path: string): void {
  // Flags that the host set are locked and must be repeated. Only `noexec` would be missed if it were set needlessly.
  const flags = MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOSUID | MS_NODEV;
  if (tryLibc('mount', 'none', path, null, flags, null) < 0) mount('none', path, null, flags | MS_NOEXEC);
}

export function makeReadOnly(path: string): void {
  mount(path, path, null, MS_BIND | MS_REC);
  remountReadOnly(path);
}

/** Puts a file in the place of a file, a socket, a device or a symbolic link, which may dangle. */
export function replaceFile(path: string, content: string | Uint8Array, access: Access = 'read-only'): void {
  const { fd, target } = openEntry(path);
  mount('outgate', STAGING_FOLDER, 'tmpfs', MS_INERT);
  try {
    writeReadable(`${STAGING_FOLDER}/file`, content);
    mount(`${STAGING_FOLDER}/file`, target, null, MS_BIND);
  } finally {
    libc('umount2', STAGING_FOLDER, MNT_DETACH);
    closeSync(fd);
  }
  if (access === 'read-only') remountReadOnly(path);
}

/** Writes a file that all may read, whatever the caller's umask, since root's command may go on under another account. */
export function writeReadable(path: string, content: string | Uint8Array): void {
  writeFileSync(path, content);
  chmodSync(path, 0o644);
}

export function replaceFolder(path: string, access: Access, mode: number): void {
  const flags = MS_INERT | (access === 'read-only' ? MS_RDONLY : 0);
  mount('outgate', path, 'tmpfs', flags, `mode=${(mode & 0o7777).toString(8)}`);
}

/** Covers a folder with a writable copy of its files and links. Its subfolders stay the host's own. */
export function makePrivate(folder: string): void {
  const { fd, target: original } = openEntry(folder);
  const entries = readdirSync(folder, { withFileTypes: true });
  replaceFolder(folder, 'writable', fstatSync(fd).mode);
  for (const entry of entries) {
    const [from, to] = [join(original, entry.name), join(folder, entry.name)];
    if (entry.isSymbolicLink()) symlinkSync(readlinkSync(from), to);
    else if (entry.isFile()) ifThere(() => copyFileSync(from, to));
    else if (entry.isDirectory()) {
      mkdirSync(to);
      mount(from, to, null, MS_BIND | MS_REC);
    }
  }
  closeSync(fd);
}

/**
 * Stops folders and symbolic links from being renamed or removed, which the kernel refuses for a mount point.
 *
 * A visible mount would make `rename` and hard links across it fail. So this process moves into a copy of the whole
 * tree, and the mounts go on the original, out of sight beneath the copy. The caller must enter its working folder again.
 */
export function pin(paths: string[]): void {
  const entries = [...new Set(paths)].toSorted((a, b) => b.length - a.length).map(openEntry);
  moveIntoCopyOfRoot();
  for (const { fd, target } of entries) {
    if (fstatSync(fd).isDirectory()) replaceFolder(target, 'read-only', 0o755);
    else mount('/dev/null', target, null, MS_BIND);
    closeSync(fd);
  }
}

/** The copy is mounted over `/` itself. The kernel counts any other root as a chroot, and refuses user namespaces there. */
function moveIntoCopyOfRoot(): void {
  // One unbindable mount would make the kernel refuse the whole copy.
  for (const { point, isUnbindable } of mountTable())
    if (isUnbindable) tryLibc('mount', 'none', point, null, MS_PRIVATE, null);
  mount('/', '/', null, MS_BIND | MS_REC);
  // `/` still names the original, whereas `..` leads to the topmost mount.
  libc('chroot', '/..');
}
