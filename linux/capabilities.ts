import { readFileSync } from 'node:fs';

/** Each as its bit in a capability set. */
export const CAPABILITY = {
  chown: 1n << 0n,
  dacOverride: 1n << 1n,
  fowner: 1n << 3n,
  fsetid: 1n << 4n,
  kill: 1n << 5n,
  setgid: 1n << 6n,
  setuid: 1n << 7n,
  netAdmin: 1n << 12n,
  netRaw: 1n << 13n,
  sysChroot: 1n << 18n,
  sysAdmin: 1n << 21n,
  auditWrite: 1n << 29n,
  setfcap: 1n << 31n,
};

export function capabilityMask(...names: (keyof typeof CAPABILITY)[]): bigint {
  return names.reduce((mask, name) => mask | CAPABILITY[name], 0n);
}

/** Those of this process. It reads /proc, so that asking does not load the system-call bindings. */
export function effectiveCapabilities(): bigint {
  if (process.platform !== 'linux') return 0n;
  return BigInt(`0x${/^CapEff:\s*(\w+)/m.exec(readFileSync('/proc/self/status', 'latin1'))?.[1] ?? '0'}`);
}
