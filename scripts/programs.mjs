// Every program that the tests and benchmarks run, and the package it comes from.
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** Not the caller's PATH: a version manager's shims need a real HOME, which test commands do not get. */
export const SYSTEM_PATH = [
  dirname(process.execPath),
  ...['/usr/local/sbin', '/usr/local/bin', '/usr/sbin', '/usr/bin', '/sbin', '/bin'],
];

const CACHE = fileURLToPath(new URL('../.cache/programs', import.meta.url));

/** `apt` is a Debian package, `conda` a conda-forge one. `file` shows it is there, where that is not its own name. */
export const PROGRAMS = {
  'aardvark-dns': { apt: 'aardvark-dns', file: '/usr/lib/podman/aardvark-dns' },
  'apt-get': { apt: 'apt' },
  busybox: { apt: 'busybox-static' },
  bwrap: { apt: 'bubblewrap' },
  chromium: { apt: 'chromium' },
  'chromium-headless-shell': { apt: 'chromium-headless-shell' },
  'cmark-gfm': { apt: 'cmark-gfm' },
  curl: { apt: 'curl' },
  dig: { apt: 'dnsutils' },
  dnsmasq: { apt: 'dnsmasq-base' },
  dnsperf: { apt: 'dnsperf' },
  git: { apt: 'git' },
  grpcio: { apt: 'python3-grpcio', file: '/usr/lib/python3/dist-packages/grpc' },
  httpx: { apt: 'python3-httpx', file: '/usr/lib/python3/dist-packages/httpx' },
  ip: { apt: 'iproute2' },
  iptables: { apt: 'iptables' },
  java: { apt: 'default-jdk-headless', file: 'javac' },
  'musl-gcc': { apt: 'musl-tools' },
  mvn: { apt: 'maven' },
  netavark: { apt: 'netavark', file: '/usr/lib/podman/netavark' },
  nft: { apt: 'nftables' },
  nginx: { apt: 'nginx' },
  openssl: { apt: 'openssl' },
  pdftotext: { apt: 'poppler-utils' },
  ping: { apt: 'iputils-ping' },
  pip: { apt: 'python3-pip', file: '/usr/lib/python3/dist-packages/pip' },
  podman: { apt: 'podman' },
  postgres: { apt: 'postgresql', file: '/usr/bin/pg_virtualenv' },
  python3: { apt: 'python3' },
  'redis-cli': { apt: 'redis-tools' },
  requests: { apt: 'python3-requests', file: '/usr/lib/python3/dist-packages/requests' },
  runc: { apt: 'runc' },
  socat: { apt: 'socat' },
  squid: { apt: 'squid-openssl' },
  'squid-certgen': { apt: 'squid-openssl', file: '/usr/lib/squid/security_file_certgen' },
  ssh: { apt: 'openssh-client' },
  'systemd-analyze': { apt: 'systemd' },
  tinyproxy: { apt: 'tinyproxy-bin' },
  tmux: { apt: 'tmux' },
  unbound: { apt: 'unbound' },
  unshare: { apt: 'util-linux' },
  wget: { apt: 'wget' },
  wrk: { apt: 'wrk' },

  actionlint: { conda: 'actionlint' },
  cargo: { conda: 'rust' },
  'docker-compose': { conda: 'docker-compose' },
  etcd: { conda: 'etcd' },
  go: { conda: 'go-nocgo' },
  gradle: { conda: 'gradle' },
  'kube-apiserver': { conda: 'kubernetes-server' },
  kubectl: { conda: 'kubernetes-client' },
  mitmdump: { conda: 'mitmproxy' },
  node20: { conda: 'nodejs=20', file: 'node' },
  node22: { conda: 'nodejs=22', file: 'node' },
  node24: { conda: 'nodejs=24', file: 'node' },
  prometheus: { conda: 'prometheus' },
};

function condaPrefix(name) {
  return join(CACHE, name);
}

/** The program's path, or `undefined` if it is not installed. */
export function locate(name) {
  if (!(name in PROGRAMS)) throw new Error(`"${name}" is not listed in scripts/programs.mjs`);
  const { conda, file = name } = PROGRAMS[name];
  if (file.startsWith('/')) return existsSync(file) ? file : undefined;
  const folders = conda ? [join(condaPrefix(name), 'bin')] : SYSTEM_PATH;
  return folders.map((folder) => join(folder, file)).find(existsSync);
}

/** One shell line that installs these programs. */
export function installLine(names) {
  const packages = names.flatMap((name) => PROGRAMS[name].apt ?? []);
  return [
    ...(packages.length > 0 ? [`sudo apt-get install --no-install-recommends ${packages.join(' ')}`] : []),
    ...names.filter((name) => PROGRAMS[name].conda).map((name) => `micromamba ${condaArguments(name).join(' ')}`),
  ].join(' && ');
}

export function condaArguments(name) {
  return ['create', '-y', '-q', '-p', condaPrefix(name), '-c', 'conda-forge', PROGRAMS[name].conda];
}
