// The system's own files that must differ inside: name resolution, the kernel's controls and the raw disks.
import { accessSync, constants, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { INSIDE_IPV4 } from '../network/rules.ts';
import { contains, entriesOf, fileSize, ifThere } from '../paths.ts';
import type { SandboxPlan } from '../protocol.ts';
import { type Access, makeReadOnly, mountTable, remountReadOnly, replaceFile } from './mounts.ts';

const SSH_INCLUDES = '/etc/ssh/ssh_config.d';
/** Root needs no capability to write these, and some start programs on the host. */
const PROC_CONTROLS = ['/proc/sys', '/proc/sysrq-trigger'];
/** These character devices pass commands to a disk. */
const DISK_CONTROLLER = /^(sg|ng|nvme)\d/;

const isRoot = (): boolean => process.getuid?.() === 0;
const read = (path: string): string => ifThere(() => readFileSync(path, 'utf8')) ?? '';

/** A mount over a path, which is made again if the host replaces the file beneath it. */
export interface Cover {
  path: string;
  apply(): void;
}

function rewritten(path: string, rewrite: (text: string) => string, access?: Access): Cover {
  const text = rewrite(read(path));
  return { path, apply: () => replaceFile(path, text, access) };
}

/** The host's search list and options still apply, so that short names work as they do outside. */
function resolverSettings(original: string, queriesMayWait: boolean): string {
  // glibc waits at most 30 s for each attempt, and musl 60 s for all.
  const longTimeout = queriesMayWait ? ['options timeout:60 attempts:3'] : [];
  return ['nameserver 127.0.0.1', ...(original.match(/^(search|domain|options)\s.*/gm) ?? []), ...longTimeout, ''].join(
    '\n',
  );
}

/** A host that leaves DNS to systemd-resolved alone would have no way to the stub. */
function withDnsSource(switches: string): string {
  return switches.replace(/^hosts:(?![^#\n]*\bdns\b).*/m, 'hosts: files myhostname dns');
}

/** Outside, the machine's name may stand for its network address, or be left to DNS. Inside it means the sandbox. */
function ownName(hostname: string | undefined): Cover[] {
  if (!hostname) return [];
  const namesIt = (line: string): boolean =>
    line.replace(/#.*/, '').toLowerCase().split(/\s+/).includes(hostname.toLowerCase());
  const isElsewhere = (line: string): boolean => namesIt(line) && !/^\s*(127\.|::1\s)/.test(line);
  const lines = read('/etc/hosts').split('\n');
  if (lines.some(namesIt) && !lines.some(isElsewhere)) return [];
  const inside = lines.some(namesIt)
    ? lines.map((line) => (isElsewhere(line) ? line.replace(/\S+/, INSIDE_IPV4) : line))
    : [...lines, `${INSIDE_IPV4} ${hostname}`, ''];
  // Builds that run as root add their own names to this file.
  return [rewritten('/etc/hosts', () => inside.join('\n'), isRoot() ? 'writable' : 'read-only')];
}

/** Inside, root's files appear to be nobody's, and ssh refuses to start if an included file has such an owner. */
function sshIncludes(): Cover[] {
  if (isRoot()) return [];
  return entriesOf(SSH_INCLUDES)
    .map(({ name }) => join(SSH_INCLUDES, name))
    .filter((path) => fileSize(path) !== undefined)
    .map((path) => rewritten(path, (text) => text));
}

/** Whoever can open a disk can read and change every file on it, whatever is mounted over them. */
function rawDisks(): Cover[] {
  return ['/dev', '/dev/mapper']
    .flatMap((folder) =>
      entriesOf(folder)
        .filter((entry) => entry.isBlockDevice() || DISK_CONTROLLER.test(entry.name))
        .map(({ name }) => join(folder, name)),
    )
    .filter((path) => ifThere(() => accessSync(path, constants.R_OK) ?? true))
    .map((path) => ({ path, apply: () => replaceFile(path, '') }));
}

export function systemCovers({ hostname, queriesMayWait = false }: SandboxPlan): Cover[] {
  return [
    rewritten('/etc/resolv.conf', (text) => resolverSettings(text, queriesMayWait)),
    rewritten('/etc/nsswitch.conf', withDnsSource),
    ...ownName(hostname),
    ...sshIncludes(),
    ...rawDisks(),
  ];
}

/** A user's own cgroups would let the command freeze or kill outgate. Root could do more through the rest of /sys. */
export function lockKernelControls(): void {
  const top = isRoot() ? '/sys' : '/sys/fs/cgroup';
  for (const { point } of mountTable()) {
    // A mount that another has covered is still in the table.
    if (contains(top, point)) ifThere(() => remountReadOnly(point));
  }
  if (isRoot()) for (const path of PROC_CONTROLS.filter(existsSync)) makeReadOnly(path);
}
