import { constants } from 'node:os';
import { type Endpoint, isWildcard } from '../../core/endpoint.ts';
import { systemError, tryLibc } from '../../linux/libc.ts';
import { decodeSocketAddress, SOCKET_ADDRESS_BYTES } from '../../linux/socket-address.ts';
import { duplicate, SOCK_CLOEXEC, SOCK_NONBLOCK } from '../../linux/sockets.ts';
import type { AcceptHandler, Listener } from '../connection.ts';
import { EpollConnection } from './epoll-connection.ts';
import { poller, READY, type Watcher } from './poller.ts';
import { localEndpoint, setNoDelay, setNonBlocking } from './syscalls.ts';

const { EAGAIN, EMFILE, ENFILE } = constants.errno;
const ACCEPTS_PER_TURN = 64;

const name = Buffer.alloc(SOCKET_ADDRESS_BYTES[6]);
const nameLength = new Uint32Array(new ArrayBuffer(4));

/** Accepts on a listening descriptor, which it owns. */
export class EpollListener implements Listener, Watcher {
  readonly endpoint: Endpoint;
  readonly #fd: number;
  readonly #handler: AcceptHandler;
  /** A descriptor that is freed when none is left, so that waiting clients can be closed at once and need not time out. */
  #spare: number | undefined;
  #isClosed = false;

  constructor(fd: number, handler: AcceptHandler) {
    this.#fd = fd;
    this.#handler = handler;
    this.#spare = duplicate(fd);
    this.endpoint = localEndpoint(fd);
    setNonBlocking(fd);
    setNoDelay(fd);
    poller().watch(fd, READY.input, this);
  }

  onReady(): void {
    // The spare is missing if another thread took its number while it was freed.
    this.#spare ??= duplicate(this.#fd);
    for (let accepted = 0; accepted < ACCEPTS_PER_TURN && !this.#isClosed; accepted++) {
      const fd = this.#accept();
      if (fd === -EAGAIN) return;
      // Any other failure belongs to one connection, which the network has ended already.
      if (fd >= 0) this.#admit(fd);
      else if ((fd === -EMFILE || fd === -ENFILE) && !this.#shed(fd)) return;
    }
  }

  close(): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#dropSpare();
    poller().release(this.#fd);
    poller().close(this.#fd);
  }

  #accept(): number {
    nameLength[0] = name.length;
    return tryLibc('accept4', this.#fd, name, nameLength, SOCK_NONBLOCK | SOCK_CLOEXEC);
  }

  #admit(fd: number): void {
    const theirs = decodeSocketAddress(name);
    const ours = isWildcard(this.endpoint.address) ? localEndpoint(fd) : this.endpoint;
    try {
      this.#handler.accept(new EpollConnection(fd), {
        transport: 'tcp',
        localAddress: theirs.address,
        localPort: theirs.port,
        remoteAddress: ours.address,
        remotePort: ours.port,
      });
    } catch (error) {
      this.#handler.onError(error);
    }
  }

  /** Accepts one waiting client and closes it. False if none was waiting, or freeing the spare made no room. */
  #shed(negatedErrno: number): boolean {
    this.#dropSpare();
    const fd = this.#accept();
    if (fd >= 0) poller().close(fd);
    this.#spare = duplicate(this.#fd);
    if (fd !== -EAGAIN) this.#handler.onError(systemError('accept', negatedErrno));
    return fd >= 0;
  }

  #dropSpare(): void {
    if (this.#spare !== undefined) poller().close(this.#spare);
    this.#spare = undefined;
  }
}
