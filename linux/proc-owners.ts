// The kernel keeps no map from a socket to its process, so the open files of likely processes are searched first.
// What is remembered here only says where to look. Every answer is a link that was read after the client had spoken.
import { LRUCache } from 'lru-cache';
import { exists, lastStartedPid, listNumbered, openDescriptors, processOfThread, readLink, socketAt } from './proc.ts';

/** A runtime and its few busy children. */
const RECENT_OWNERS = 8;
/** More connections than a client usually has under way. */
const DESCRIPTORS_PER_OWNER = 64;
const PASSED_SOCKETS = 1024;
/** A socket that has stayed this long is kept alive, and its descriptor is unlikely to hold the next. */
const LONG_LIVED_MS = 100;
/** A new client is nearly always among the last few processes and threads to start. */
const NEWEST_PIDS = 4;
/** Descriptors are handed out lowest first, so a client that closes none has its new socket just above the last. */
const NEXT_DESCRIPTORS = [1, 2];
/** The search holds up every other connection, by some microseconds for each. */
const MAX_DESCRIPTORS_SEARCHED = 20_000;

/** Either the holder or one of its threads, or the processes that might be and may not be read. */
export type Search = { pid: number } | { unreadable: number[] };

interface Slot {
  readonly fd: number;
  inode: number | undefined;
  readAt: number;
  /** When it last went to the back of the queue. */
  queuedAt: number;
}

/** The descriptors at which one process's sockets were found. It reuses them, that of its oldest socket first. */
class Owner {
  readonly pid: number;
  readonly #slots: Slot[] = [];
  #latestFd = 0;
  /** Its latest socket was at a higher descriptor than the one before, so the next is likely to be higher still. */
  #isGrowing = false;

  constructor(pid: number) {
    this.pid = pid;
  }

  /** Whether the socket is still where it was seen before. */
  keeps(inode: number, since: number): boolean {
    const slot = this.#slots.find((each) => each.inode === inode);
    return slot !== undefined && (slot.readAt > since || this.#read(slot) === inode);
  }

  /** Whether the socket is at a descriptor that this process is likely to have used for it. */
  hasOpened(inode: number, since: number): boolean {
    if (this.#isGrowing) return this.#isAtNext(inode) || this.#isAtUsed(inode, since);
    return this.#isAtUsed(inode, since) || this.#isAtNext(inode);
  }

  note(fd: number, inode: number): void {
    const now = performance.now();
    this.#isGrowing = fd > this.#latestFd;
    this.#latestFd = fd;
    this.#requeue({ fd, inode, readAt: now, queuedAt: now });
  }

  #isAtUsed(inode: number, since: number): boolean {
    const isFound = [...this.#slots].some((slot) => slot.readAt <= since && this.#read(slot) === inode);
    if (isFound) this.#isGrowing = false;
    return isFound;
  }

  #isAtNext(inode: number): boolean {
    const fd = NEXT_DESCRIPTORS.map((step) => this.#latestFd + step).find((next) => socketAt(this.pid, next) === inode);
    if (fd !== undefined) this.note(fd, inode);
    return fd !== undefined;
  }

  #read(slot: Slot): number | undefined {
    const before = slot.inode;
    slot.readAt = performance.now();
    slot.inode = socketAt(this.pid, slot.fd);
    if (slot.inode !== before || slot.readAt - slot.queuedAt > LONG_LIVED_MS) this.#requeue(slot);
    return slot.inode;
  }

  #requeue(slot: Slot): void {
    const index = this.#slots.findIndex(({ fd }) => fd === slot.fd);
    if (index !== -1) this.#slots.splice(index, 1);
    slot.queuedAt = slot.readAt;
    if (this.#slots.push(slot) > DESCRIPTORS_PER_OWNER) this.#slots.shift();
  }
}

export class SocketOwners {
  readonly #recent = new LRUCache<number, Owner>({ max: RECENT_OWNERS });
  /** By inode, the sockets that a search has passed. They may belong to the clients that are next in line. */
  readonly #passed = new LRUCache<number, { pid: number; fd: number }>({ max: PASSED_SOCKETS });
  #latest: { owner: Owner; foundAt: number } | undefined;
  #lastPidSeen = 0;

  /** A link that was read after `since` is not read again, so clients that speak at once share one search. */
  find(inode: number, since: number): Search {
    const { owner, foundAt = 0 } = this.#latest ?? {};
    if (owner?.keeps(inode, since)) return this.#found(owner);
    const passed = this.#passed.get(inode);
    if (passed && socketAt(passed.pid, passed.fd) === inode) {
      return this.#found(this.#ownerAt(passed.pid, passed.fd, inode));
    }
    const isInBurst = foundAt > since;
    if (isInBurst && owner?.hasOpened(inode, since)) return this.#found(owner);
    for (const other of this.#recent.values()) if (other.keeps(inode, since)) return this.#found(other);

    const unreadable: number[] = [];
    let budget = MAX_DESCRIPTORS_SEARCHED;
    for (const candidate of this.#candidates()) {
      if (candidate instanceof Owner) {
        if (candidate.hasOpened(inode, since)) return this.#found(candidate);
        continue;
      }
      const descriptors = openDescriptors(candidate);
      if (descriptors === 'forbidden') {
        unreadable.push(candidate);
        continue;
      }
      const fd = descriptors.slice(0, budget).find((each) => this.#pass(candidate, each) === inode);
      if (fd !== undefined) return this.#found(this.#ownerAt(candidate, fd, inode));
      // Listing descriptors and following them take different capabilities.
      if (descriptors.length > 0 && !readLink(candidate, 'exe')) unreadable.push(candidate);
      budget -= descriptors.length;
      if (budget <= 0) return { unreadable: [] };
    }
    return { unreadable };
  }

  /** An owner stands for its likely descriptors, and a pid for all that it has. */
  *#candidates(): Generator<Owner | number> {
    // Listing /proc costs more than all the rest, so the likeliest go first without it.
    const last = lastStartedPid();
    const newest: number[] = [];
    for (let pid = last; pid > Math.max(last - NEWEST_PIDS, this.#lastPidSeen); pid--) newest.push(pid);
    this.#lastPidSeen = last;
    for (const pid of newest) if (exists(pid)) yield pid;

    const latest = this.#latest?.owner;
    if (latest && exists(latest.pid)) yield latest;
    const recent = [...this.#recent.keys()].filter((pid) => !newest.includes(pid));
    for (const pid of recent) {
      if (exists(pid)) yield pid;
      else this.#recent.delete(pid);
    }

    // Pids wrap around, so the newest are those just below the last one given out.
    const others = listNumbered('/proc').filter((pid) => !newest.includes(pid) && !recent.includes(pid));
    yield* others.filter((pid) => pid <= last);
    yield* others.filter((pid) => pid > last);
  }

  #pass(pid: number, fd: number): number | undefined {
    const inode = socketAt(pid, fd);
    if (inode !== undefined) this.#passed.set(inode, { pid, fd });
    return inode;
  }

  #ownerAt(thread: number, fd: number, inode: number): Owner {
    const pid = this.#recent.has(thread) ? thread : processOfThread(thread) || thread;
    const owner = this.#recent.peek(pid) ?? new Owner(pid);
    owner.note(fd, inode);
    return owner;
  }

  #found(owner: Owner): Search {
    this.#recent.set(owner.pid, owner);
    this.#latest = { owner, foundAt: performance.now() };
    return { pid: owner.pid };
  }
}
