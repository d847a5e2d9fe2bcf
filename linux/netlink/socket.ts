import { closeSync } from 'node:fs';
import { constants } from 'node:os';
import { libc, systemError, tryLibc } from '../libc.ts';
import { MSG_DONTWAIT, SOCK_CLOEXEC } from '../sockets.ts';
import {
  decodeMessages,
  encodeMessage,
  type NetlinkMessage,
  NLM_F_REQUEST,
  NLMSG_DONE,
  NLMSG_ERROR,
  reportedError,
} from './message.ts';

export const NETLINK_SOCK_DIAG = 4;
export const NETLINK_NETFILTER = 12;

const AF_NETLINK = 16;
const SOCK_RAW = 3;
/** The kernel never puts more than 32 KiB into one datagram of a dump. */
const DATAGRAM_BYTES = 32 * 1024;

/** Belongs to the network namespace in which it was opened, whichever process holds it. Never blocks. */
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

  /**
   * Sends a request and returns its decoded replies, or the negated errno that the kernel answered with. The kernel
   * queues the first reply before `send` returns, and each later part of a dump as the one before is read.
   */
  ask<Reply>(
    type: number,
    flags: number,
    payload: Buffer,
    decode: (payload: Buffer) => Reply | undefined,
  ): Reply[] | number {
    this.#sequence = (this.#sequence + 1) >>> 0;
    const bytes = encodeMessage({ type, flags: flags | NLM_F_REQUEST, sequence: this.#sequence, payload });
    libc('send', this.fd, bytes, bytes.length, 0);
    const replies: Reply[] = [];
    for (let messages = this.receive(); messages.length > 0; messages = this.receive()) {
      for (const message of messages) {
        if (message.sequence !== this.#sequence) continue;
        if (message.type === NLMSG_ERROR || message.type === NLMSG_DONE) return reportedError(message) || replies;
        const reply = decode(message.payload);
        if (reply !== undefined) replies.push(reply);
        // No message marks the end unless a dump or an acknowledgement was asked for.
        if (flags === 0) return replies;
      }
    }
    return replies;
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
