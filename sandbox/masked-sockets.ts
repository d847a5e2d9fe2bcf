// A Unix socket with a path crosses network namespaces. These belong to services that would act for the command outside.
import { join } from 'node:path';
import { homeFolders, ofEveryAccount } from './root.ts';

/** A masked folder outlasts a restart of its service, so it is preferred to the socket. A final `*` matches sockets. */
function knownPaths(env: NodeJS.ProcessEnv): string[] {
  const uid = process.getuid?.();
  const under = (folders: (string | undefined)[], names: string): string[] =>
    folders.flatMap((folder) => (folder ? names.split(' ').map((name) => join(folder, name)) : []));
  const system = (names: string): string[] => under(['/run', '/var/run'], names);
  const session = (names: string): string[] =>
    under([env.XDG_RUNTIME_DIR, `/run/user/${uid}`, ...ofEveryAccount('/run/user')], names);
  const home = (names: string): string[] => under(homeFolders(), names);
  return [
    // Name resolution.
    ...system('systemd/resolve nscd avahi-daemon unbound.ctl'),
    // Message buses, service managers and systemd's socket for sshd, which start programs on request.
    ...system('dbus systemd/private systemd/io.systemd.* systemd/machine snapd.socket snapd-snap.socket WSL'),
    ...system('ssh-unix-local'),
    ...session('bus systemd at-spi'),
    // Container and virtual-machine engines.
    ...system('docker.sock docker containerd podman crio buildkit k3s/containerd libvirt incus lxd.socket'),
    ...session('docker.sock docker containerd-rootless podman buildkit libvirt'),
    ...home('.docker/run .docker/desktop/* .rd/docker.sock .colima/default/*'),
    ...under(['/var/lib/lxd', '/var/lib/incus', '/var/snap/lxd/common/lxd'], 'unix.socket*'),
    '/nix/var/nix/daemon-socket',
    // Daemons that fetch or tunnel for their clients, and shared ssh connections.
    ...system('tailscale tor cups'),
    ...session('gnupg/S.dirmngr'),
    ...home('.gnupg/S.dirmngr .ssh/* .ssh/sockets/* .ssh/control/* .ssh/controlmasters/* .ansible/cp/*'),
    // Terminals, editors and displays, which type or run what they are sent.
    ...under([env.TMUX_TMPDIR, '/tmp'], `tmux-${uid} .X11-unix vscode-ipc-*`),
    ...ofEveryAccount('/tmp', 'tmux-'),
    ...system('screen'),
    ...session('vscode-ipc-* sway-ipc.* i3 hypr emacs nvim.* zellij'),
  ];
}

const SOCKET_VARIABLES = [
  'DOCKER_HOST',
  'CONTAINER_HOST',
  'CONTAINERD_ADDRESS',
  'BUILDKIT_HOST',
  'DBUS_SESSION_BUS_ADDRESS',
  'DBUS_SYSTEM_BUS_ADDRESS',
  'TMUX',
  'NVIM',
  'KITTY_LISTEN_ON',
  'WEZTERM_UNIX_SOCKET',
  'VSCODE_IPC_HOOK_CLI',
];

/** Paths and patterns, most of which match nothing on any one machine. */
export function socketsToMask(env: NodeJS.ProcessEnv): string[] {
  const named = SOCKET_VARIABLES.flatMap(
    (name) => /^(?:unix:(?:\/\/|path=)?)?(\/[^,;]+)/.exec(env[name] ?? '')?.[1] ?? [],
  );
  return [...new Set([...knownPaths(env), ...named])];
}
