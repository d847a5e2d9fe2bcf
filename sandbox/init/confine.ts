// Restrictions that the init puts on its own main thread, for every process that it starts to inherit.
import { fstatSync } from 'node:fs';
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
const CAP_NET_RAW = 13;
const CAP_SYS_ADMIN = 21;

const FD_CLOEXEC = 1;

const prctl = (option: number, value: number, pointer = 0n): number => libc('prctl', option, value, pointer, 0, 0);

/** After this no program that is started gets a capability: not as root, not set-uid, not from its file. */
function dropCapabilities(): void {
  prctl(PR_SET_NO_NEW_PRIVS, 1);
  prctl(PR_SET_SECUREBITS, NO_ROOT_AND_LOCKED);
  for (let capability = 0; tryLibc('prctl', PR_CAPBSET_READ, capability, 0, 0, 0) >= 0; capability++) {
    // The kernel will not start a `ping` whose file asks for a capability outside this set. It still does not get it.
    if (capability !== CAP_NET_RAW) prctl(PR_CAPBSET_DROP, capability);
  }
  // The init keeps one, to renew its mounts. With the inheritable set empty, it passes nothing on.
  const [effective, permitted, inheritable] = [1 << CAP_SYS_ADMIN, 1 << CAP_SYS_ADMIN, 0];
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

export function confine(): void {
  withholdDescriptors();
  // No tracing of the init, and no reading of its memory or descriptors.
  prctl(PR_SET_DUMPABLE, 0);
  dropCapabilities();
  filterSystemCalls();
  // The command cannot name a process outside, but it shares a process group with outgate, which `kill 0` reaches.
  if (landlockScopesSignals()) scopeSignals();
}
