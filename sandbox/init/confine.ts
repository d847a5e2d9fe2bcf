// Restrictions that the init puts on its own main thread, for every process that it starts to inherit.
import { fstatSync } from 'node:fs';
import { CAPABILITY } from '../../linux/capabilities.ts';
import { landlockScopesSignals, scopeSignals } from '../../linux/landlock.ts';
import { addressOf, FCNTL, libc, tryLibc } from '../../linux/libc.ts';
import { listNumbered } from '../../linux/proc.ts';
import { INSTRUCTION_BYTES, seccompFilter } from './seccomp.ts';

const PR_SET_DUMPABLE = 4;
const PR_SET_SECCOMP = 22;
const PR_CAPBSET_READ = 23;
const PR_CAPBSET_DROP = 24;
const PR_SET_SECUREBITS = 28;
const PR_SET_NO_NEW_PRIVS = 38;
const SECCOMP_MODE_FILTER = 2;
const NO_ROOT_AND_LOCKED = 0b11;

const CAPABILITY_VERSION_3 = 0x20080522;

const FD_CLOEXEC = 1;

const prctl = (option: number, value: number, pointer = 0n): number => libc('prctl', option, value, pointer, 0, 0);

/** After this no program that is started gets a capability outside `kept`: not as root, set-uid or from its file. */
function dropCapabilities(kept: bigint): void {
  prctl(PR_SET_NO_NEW_PRIVS, 1);
  if (kept === 0n) prctl(PR_SET_SECUREBITS, NO_ROOT_AND_LOCKED);
  // The kernel will not start a `ping` whose file asks for a capability outside the bounding set. It still does not get it.
  const bounding = kept | CAPABILITY.netRaw;
  for (let capability = 0; tryLibc('prctl', PR_CAPBSET_READ, capability, 0, 0, 0) >= 0; capability++) {
    if (!(bounding & (1n << BigInt(capability)))) prctl(PR_CAPBSET_DROP, capability);
  }
  // The init keeps one more, to renew its mounts. That one is in neither the bounding nor the inheritable set.
  const own = Number(kept | CAPABILITY.sysAdmin);
  const [effective, permitted, inheritable] = [own, own, 0];
  libc('capset', Uint32Array.of(CAPABILITY_VERSION_3, 0), Uint32Array.of(effective, permitted, inheritable, 0, 0, 0));
}

function filterSystemCalls(): void {
  const filter = seccompFilter();
  const headerBytes = 16;
  const program = Buffer.concat([Buffer.alloc(headerBytes), filter]);
  program.writeUInt16LE(filter.length / INSTRUCTION_BYTES, 0);
  program.writeBigUInt64LE(addressOf(program.subarray(headerBytes)), 8);
  prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, addressOf(program));
}

/** A socket or folder that was left open belongs to the host's network or mounts. Pipes and files go through. */
function withholdDescriptors(): void {
  const listed = listNumbered('/proc/self/fd');
  for (const fd of listed.filter((fd) => fd > 2 && tryLibc('fcntl', fd, FCNTL.getDescriptorFlags, 0) === 0)) {
    const stats = fstatSync(fd);
    if (!stats.isFIFO() && !stats.isFile()) libc('fcntl', fd, FCNTL.setDescriptorFlags, FD_CLOEXEC);
  }
}

export function confine(keptCapabilities: bigint): void {
  withholdDescriptors();
  // The command must not trace the init, or read its memory or descriptors.
  prctl(PR_SET_DUMPABLE, 0);
  dropCapabilities(keptCapabilities);
  filterSystemCalls();
  // The command cannot name a process outside, but it shares a process group with outgate, which `kill 0` reaches.
  if (landlockScopesSignals()) scopeSignals();
}
