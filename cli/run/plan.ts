import { existsSync, realpathSync } from 'node:fs';
import { hostname } from 'node:os';
import { join, resolve } from 'node:path';
import { UsageError } from '../../core/errors.ts';
import { makeFolder } from '../../core/make-folder.ts';
import { packageFile } from '../../core/package-file.ts';
import { DEFAULT_POLICY_FILE, type LoadedPolicy } from '../../policy/load.ts';
import { socketsToMask } from '../../sandbox/masked-sockets.ts';
import { contains, fileSize, realPaths } from '../../sandbox/paths.ts';
import type { SandboxPlan } from '../../sandbox/protocol.ts';
import { homeFolders, ownHome } from '../../sandbox/root.ts';
import { keysFolder, runsFolder } from '../../store/run-files.ts';
import type { RunFlags } from './flags.ts';
import type { HostPorts } from './host-ports.ts';
import { filesWithPlaceholders, type SecretWithPlaceholder } from './secrets.ts';

/** These paths name a descriptor of whichever process opens them, so the init would find another file there. */
const OWN_DESCRIPTOR = /^\/(dev\/(stdin$|fd\/)|proc\/self\/)/;
const OWN_CODE = ['package.json', 'dist', 'node_modules', 'policy/data', 'attribution/profiles'];

const isFile = (path: string): boolean => fileSize(path) !== undefined;
const privateFolders = (dataDir: string): string[] => [runsFolder(dataDir), keysFolder(dataDir)];

/** Every file that configures this run, or would configure the next one started here. Some may not exist. */
export function configurationFiles(flags: RunFlags, policy: LoadedPolicy): string[] {
  const named = [DEFAULT_POLICY_FILE, flags.criteria, flags.profile].flatMap((path) => (path ? resolve(path) : []));
  return [...new Set([...policy.files, ...named])];
}

function realPathsOf(flag: string, paths: string[] = []): string[] {
  const missing = paths.find((path) => !existsSync(path));
  if (missing !== undefined) throw new UsageError(`${flag}: ${resolve(missing)} does not exist.`);
  return paths.map((path) => realpathSync.native(path));
}

/** The working folder cannot be hidden, because the command has to start in it. */
function hiddenPaths(paths: string[] | undefined): string[] {
  const hidden = realPathsOf('--hide', paths);
  const around = hidden.find((path) => contains(path, process.cwd()));
  if (around !== undefined) throw new UsageError(`--hide: ${around} holds the working folder. Start from another.`);
  return hidden;
}

/** Replaces a descriptor's path with that of its file. A pipe has none, and is left out. */
function pathsForInit(path: string): string[] {
  return OWN_DESCRIPTOR.test(path) ? realPaths([path]) : [path];
}

/** The runs and keys of this run's store. They are made now, since only a folder that exists can be hidden. */
export function storeFolders({ data }: RunFlags): string[] {
  const folders = privateFolders(resolve(data));
  try {
    for (const folder of folders) makeFolder(folder, 0o700);
  } catch {
    // The store itself reports that it cannot be written.
  }
  return folders;
}

/** `--data` may name one store while another, with the user's signing key, lies in a usual place. */
function otherStoreFolders(): string[] {
  const stateFolders = [
    process.env.XDG_STATE_HOME,
    ...homeFolders().map((home) => join(home, '.local/state')),
    '/var/lib',
  ];
  return stateFolders.flatMap((folder) => (folder ? privateFolders(resolve(folder, 'outgate')) : []));
}

const installedIn = (root: string): string | undefined => /^(.*?)\/node_modules\//.exec(root)?.[1];
const hasOwnDependencies = (root: string): boolean => existsSync(join(root, 'node_modules/koffi'));

/** Whether outgate belongs to the project in the working folder, whose installs must be able to replace it. */
export function isProjectDependency(root = packageFile('.'), workingFolder = process.cwd()): boolean {
  const project = installedIn(root);
  if (project === undefined) return false;
  return contains(project, workingFolder) || (contains(workingFolder, project) && !hasOwnDependencies(root));
}

/** outgate's code and dependencies. They run outside the sandbox, and decide what a later `check` says. */
export function ownCode(root = packageFile('.'), workingFolder = process.cwd()): string[] {
  if (isProjectDependency(root, workingFolder)) return [];
  const shared = hasOwnDependencies(root) ? undefined : installedIn(root);
  return shared === undefined ? OWN_CODE.map((path) => join(root, path)) : [join(shared, 'node_modules')];
}

/** A name for this machine means the sandbox, unless a rule allows it: such a rule asks for the machine itself. */
export function meansSandbox({ policy }: LoadedPolicy, name: string): boolean {
  return policy.decideLookup(name.toLowerCase()).verdict !== 'allow';
}

export function planSandbox(
  flags: RunFlags,
  policy: LoadedPolicy,
  hostPorts: HostPorts,
  secrets: readonly SecretWithPlaceholder[],
): SandboxPlan {
  return {
    hostPorts: hostPorts.endpoints,
    hostname: meansSandbox(policy, hostname()) ? hostname() : undefined,
    queriesMayWait: flags.ask,
    readOnly: [...configurationFiles(flags, policy).flatMap(pathsForInit).filter(isFile), ...ownCode()],
    hidden: [...storeFolders(flags), ...otherStoreFolders(), ...hiddenPaths(flags.hide)],
    replaced: filesWithPlaceholders(
      secrets.map((secret) => ({ ...secret, file: secret.file && pathsForInit(secret.file)[0] })),
      [process.cwd(), ...ownHome()],
    ),
    masked: socketsToMask(process.env),
    unmasked: realPathsOf('--unmask', flags.unmask),
    sshAgent: process.env.SSH_AUTH_SOCK,
  };
}
