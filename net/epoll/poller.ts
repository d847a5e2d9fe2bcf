// One epoll instance inside Node's event loop, for descriptors that Node does not know about.
import { libc, tryLibc, whileReadable } from '../../linux/libc.ts';
import { SOCK_CLOEXEC } from '../../linux/sockets.ts';

export const READY = { input: 0x1, urgent: 0x2, output: 0x4, error: 0x8, hangUp: 0x10, peerEnded: 0x2000 };
/** Each change is reported once, so a descriptor is registered once for its whole life. */
export const ON_EDGES = 1 << 31;

const EPOLL_CTL_ADD = 1;
const EPOLL_CTL_DEL = 2;
const EVENTS_PER_TURN = 256;
/** `struct epoll_event` in 32-bit words: the flags, then a descriptor and a serial number. Only x86-64 packs it. */
const EVENT = process.arch === 'x64' ? { words: 3, fd: 1, serial: 2 } : { words: 4, fd: 2, serial: 3 };

export interface Watcher {
  onReady(flags: number): void;
}

class Poller {
  readonly #fd = libc('epoll_create1', SOCK_CLOEXEC);
  readonly #poll = whileReadable(this.#fd, () => this.#dispatch());
  readonly #change = new Int32Array(new ArrayBuffer(EVENT.words * 4));
  readonly #events = new Int32Array(EVENTS_PER_TURN * EVENT.words);
  readonly #watchers: (Watcher | undefined)[] = [];
  /** A descriptor may be closed, and its number used again, while its events wait further down in the same batch. */
  readonly #serials: number[] = [];
  #watched = 0;

  constructor() {
    this.#poll.unref();
  }

  watch(fd: number, flags: number, watcher: Watcher): void {
    const serial = ((this.#serials[fd] ?? 0) + 1) & 0xffff;
    this.#change[0] = flags;
    this.#change[EVENT.fd] = fd;
    this.#change[EVENT.serial] = serial;
    libc('epoll_ctl', this.#fd, EPOLL_CTL_ADD, fd, this.#change);
    this.#serials[fd] = serial;
    this.#watchers[fd] = watcher;
    if (this.#watched++ === 0) this.#poll.ref();
  }

  /** Stops watching. Closing a descriptor is not enough while a copy of it is open: epoll would go on reporting it. */
  release(fd: number): void {
    tryLibc('epoll_ctl', this.#fd, EPOLL_CTL_DEL, fd, null);
    this.#forget(fd);
  }

  close(fd: number): void {
    this.#forget(fd);
    tryLibc('close', fd);
  }

  #forget(fd: number): void {
    if (!this.#watchers[fd]) return;
    this.#watchers[fd] = undefined;
    if (--this.#watched === 0) this.#poll.unref();
  }

  #dispatch(): void {
    const events = this.#events;
    const count = tryLibc('epoll_wait', this.#fd, events, EVENTS_PER_TURN, 0);
    for (let at = 0; at < count * EVENT.words; at += EVENT.words) {
      const fd = events[at + EVENT.fd] ?? -1;
      if (this.#serials[fd] !== events[at + EVENT.serial]) continue;
      try {
        this.#watchers[fd]?.onReady(events[at] ?? 0);
      } catch (error) {
        // The rest of the batch will not be reported again, so the error is thrown only after it.
        process.nextTick(() => {
          throw error;
        });
      }
    }
  }
}

let shared: Poller | undefined;
let isUsable: boolean | undefined;

export function poller(): Poller {
  shared ??= new Poller();
  return shared;
}

/** False on other systems, and wherever the C library cannot be called. */
export function canPoll(): boolean {
  try {
    isUsable ??= process.platform === 'linux' && ['x64', 'arm64'].includes(process.arch) && Boolean(poller());
  } catch {
    isUsable = false;
  }
  return isUsable;
}
