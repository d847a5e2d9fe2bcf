// The socket tables under /proc/PID/net: slow, but open for any network namespace that has a visible process.
import { readFileSync } from 'node:fs';
import type { Peer } from '../core/peer.ts';
import { libc } from './libc.ts';
import { listNumbered, openDescriptors, readLink, socketAt } from './proc.ts';
import { addressBytes, chooseEntry, type SocketEntry } from './socket-entry.ts';

export function findSocketInTables(pid: number, peer: Peer): SocketEntry | undefined {
  const port = `:${peer.localPort.toString(16).toUpperCase().padStart(4, '0')} `;
  // IPv4 traffic may come from an IPv6 socket, too.
  for (const suffix of addressBytes(peer.localAddress).length === 4 ? ['', '6'] : ['6']) {
    const rows = readTable(pid, peer.transport + suffix).split('\n');
    const entry = chooseEntry(rows.filter((row) => row.includes(port)).map(parseRow), peer);
    if (entry) return entry;
  }
  return undefined;
}

/**
 * For each address of this machine, in hexadecimal, a process in the network namespace that has it. An address of our
 * own namespace is ours. One that several others have is left out.
 */
export function listAddressHolders(): Map<string, number> {
  // The oldest process of each namespace is the likeliest to stay.
  const members = new Map(listNumbered('/proc').map((pid) => [readLink(pid, 'ns/net'), pid]));
  members.delete(undefined);
  members.delete(readLink(process.pid, 'ns/net'));
  const holders = new Map<string, number>();
  const ambiguous = new Set<string>();
  for (const pid of members.values()) {
    for (const address of localAddresses(pid)) {
      if (holders.has(address)) ambiguous.add(address);
      holders.set(address, pid);
    }
  }
  for (const address of ambiguous) holders.delete(address);
  for (const address of localAddresses(process.pid)) holders.set(address, process.pid);
  return holders;
}

/** The far ports of one process's TCP connections. The tables take milliseconds, so each socket is looked up once. */
export class RemotePorts {
  readonly #pid: number;
  #seen = new Set<number>();

  constructor(pid: number) {
    this.#pid = pid;
  }

  /** Of the connections that the process has made or accepted since the last call. */
  ofNewConnections(): number[] {
    const pid = this.#pid;
    const descriptors = openDescriptors(pid);
    const held = new Set<number>();
    const news = new Set<number>();
    for (const fd of descriptors === 'forbidden' ? [] : descriptors) {
      const inode = socketAt(pid, fd);
      if (inode === undefined) continue;
      held.add(inode);
      if (!this.#seen.has(inode) && mayBeTcp(pid, fd)) news.add(inode);
    }
    this.#seen = held;
    if (news.size === 0) return [];
    return ['tcp', 'tcp6']
      .flatMap((table) => readTable(pid, table).trim().split('\n').slice(1))
      .map(parseRow)
      .filter(({ inode, remotePort }) => remotePort !== 0 && news.has(inode))
      .map(({ remotePort }) => remotePort);
  }
}

const protocolName = Buffer.alloc(32);

/** Node gives each child Unix sockets for its standard streams, which need not be sought in the tables. */
function mayBeTcp(pid: number, fd: number): boolean {
  try {
    const length = libc('getxattr', `/proc/${pid}/fd/${fd}`, 'system.sockprotoname', protocolName, protocolName.length);
    return protocolName.subarray(0, length).includes('TCP');
  } catch {
    return true;
  }
}

function localAddresses(pid: number): Set<string> {
  const v4 = readTable(pid, 'fib_trie').match(/[\d.]+(?=\n(?: +\/.*\n)*? +\/32 host LOCAL)/g) ?? [];
  const v6 = readTable(pid, 'if_inet6').match(/^\w{32}/gm) ?? [];
  return new Set([...v4.map((address) => addressBytes(address).toString('hex')), ...v6]);
}

function parseRow(row: string): SocketEntry {
  const [, local = '', remote = '', , , , , uid, , inode] = row.trim().split(/\s+/);
  const port = (end: string) => Number.parseInt(end.slice(-4), 16);
  return {
    // Printed as 32-bit words in host order.
    localAddress: Buffer.from(local.slice(0, -5), 'hex').swap32(),
    localPort: port(local),
    remotePort: port(remote),
    uid: Number(uid),
    inode: Number(inode),
  };
}

function readTable(pid: number, name: string): string {
  try {
    return readFileSync(`/proc/${pid}/net/${name}`, 'latin1');
  } catch {
    return '';
  }
}
