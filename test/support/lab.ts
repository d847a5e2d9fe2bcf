// A sealed test network: a client machine, one link, and a test host that forwards nothing.
import { chownSync, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import type { Server, Socket } from 'node:net';
import { dirname, join } from 'node:path';
import { Agent, fetch, type RequestInit } from 'undici';
import { afterAll, beforeAll, inject } from 'vitest';
import { Namespace } from './namespace.ts';
import { IS_ROOT } from './needs.ts';
import { OUTGATE, PROJECT } from './outgate.ts';
import { type Outcome, Running, type RunOptions } from './process.ts';
import { scratch } from './scratch.ts';
import { RESOLVER, TestHost } from './test-host.ts';

export const CLIENT_V4 = '203.0.113.2';
export const CLIENT_V6 = '2001:db8:c::2';
export const USER = { name: 'tester', uid: 4242 };

/** Put before a command that the lab's root runs, makes it `USER`'s. */
export const AS_USER = IS_ROOT
  ? ['setpriv', `--reuid=${USER.uid}`, `--regid=${USER.uid}`, '--clear-groups']
  : ['unshare', `--map-user=${USER.uid}`, `--map-group=${USER.uid}`];

export interface LabRunOptions extends RunOptions {
  /** Run as `USER` with no capabilities, not as root. */
  asUser?: boolean;
}

const HOST_NETWORK = `
  ip link set lo up
  ip link add eth0 type veth peer name eth0 netns "$1"
  ip link set eth0 addrgenmode none up
  ip address add 203.0.113.1/30 dev eth0
  ip address add 2001:db8:c::1/64 dev eth0 nodad
  ip address add fe80::1/64 dev eth0 nodad
  ip address add 198.51.100.1/24 dev lo
  ip route add local 2001:db8::/48 dev lo
  echo 1 > /proc/sys/net/ipv6/ip_nonlocal_bind
  echo 0 > /proc/sys/net/ipv4/ip_forward`;

const CLIENT_NETWORK = `
  ip link set lo up
  ip link set eth0 addrgenmode none up
  ip address add ${CLIENT_V4}/30 dev eth0
  ip address add ${CLIENT_V6}/64 dev eth0 nodad
  ip address add fe80::2/64 dev eth0 nodad
  ip route add default via 203.0.113.1
  ip route add default via 2001:db8:c::1`;

// The name service cache answers over a Unix socket, which would carry DNS queries out of the lab.
const CLIENT_FILES = `
  for file in "$1"/*; do mount --bind "$file" "/etc/$(basename "$file")"; done
  if [ -d /run/nscd ]; then mount -t tmpfs lab /run/nscd; fi`;

// Swaps a private folder ($1), such as root's home, for an open one that holds only the paths after $2.
const OPEN_UP = `
  closed=$1 stage=$2; shift 2
  mount -t tmpfs -o mode=755 lab "$stage"
  for path; do
    copy="$stage/\${path#"$closed"/}"
    if [ -d "$path" ]; then mkdir -p "$copy"; else install -D /dev/null "$copy"; fi
    mount --rbind "$path" "$copy"
  done
  mount --rbind "$stage" "$closed"`;

/** The outermost folder above `path` that other users may not enter. */
function closedAncestor(path: string): string | undefined {
  const parent = dirname(path);
  if (parent === path) return undefined;
  return closedAncestor(parent) ?? (statSync(parent).mode & 0o001 ? undefined : parent);
}

export class Lab {
  host: TestHost;
  client: Namespace;
  /** Holds the client's `resolv.conf` and `hosts`, which may be rewritten in place. */
  etc: string;
  readonly #homes = new Map<boolean, string>();
  readonly #running: Running[] = [];

  async start(): Promise<this> {
    this.host = new TestHost();
    this.etc = scratch({
      'resolv.conf': `nameserver ${RESOLVER}\n`,
      hosts: '127.0.0.1 localhost\n::1 localhost\n',
      'nsswitch.conf': 'passwd: files\ngroup: files\nhosts: files dns\n',
      passwd: `${readFileSync('/etc/passwd')}${USER.name}:x:${USER.uid}:${USER.uid}::${this.home(true)}:/bin/sh\n`,
    });
    const far = await Namespace.create();
    this.client = await Namespace.create(far);
    await far.sh(HOST_NETWORK, String(this.client.pid));
    await Promise.all([this.host.start(far), this.client.sh(CLIENT_NETWORK + CLIENT_FILES, this.etc)]);
    if (IS_ROOT) await this.#openUpForUser();
    return this;
  }

  /** The HOME and first working folder of commands. */
  home(asUser = false): string {
    if (!this.#homes.has(asUser)) this.#homes.set(asUser, scratch());
    const home = this.#homes.get(asUser) as string;
    if (asUser && IS_ROOT) chownSync(home, USER.uid, USER.uid);
    return home;
  }

  /** Starts a program on the client machine. It trusts the test host's certificates. */
  spawn(argv: string[], { asUser = false, cwd, env, input }: LabRunOptions = {}): Running {
    const HOME = this.home(asUser);
    const prefix = [...this.client.enter, ...(asUser ? AS_USER : []), 'env', `--chdir=${cwd ?? HOME}`];
    const running = new Running([...prefix, ...argv], { env: { HOME, ...this.host.authority.env, ...env }, input });
    this.#running.push(running);
    return running;
  }

  exec(argv: string[], options?: LabRunOptions): Promise<Outcome> {
    return this.spawn(argv, { input: '', ...options }).exited;
  }

  outgate(args: string[], options?: LabRunOptions): Promise<Outcome> {
    return this.exec([...OUTGATE, ...args], options);
  }

  /** A connection made from the client machine. */
  connect(port: number, host = '127.0.0.1'): Promise<Socket> {
    return this.client.open('connect', host, port);
  }

  /** Serves a `net` or `http` server on the client machine's loopback, and yields the port. */
  async listen(server: Server, port = 0, host = '127.0.0.1'): Promise<number> {
    const listener = await this.client.open('listen', host, port);
    return listener.on('connection', (socket) => server.emit('connection', socket)).address().port;
  }

  /** A plain HTTP request made from the client machine. */
  fetch(url: string, init?: RequestInit) {
    const connect = ({ hostname, port }, done) =>
      this.connect(Number(port || 80), hostname).then((socket) => done(null, socket), done);
    return fetch(url, { ...init, dispatcher: new Agent({ connect, pipelining: 0 }) });
  }

  async close(): Promise<void> {
    await Promise.all(this.#running.map((running) => running.kill()));
    this.client?.close();
    this.host?.namespace?.close();
  }

  /** Node and the checkout often lie below root's home, where `USER` could not run them. */
  async #openUpForUser(): Promise<void> {
    const outside = [dirname(dirname(process.execPath)), join(PROJECT, 'node_modules'), inject('scratchRoot')];
    // Entry by entry, since the checkout may be the private folder itself.
    const checkout = readdirSync(PROJECT).map((entry) => join(PROJECT, entry));
    const paths = [...new Set([...checkout, ...outside.map((path) => realpathSync(path))])];
    for (const closed of new Set(paths.map(closedAncestor).filter(Boolean))) {
      await this.client.sh(OPEN_UP, closed, scratch(), ...paths.filter((path) => closedAncestor(path) === closed));
    }
  }
}

/** A lab for the enclosing `describe`, ready from its first `beforeAll` on. */
export function useLab(): Lab {
  const lab = new Lab();
  beforeAll(async () => {
    await lab.start();
  });
  afterAll(() => lab.close());
  return lab;
}
