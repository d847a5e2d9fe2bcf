// Root's work on files and users, such as `apt-get`, needs every account mapped into the sandbox and a few capabilities.
import { readFileSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { CAPABILITY, capabilityMask, effectiveCapabilities } from '../linux/capabilities.ts';
import { entriesOf, ifThere } from './paths.ts';

/** None of these gives power over the network, the mounts or another process's memory. */
const FOR_FILES_AND_USERS = capabilityMask(
  ...(['chown', 'dacOverride', 'fowner', 'fsetid', 'setfcap', 'sysChroot'] as const),
  ...(['setuid', 'setgid', 'kill', 'auditWrite'] as const),
);

/** The capabilities that the command keeps: none that outgate lacks, and none unless it is root and can map all ids. */
export function keptCapabilities(): bigint {
  const held = process.getuid?.() === 0 ? effectiveCapabilities() : 0n;
  const canMapIds = held & CAPABILITY.setuid && held & CAPABILITY.setgid;
  return canMapIds ? held & FOR_FILES_AND_USERS : 0n;
}

/** Maps each user and group that exists here to itself, in the new user namespace of this process. */
export function mapAllIds(pid: number): void {
  for (const file of ['uid_map', 'gid_map']) {
    const ranges = readFileSync(`/proc/self/${file}`, 'latin1');
    writeFileSync(`/proc/${pid}/${file}`, ranges.replace(/^ *(\d+) +\d+/gm, '$1 $1'));
  }
}

/** The entries of a folder that has one for each account, such as /home, if root could use them. */
export function ofEveryAccount(folder: string, prefix = ''): string[] {
  if (process.getuid?.() !== 0) return [];
  return entriesOf(folder).flatMap(({ name }) => (name.startsWith(prefix) ? join(folder, name) : []));
}

/** Empty for an account with no home, such as a bare user id in a container. */
export function ownHome(): string[] {
  const home = ifThere(homedir);
  return home ? [home] : [];
}

/** The home folders that the command can enter. */
export function homeFolders(): string[] {
  return [...ownHome(), ...ofEveryAccount('/home')];
}
