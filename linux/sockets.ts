// Sockets as bare descriptors, so that one process can make them in its network namespace and another can use them.
import { addressOf, FCNTL, libc, tryLibc } from './libc.ts';
import { encodeSocketAddress, familyOf } from './socket-address.ts';

export const AF_UNIX = 1;
export const SOCK_STREAM = 1;
export const SOCK_DGRAM = 2;
export const SOCK_NONBLOCK = 0o4000;
export const SOCK_CLOEXEC = 0o2000000;
export const SOL_SOCKET = 1;
export const MSG_DONTWAIT = 0x40;

const SOCK_SEQPACKET = 5;
const SCM_RIGHTS = 1;
const MSG_CMSG_CLOEXEC = 0x40000000;
const CONTROL_HEADER_BYTES = 16;
/** An agent that fans out opens hundreds of connections at once. The kernel lowers this to `net.core.somaxconn`. */
export const BACKLOG = 4096;

/** A second descriptor for the same socket, unless there is none to be had. */
export function duplicate(fd: number): number | undefined {
  const copy = tryLibc('fcntl', fd, FCNTL.duplicate, 0);
  return copy < 0 ? undefined : copy;
}

const optionValue = new Int32Array(1);

export function trySetOption(fd: number, level: number, name: number, value: number): boolean {
  optionValue[0] = value;
  return tryLibc('setsockopt', fd, level, name, optionValue, optionValue.byteLength) === 0;
}

/** A listening TCP socket or a bound UDP socket on 127.0.0.1 or ::1. */
export function bindLoopback(transport: 'tcp' | 'udp', family: 4 | 6, port: number): number {
  const address = encodeSocketAddress({ address: family === 4 ? '127.0.0.1' : '::1', port });
  const type = transport === 'tcp' ? SOCK_STREAM : SOCK_DGRAM;
  const fd = libc('socket', familyOf(address), type | SOCK_CLOEXEC, 0);
  libc('bind', fd, address, address.length);
  if (transport === 'tcp') libc('listen', fd, BACKLOG);
  return fd;
}

/** Keeps the bounds of each message, and a read returns 0 once the other end is closed. */
export function socketPair(): [number, number] {
  const pair = Buffer.alloc(8);
  libc('socketpair', AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair);
  return [pair.readInt32LE(0), pair.readInt32LE(4)];
}

/** A `struct msghdr` with no data, followed by room for one control message of `count` descriptors. */
function rightsMessage(count: number): { message: Buffer; control: Buffer } {
  const headerBytes = 56;
  const message = Buffer.alloc(headerBytes + CONTROL_HEADER_BYTES + Math.ceil(count / 2) * 8);
  const control = message.subarray(headerBytes);
  message.writeBigUInt64LE(addressOf(control), 32);
  message.writeUInt32LE(control.length, 40);
  return { message, control };
}

export function sendDescriptors(channel: number, descriptors: number[]): void {
  const { message, control } = rightsMessage(descriptors.length);
  control.writeUInt32LE(CONTROL_HEADER_BYTES + descriptors.length * 4, 0);
  control.writeInt32LE(SOL_SOCKET, 8);
  control.writeInt32LE(SCM_RIGHTS, 12);
  for (const [index, fd] of descriptors.entries()) control.writeInt32LE(fd, CONTROL_HEADER_BYTES + index * 4);
  libc('sendmsg', channel, message, 0);
}

/** Blocks until the descriptors have been sent. */
export function receiveDescriptors(channel: number, count: number): number[] {
  const { message, control } = rightsMessage(count);
  libc('recvmsg', channel, message, MSG_CMSG_CLOEXEC);
  if (control.readUInt32LE(0) !== CONTROL_HEADER_BYTES + count * 4) throw new Error('no room for more open files');
  return Array.from({ length: count }, (_, index) => control.readInt32LE(CONTROL_HEADER_BYTES + index * 4));
}
