// From a client's addresses to its socket, and from the socket to its process.
import { LRUCache } from 'lru-cache';
import { isLoopback } from '../../core/endpoint.ts';
import type { Peer } from '../../core/peer.ts';
import { findSocket } from '../../linux/netlink/sock-diag.ts';
import { NETLINK_SOCK_DIAG, NetlinkSocket } from '../../linux/netlink/socket.ts';
import { exists, readAccount, readArguments } from '../../linux/proc.ts';
import { findSocketInTables, listAddressHolders } from '../../linux/proc-net.ts';
import { SocketOwners } from '../../linux/proc-owners.ts';
import { addressBytes, type SocketEntry } from '../../linux/socket-entry.ts';
import { canWrite, type Notice, PROCESSES_CLOSED, policyWritable, processUnreadable } from '../notices.ts';
import type { Profile } from '../profiles/profile.ts';
import { ancestorsOf, ProcessTable, type SandboxTree, type SeenProcess } from './table.ts';

/** How long a search that found nothing is not repeated. Each costs milliseconds, and a client may retry at once. */
const RETRY_AFTER_MS = 1000;
const REMEMBERED = 1024;

export interface SandboxView extends SandboxTree {
  /** Opened inside the sandbox's network namespace. */
  sockDiag: NetlinkSocket;
}

interface FinderOptions {
  profiles: () => readonly Profile[];
  sandbox: SandboxView | undefined;
  policyFile: string | undefined;
  notify(notice: Notice): void;
}

export class ProcessFinder {
  readonly #options: FinderOptions;
  readonly #table: ProcessTable;
  readonly #owners = new SocketOwners();
  /** By inode, the holders whose open files may not be read. Finding one takes a search of every process. */
  readonly #unreadableOwners = new LRUCache<number, SeenProcess>({ max: REMEMBERED });
  readonly #unreadableAccounts = new LRUCache<number, true>({ max: REMEMBERED, ttl: RETRY_AFTER_MS });
  readonly #vettedAccounts = new Set<number>();
  #holders = new Map<string, number>();
  #holdersListedAt = Number.NEGATIVE_INFINITY;
  #diag: NetlinkSocket | 'unavailable' | undefined;

  constructor(options: FinderOptions) {
    this.#options = options;
    this.#table = new ProcessTable(options.profiles, options.sandbox);
    this.#diag = options.sandbox?.sockDiag;
  }

  started(pid: number, step: string | undefined): void {
    this.#table.started(pid, step);
  }

  find(peer: Peer, since = performance.now()): SeenProcess | undefined {
    const socket = this.#socketOf(peer);
    if (!socket) return undefined;
    const owner = this.#ownerOf(socket, since);
    this.#vetAccount(socket.uid, owner?.started.pid);
    return owner;
  }

  #socketOf(peer: Peer): SocketEntry | undefined {
    const { sandbox } = this.#options;
    const holder = sandbox?.initPid ?? (isLoopback(peer.localAddress) ? process.pid : this.#holderOf(peer));
    if (holder === undefined) return undefined;
    this.#diag ??= openDiag();
    const diag = sandbox || holder === process.pid ? this.#diag : 'unavailable';
    const found = diag === 'unavailable' ? 'unsupported' : findSocket(diag, peer);
    return found === 'unsupported' ? findSocketInTables(holder, peer) : found;
  }

  #holderOf({ localAddress }: Peer): number | undefined {
    const address = addressBytes(localAddress).toString('hex');
    const holder = this.#holders.get(address);
    if (holder !== undefined && exists(holder)) return holder;
    if (performance.now() - this.#holdersListedAt < RETRY_AFTER_MS) return undefined;
    this.#holders = listAddressHolders();
    this.#holdersListedAt = performance.now();
    return this.#holders.get(address);
  }

  #ownerOf({ inode, uid }: SocketEntry, since: number): SeenProcess | undefined {
    if (this.#unreadableAccounts.has(uid)) return undefined;
    const earlier = this.#unreadableOwners.get(inode);
    // The table gives another object once the pid is another process's, or runs another program.
    if (earlier && this.#table.get(earlier.started.pid) === earlier) return earlier;
    const search = this.#owners.find(inode, since);
    if ('pid' in search) return this.#table.getSince(search.pid, since);
    const suspect = this.#amongUnreadable(search.unreadable, uid);
    const owner = suspect === undefined ? undefined : this.#table.get(suspect);
    if (owner) this.#unreadableOwners.set(inode, owner);
    return owner;
  }

  #amongUnreadable(unreadable: readonly number[], uid: number): number | undefined {
    const { sandbox, notify } = this.#options;
    if (sandbox) {
      // Some runtimes close their own process to debuggers. Where it is the only such one, the socket is its own.
      const suspects = unreadable.filter(
        (pid) => ancestorsOf(pid).has(sandbox.initPid) && readArguments(pid).length > 0,
      );
      if (suspects.length > 1) notify(PROCESSES_CLOSED);
      return suspects.length === 1 ? suspects[0] : undefined;
    }
    if (uid !== process.geteuid?.() && unreadable.some((pid) => readAccount(pid)?.uid === uid)) {
      this.#unreadableAccounts.set(uid, true);
      notify(processUnreadable(uid));
    }
    return undefined;
  }

  #vetAccount(uid: number, pid: number | undefined): void {
    const { policyFile, notify } = this.#options;
    if (!policyFile || pid === process.pid || this.#vettedAccounts.has(uid)) return;
    this.#vettedAccounts.add(uid);
    const groups = (pid !== undefined && readAccount(pid)?.groups) || [];
    if (canWrite(policyFile, uid, groups)) notify(policyWritable(policyFile, uid));
  }
}

function openDiag(): NetlinkSocket | 'unavailable' {
  try {
    return NetlinkSocket.open(NETLINK_SOCK_DIAG);
  } catch {
    return 'unavailable';
  }
}
