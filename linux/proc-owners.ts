// The kernel keeps no map from a socket to its process, so the open files of likely processes are searched first.
// What is remembered here only says where to look. Every answer is a link that has just been read from /proc.
import { LRUCache } from 'lru-cache';
import { exists, lastStartedPid, listNumbered, openDescriptors, processOfThread, readLink } from './proc.ts';

/** A runtime and its few busy children. */
const RECENT_OWNERS = 8;
/** More connections than a client usually has under way. */
const DESCRIPTORS_PER_OWNER = 64;
const REMEMBERED_SOCKETS = 1024;
/** A new client is nearly always among the last few processes and threads to start. */
const NEWEST_PIDS = 4;
/** Descriptors are handed out lowest first, so a client that closes none has its new socket just above the last. */
const NEXT_DESCRIPTORS = [1, 2];
/** The search holds up every other connection, by some microseconds for each. */
const MAX_DESCRIPTORS_SEARCHED = 20_000;
const SOCKET_LINK = 'socket:[';

/** Either the holder or one of its threads, or the processes that might be and may not be read. */
export type Search = { pid: number } | { unreadable: number[] };

interface Place {
  pid: number;
  fd: number;
}

export class SocketOwners {
  /** By inode. A search passes the sockets of the clients that are next in line, and a datagram socket sends often. */
  readonly #places = new LRUCache<number, Place>({ max: REMEMBERED_SOCKETS });
  /** By pid, the descriptors at which its sockets were found. A client reuses them, so the longest unread comes first. */
  readonly #recent = new LRUCache<number, number[]>({ max: RECENT_OWNERS });
  #latest: Place | undefined;
  #lastPidSeen = 0;

  find(inode: number): Search {
    const guess = this.#places.get(inode) ?? this.#latest;
    if (guess && this.#inodeAt(guess) === inode) return this.#found(guess);

    const unreadable: number[] = [];
    let budget = MAX_DESCRIPTORS_SEARCHED;
    for (const [pid, likelyDescriptors] of this.#candidates()) {
      const descriptors = likelyDescriptors ?? openDescriptors(pid);
      if (descriptors === 'forbidden') {
        unreadable.push(pid);
        continue;
      }
      const fd = descriptors.slice(0, budget).find((each) => this.#inodeAt({ pid, fd: each }) === inode);
      if (fd !== undefined) return this.#found({ pid, fd });
      // Listing descriptors and following them take different capabilities.
      if (!likelyDescriptors && descriptors.length > 0 && !readLink(pid, 'exe')) unreadable.push(pid);
      budget -= descriptors.length;
      if (budget <= 0) return { unreadable: [] };
    }
    return { unreadable };
  }

  *#candidates(): Generator<[pid: number, descriptors?: number[]]> {
    // Listing /proc costs more than all the rest, so the likeliest go first without it.
    const last = lastStartedPid();
    const newest = Array.from({ length: NEWEST_PIDS }, (_, age) => last - age).filter((pid) => pid > this.#lastPidSeen);
    this.#lastPidSeen = last;
    for (const pid of newest) if (exists(pid)) yield [pid];

    const latest = this.#latest;
    if (latest && exists(latest.pid)) {
      yield [
        latest.pid,
        [...NEXT_DESCRIPTORS.map((step) => latest.fd + step), ...(this.#recent.peek(latest.pid) ?? [])],
      ];
    }
    const recent = [...this.#recent.keys()].filter((pid) => !newest.includes(pid));
    for (const pid of recent) {
      if (exists(pid)) yield [pid];
      else this.#recent.delete(pid);
    }

    // Pids wrap around, so the newest are those just below the last one given out.
    const others = listNumbered('/proc').filter((pid) => !newest.includes(pid) && !recent.includes(pid));
    for (const pid of [...others.filter((pid) => pid <= last), ...others.filter((pid) => pid > last)]) yield [pid];
  }

  /** Reads which socket a descriptor holds, and remembers where that is. */
  #inodeAt(place: Place): number | undefined {
    const link = readLink(place.pid, `fd/${place.fd}`);
    const descriptors = this.#recent.peek(place.pid) ?? [];
    const index = descriptors.indexOf(place.fd);
    if (index !== -1) descriptors.splice(index, 1);
    if (!link?.startsWith(SOCKET_LINK)) return undefined;
    if (index !== -1) descriptors.push(place.fd);
    const inode = Number(link.slice(SOCKET_LINK.length, -1));
    this.#places.set(inode, place);
    return inode;
  }

  #found(place: Place): Search {
    const { fd } = place;
    const pid = this.#recent.has(place.pid) ? place.pid : processOfThread(place.pid) || place.pid;
    const descriptors = this.#recent.get(pid) ?? [];
    if (descriptors.at(-1) !== fd && descriptors.push(fd) > DESCRIPTORS_PER_OWNER) descriptors.shift();
    this.#recent.set(pid, descriptors);
    this.#latest = { pid, fd };
    return { pid };
  }
}
