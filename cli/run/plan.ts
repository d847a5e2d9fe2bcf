import { existsSync, realpathSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { UsageError } from '../../core/errors.ts';
import { makeFolder } from '../../core/make-folder.ts';
import { DEFAULT_POLICY_FILE, type LoadedPolicy } from '../../policy/load.ts';
import { socketsToMask } from '../../sandbox/masked-sockets.ts';
import type { SandboxPlan } from '../../sandbox/protocol.ts';
import { runsFolder } from '../../store/run-files.ts';
import type { RunFlags } from './flags.ts';
import type { HostPorts } from './host-ports.ts';

/** Such a path means another file to each process, and so to the init. */
const OWN_DESCRIPTOR = /^\/(dev\/(stdin$|fd\/)|proc\/self\/)/;

const holds = (outer: string, inner: string): boolean => join(inner, '/').startsWith(join(outer, '/'));

/** Every file that steers this run, or would steer the next one started here. Some may not exist. */
export function steeringFiles(flags: RunFlags, policy: LoadedPolicy): string[] {
  const named = [DEFAULT_POLICY_FILE, flags.criteria, flags.profile].flatMap((path) => (path ? resolve(path) : []));
  return [...new Set([...policy.files, ...named])];
}

function realPathsOf(flag: string, paths: string[] = []): string[] {
  const missing = paths.find((path) => !existsSync(path));
  if (missing !== undefined) throw new UsageError(`${flag}: ${resolve(missing)} does not exist.`);
  return paths.map((path) => realpathSync.native(path));
}

/** A process keeps its working folder even when a folder above is covered, and with it all that lies inside. */
function hiddenPaths(paths: string[] | undefined): string[] {
  const hidden = realPathsOf('--hide', paths);
  const around = hidden.find((path) => holds(path, process.cwd()));
  if (around !== undefined) throw new UsageError(`--hide: ${around} holds the working folder. Start from another.`);
  return hidden;
}

/** The file behind a descriptor. Nothing for a pipe, which has no path. */
function namedAlikeInside(path: string): string[] {
  if (!OWN_DESCRIPTOR.test(path)) return [path];
  try {
    return [realpathSync.native(path)];
  } catch {
    return [];
  }
}

/** A path that is left open takes with it the masked folder that it lies in. */
function maskedPaths(unmasked: string[]): string[] {
  return socketsToMask(process.env)
    .filter((path) => existsSync(path))
    .filter((path) => !unmasked.some((open) => holds(realpathSync.native(path), open)));
}

export function planSandbox(flags: RunFlags, policy: LoadedPolicy, hostPorts: HostPorts): SandboxPlan {
  const store = runsFolder(resolve(flags.data));
  try {
    // Only a folder that exists can be hidden.
    makeFolder(store, 0o700);
  } catch {
    // The store says so itself when it cannot be written, and enforcement goes on.
  }
  return {
    hostPorts: hostPorts.endpoints,
    readOnly: steeringFiles(flags, policy).flatMap(namedAlikeInside),
    hidden: [store, ...hiddenPaths(flags.hide)],
    masked: maskedPaths(realPathsOf('--unmask', flags.unmask)),
  };
}
