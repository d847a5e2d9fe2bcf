import { closeSync } from 'node:fs';
import { constants } from 'node:os';
import { libc, systemError, tryLibc } from '../libc.ts';
import { MSG_DONTWAIT, SOCK_CLOEXEC } from '../sockets.ts';
import { decodeMessages, encodeMessage, type NetlinkMessage, NLM_F_REQUEST } from './message.ts';

export const NETLINK_SOCK_DIAG = 4;
export const NETLINK_NETFILTER = 12;

const AF_NETLINK = 16;
const SOCK_RAW = 3;
/** The kernel never puts more than 32 KiB into one datagram of a dump. */
const DATAGRAM_BYTES = 32 * 1024;

/** Speaks to the network namespace in which it was opened, whichever process holds it. Never blocks. */
export class NetlinkSocket {
  readonly fd: number;
  readonly #datagram = Buffer.allocUnsafeSlow(DATAGRAM_BYTES);
  #sequence = 0;

  static open(protocol: number): NetlinkSocket {
    return new NetlinkSocket(libc('socket', AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, protocol));
  }

  constructor(fd: number) {
    this.fd = fd;
  }

  /** Returns the sequence number that the replies will carry. The kernel has queued the first of them by then. */
  request(type: number, flags: number, payload: Buffer): number {
    this.#sequence = (this.#sequence + 1) >>> 0;
    const bytes = encodeMessage({ type, flags: flags | NLM_F_REQUEST, sequence: this.#sequence, payload });
    libc('send', this.fd, bytes, bytes.length, 0);
    return this.#sequence;
  }

  /** The messages of the next datagram, or none where nothing waits. Their payloads last until the next call. */
  receive(): NetlinkMessage[] {
    const length = tryLibc('recv', this.fd, this.#datagram, DATAGRAM_BYTES, MSG_DONTWAIT);
    if (length === -constants.errno.EAGAIN) return [];
    if (length < 0) throw systemError('recv', length);
    return decodeMessages(this.#datagram.subarray(0, length));
  }

  close(): void {
    closeSync(this.fd);
  }
}
