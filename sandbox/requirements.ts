// Why a sandbox cannot be built on this machine, and what to do about it.
import { accessSync, constants, existsSync, readFileSync, realpathSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';

/** The exit code of `run` when the command was never started for want of a sandbox. */
export const EXIT_NO_SANDBOX = 125;

export class SandboxError extends Error {
  override readonly name = 'SandboxError';
  readonly fix: string;

  constructor(cause: string, fix: string) {
    super(cause);
    this.fix = fix;
  }
}

const PACKAGES = {
  unshare: { apt: 'util-linux', dnf: 'util-linux' },
  ip: { apt: 'iproute2', dnf: 'iproute' },
  nft: { apt: 'nftables', dnf: 'nftables' },
};
export const PROGRAMS = Object.keys(PACKAGES) as (keyof typeof PACKAGES)[];

/** An ordinary user's PATH often leaves these out. */
const SYSTEM_FOLDERS = ['/usr/sbin', '/sbin'];

export const LOAD_MODULES =
  'sudo modprobe -a nf_tables nft_chain_nat nft_redir nft_ct nft_log nft_reject_inet nfnetlink_log nf_conntrack_netlink';
const WITHOUT_SANDBOX = '`outgate run --no-sandbox` sets the proxy variables alone, and isolates nothing.';

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

export function checkSystem(): void {
  if (process.platform === 'linux' && ['x64', 'arm64'].includes(process.arch)) return;
  throw new SandboxError(
    `the sandbox needs Linux on x64 or arm64, and this is ${process.platform} on ${process.arch}`,
    `Use a Linux machine or the Compose stack. ${WITHOUT_SANDBOX}`,
  );
}

export function findProgram(name: keyof typeof PACKAGES): string {
  const folders = [...(process.env.PATH ?? '').split(':').filter(isAbsolute), ...SYSTEM_FOLDERS];
  const path = folders.map((folder) => join(folder, name)).find(isExecutable);
  if (path) return path;
  const { apt, dnf } = PACKAGES[name];
  const install = existsSync('/usr/bin/dnf') ? `dnf install ${dnf}` : `apt-get install ${apt}`;
  throw new SandboxError(`\`${name}\` is not installed`, `sudo ${install}`);
}

function readSetting(name: string): string | undefined {
  const path = `/proc/sys/${name.replaceAll('.', '/')}`;
  return existsSync(path) ? readFileSync(path, 'utf8').trim() : undefined;
}

function appArmorFix(): string {
  const profile = `abi <abi/4.0>, profile outgate "${realpathSync(process.execPath)}" flags=(unconfined) { userns, }`;
  return [
    'Let this Node binary create them:',
    `  echo '${profile}' | sudo tee /etc/apparmor.d/outgate`,
    '  sudo apparmor_parser -r /etc/apparmor.d/outgate',
    'Or lift the limit for every program, until the next boot:',
    '  sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0',
  ].join('\n');
}

/** Reads the cause from what `unshare` or the init printed as it gave up, and from the kernel's settings. */
export function diagnose(output: string, setting = readSetting): SandboxError {
  const said = output.trim().split('\n')[0] || "the sandbox's init is gone, and gave no cause";
  const because = (cause: string, fix: string): SandboxError => new SandboxError(`${cause} (${said})`, fix);
  const isRefusal = /not permitted|permission denied|EPERM|EACCES/i.test(said);

  if (/unrecognized option/.test(said)) {
    return because('`unshare` is too old, or is not from util-linux', 'Install util-linux 2.35 or later.');
  }
  if (isRefusal && setting('kernel.apparmor_restrict_unprivileged_userns') === '1') {
    return because('AppArmor limits user namespaces', appArmorFix());
  }
  if (isRefusal && setting('kernel.unprivileged_userns_clone') === '0') {
    return because('user namespaces are turned off', 'sudo sysctl kernel.unprivileged_userns_clone=1');
  }
  if (/No space left/.test(said)) {
    const kind = ['net', 'mnt', 'pid'].find((kind) => setting(`user.max_${kind}_namespaces`) === '0') ?? 'user';
    return because(`no more ${kind} namespaces are allowed`, `sudo sysctl user.max_${kind}_namespaces=16384`);
  }
  if (/^(nft:|a netfilter request|socket failed)/.test(said)) {
    return because('the kernel would not take the packet rules', LOAD_MODULES);
  }
  if (isRefusal) {
    return because(
      'namespaces are not permitted here, as is usual inside a container or another sandbox',
      'Run outgate on the host, or use the Compose stack. Under Docker, start the container with\n' +
        '  --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined',
    );
  }
  return new SandboxError(said, `\`outgate doctor\` checks each thing that the sandbox needs. ${WITHOUT_SANDBOX}`);
}
