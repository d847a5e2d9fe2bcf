// A UDP server on a plain descriptor, which takes and answers a whole batch with one system call each way.
import { constants } from 'node:os';
import type { Endpoint } from '../../core/endpoint.ts';
import { addressOf, tryLibc } from '../../linux/libc.ts';
import { decodeSocketAddress, SOCKET_ADDRESS_BYTES } from '../../linux/socket-address.ts';
import { MSG_DONTWAIT } from '../../linux/sockets.ts';
import { DATAGRAM_BUFFER_BYTES, type Listener, MAX_DATAGRAM_BYTES, type Respond } from '../connection.ts';
import { poller, READY, type Watcher } from './poller.ts';
import { localEndpoint, setBufferSizes } from './syscalls.ts';

const BATCH = 64;

/** Each slot: a `struct mmsghdr`, whose pointers lead to the `struct iovec`, the name and the data of the same number. */
const HEADER = { bytes: 64, name: 0, nameLength: 8, vector: 16, vectorCount: 24, length: 56 };
const VECTOR = { bytes: 16, data: 0, length: 8 };
const NAME_BYTES = SOCKET_ADDRESS_BYTES[6];

export class EpollDatagrams implements Listener, Watcher {
  readonly endpoint: Endpoint;
  readonly #fd: number;
  readonly #respond: Respond;
  readonly #headers = Buffer.alloc(BATCH * HEADER.bytes);
  readonly #vectors = Buffer.alloc(BATCH * VECTOR.bytes);
  readonly #names = Array.from({ length: BATCH }, () => Buffer.alloc(NAME_BYTES));
  readonly #data = Buffer.alloc(BATCH * MAX_DATAGRAM_BYTES);
  #isClosed = false;

  /** Takes over a bound descriptor. */
  constructor(fd: number, respond: Respond) {
    this.#fd = fd;
    this.#respond = respond;
    this.endpoint = localEndpoint(fd);
    setBufferSizes(fd, DATAGRAM_BUFFER_BYTES);
    for (const [slot, name] of this.#names.entries()) {
      const header = this.#headers.subarray(slot * HEADER.bytes);
      const vector = this.#vectors.subarray(slot * VECTOR.bytes);
      header.writeBigUInt64LE(addressOf(name), HEADER.name);
      header.writeUInt32LE(NAME_BYTES, HEADER.nameLength);
      header.writeBigUInt64LE(addressOf(vector), HEADER.vector);
      header.writeUInt32LE(1, HEADER.vectorCount);
      vector.writeBigUInt64LE(addressOf(this.#data.subarray(slot * MAX_DATAGRAM_BYTES)), VECTOR.data);
      this.#setLength(slot, MAX_DATAGRAM_BYTES);
    }
    poller().watch(fd, READY.input, this);
  }

  /** Each reply is written over its query, so that it is sent to the address in the same slot. */
  onReady(): void {
    const count = tryLibc('recvmmsg', this.#fd, this.#headers, BATCH, MSG_DONTWAIT, null);
    let firstUnsent = 0;
    let sender: Endpoint | undefined;
    for (let slot = 0; slot < count; slot++) {
      const from = decodeSocketAddress(this.#names[slot] as Buffer);
      if (from.port !== sender?.port || from.address !== sender.address) sender = from;
      if (this.#answerInPlace(slot, sender)) continue;
      this.#send(firstUnsent, slot);
      firstUnsent = slot + 1;
    }
    this.#send(firstUnsent, count);
    for (let slot = 0; slot < count; slot++) this.#setLength(slot, MAX_DATAGRAM_BYTES);
  }

  close(): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    poller().release(this.#fd);
    poller().close(this.#fd);
  }

  #answerInPlace(slot: number, sender: Endpoint): boolean {
    const name = this.#names[slot] as Buffer;
    const start = slot * MAX_DATAGRAM_BYTES;
    const length = this.#headers.readUInt32LE(slot * HEADER.bytes + HEADER.length);
    const reply = this.#respond(this.#data.subarray(start, start + length), sender);
    if (reply instanceof Promise) void this.#sendLate(reply, Buffer.from(name));
    if (reply instanceof Promise || !reply) return false;
    this.#data.set(reply, start);
    this.#setLength(slot, reply.length);
    return true;
  }

  #send(from: number, to: number): void {
    for (let slot = from; slot < to && !this.#isClosed; ) {
      const sent = tryLibc('sendmmsg', this.#fd, this.#headers.subarray(slot * HEADER.bytes), to - slot, MSG_DONTWAIT);
      if (sent === -constants.errno.EAGAIN) return;
      // Any other failure belongs to one datagram, such as the reply to a query that claimed to come from port 0.
      slot += Math.max(sent, 1);
    }
  }

  async #sendLate(coming: Promise<Buffer | undefined>, name: Buffer): Promise<void> {
    const reply = await coming;
    if (reply && !this.#isClosed) tryLibc('sendto', this.#fd, reply, reply.length, MSG_DONTWAIT, name, name.length);
  }

  #setLength(slot: number, length: number): void {
    this.#vectors.writeUInt32LE(length, slot * VECTOR.bytes + VECTOR.length);
  }
}
