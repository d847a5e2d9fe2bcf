// What the command sees of the file system: the host's, but for the policy, the store and the ways out.
import { lstatSync, readdirSync, readFileSync, readlinkSync, realpathSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import type { SandboxPlan } from '../protocol.ts';
import { makeReadOnly, pin, replaceFile, replaceFolder } from './mounts.ts';

/** When the host replaces a file, as editors and network managers do, the kernel drops the mounts on it. */
const RECHECK_INTERVAL_MS = 250;
const SSH_INCLUDES = '/etc/ssh/ssh_config.d';
/** Root needs no capability to write these, and some start programs on the host. */
const KERNEL_SETTINGS = ['/proc/sys', '/proc/sysrq-trigger', '/sys'];
/** A user's own cgroups would let the command freeze or kill outgate. */
const CGROUPS = '/sys/fs/cgroup';

interface Cover {
  path: string;
  apply(): void;
}

/** For paths that may be missing or closed to this user, and so to the command too. */
function ifThere<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

const realPaths = (paths: string[]): string[] => [
  ...new Set(paths.flatMap((path) => ifThere(() => realpathSync.native(path)) ?? [])),
];

function identity(path: string): string | undefined {
  const stats = ifThere(() => lstatSync(path));
  return stats && `${stats.dev} ${stats.ino} ${stats.birthtimeMs}`;
}

/** Every folder and symbolic link that is passed in following an existing path. */
function entriesOnTheWay(path: string): string[] {
  const parent = dirname(path);
  if (parent === path) return [];
  const entry = join(realpathSync.native(parent), path.slice(parent.length));
  const beyond = lstatSync(entry).isSymbolicLink() ? entriesOnTheWay(resolve(dirname(entry), readlinkSync(entry))) : [];
  return [...entriesOnTheWay(parent), entry, ...beyond];
}

function emptied(path: string, access: 'read-only' | 'writable'): Cover {
  const apply = (): void => {
    const stats = lstatSync(path);
    if (stats.isDirectory()) replaceFolder(path, access, stats.mode);
    else replaceFile(path, '');
  };
  return { path, apply };
}

function rewritten(path: string, rewrite: (text: string) => string): Cover {
  const text = rewrite(ifThere(() => readFileSync(path, 'utf8')) ?? '');
  return { path, apply: () => replaceFile(path, text) };
}

/** The host's search list and options still apply, so that short names work as they do outside. */
function resolverSettings(hosts: string): string {
  return ['nameserver 127.0.0.1', ...(hosts.match(/^(search|domain|options)\s.*/gm) ?? []), ''].join('\n');
}

/** A host that leaves DNS to systemd-resolved alone would have no way to the stub. */
function withDnsSource(switches: string): string {
  return switches.replace(/^hosts:(?![^#\n]*\bdns\b).*/m, 'hosts: files myhostname dns');
}

/** Inside, root's files appear to be nobody's, and ssh refuses to start over an included file of such an owner. */
function sshIncludes(): Cover[] {
  if (process.getuid?.() === 0) return [];
  return (ifThere(() => readdirSync(SSH_INCLUDES)) ?? [])
    .map((name) => join(SSH_INCLUDES, name))
    .filter((path) => ifThere(() => statSync(path).isFile()))
    .map((path) => rewritten(path, (text) => text));
}

function kernelControls(): string[] {
  // Under cgroup v1 each controller is a mount of its own.
  const controllers = (ifThere(() => readdirSync(CGROUPS)) ?? [])
    .map((name) => join(CGROUPS, name))
    .filter((path) => ifThere(() => statSync(path).dev !== statSync(CGROUPS).dev));
  return realPaths([...(process.getuid?.() === 0 ? KERNEL_SETTINGS : []), CGROUPS, ...controllers]);
}

function keepInPlace(covers: Cover[]): void {
  const covered = new Map(covers.map((cover) => [cover, identity(cover.path)]));
  setInterval(() => {
    for (const [cover, before] of covered) {
      const now = identity(cover.path);
      if (now === undefined || now === before) continue;
      ifThere(cover.apply);
      covered.set(cover, identity(cover.path));
    }
  }, RECHECK_INTERVAL_MS);
}

export function arrangeFiles(plan: SandboxPlan): void {
  const workingFolder = ifThere(process.cwd);
  const readOnly = plan.readOnly.filter((path) => ifThere(() => statSync(path).isFile()));
  const hidden = plan.hidden.filter((path) => ifThere(() => statSync(path)));
  const guarded = new Set(realPaths([...readOnly, ...hidden]));
  const passed = [...readOnly, ...hidden].flatMap(entriesOnTheWay).filter((entry) => !guarded.has(entry));

  const covers: Cover[] = [
    rewritten('/etc/resolv.conf', resolverSettings),
    rewritten('/etc/nsswitch.conf', withDnsSource),
    ...sshIncludes(),
    ...realPaths(readOnly).map((path) => ({ path, apply: () => makeReadOnly(path) })),
    ...realPaths(hidden).map((path) => emptied(path, 'read-only')),
    ...realPaths(plan.masked).map((path) => emptied(path, 'writable')),
  ];
  // An earlier cover may have taken a later one's path out of sight.
  for (const cover of covers) if (identity(cover.path)) cover.apply();
  for (const path of kernelControls()) makeReadOnly(path);
  pin(passed.filter(identity));

  // The working folder was entered before these mounts were made, and lies beneath them until it is entered again.
  if (workingFolder) ifThere(() => process.chdir(workingFolder));
  keepInPlace(covers);
}
