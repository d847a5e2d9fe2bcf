import { constants } from 'node:os';
import type { Peer } from '../../core/peer.ts';
import { systemError, tryLibc } from '../../linux/libc.ts';
import { decodeSocketAddress, SOCKET_ADDRESS_BYTES } from '../../linux/socket-address.ts';
import { duplicate, SOCK_CLOEXEC, SOCK_NONBLOCK } from '../../linux/sockets.ts';
import type { Link } from '../link.ts';
import { BareLink } from './bare-link.ts';
import { poller, READY, type Watcher } from './poller.ts';
import { sendAtOnce } from './tcp-options.ts';

const { EAGAIN, EMFILE, ENFILE } = constants.errno;
const ACCEPTS_PER_TURN = 64;

const name = Buffer.alloc(SOCKET_ADDRESS_BYTES[6]);
const nameLength = new Uint32Array(new ArrayBuffer(4));

export interface Doorman {
  accept(link: Link, peer: Peer): void;
  /** A connection was lost before it could be accepted. */
  onError(error: unknown): void;
}

/** Accepts on a listening descriptor, which it owns. */
export class BareListener implements Watcher {
  readonly #fd: number;
  readonly #doorman: Doorman;
  /** Given up when no other is left, so that those who wait can be accepted and closed, and need not time out. */
  #spare: number | undefined;
  #isClosed = false;

  constructor(fd: number, doorman: Doorman) {
    this.#fd = fd;
    this.#doorman = doorman;
    this.#spare = duplicate(fd);
    sendAtOnce(fd);
    poller().watch(fd, READY.input, this);
  }

  onReady(): void {
    // Another thread may have taken its number while it was given up.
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
    nameLength[0] = name.length;
    tryLibc('getsockname', fd, name, nameLength);
    const ours = decodeSocketAddress(name);
    try {
      this.#doorman.accept(new BareLink(fd), {
        transport: 'tcp',
        localAddress: theirs.address,
        localPort: theirs.port,
        remoteAddress: ours.address,
        remotePort: ours.port,
      });
    } catch (error) {
      this.#doorman.onError(error);
    }
  }

  /** False where nobody was waiting, or not even the spare made room. */
  #shed(negatedErrno: number): boolean {
    this.#dropSpare();
    const fd = this.#accept();
    if (fd >= 0) poller().close(fd);
    this.#spare = duplicate(this.#fd);
    if (fd !== -EAGAIN) this.#doorman.onError(systemError('accept', negatedErrno));
    return fd >= 0;
  }

  #dropSpare(): void {
    if (this.#spare !== undefined) poller().close(this.#spare);
    this.#spare = undefined;
  }
}
