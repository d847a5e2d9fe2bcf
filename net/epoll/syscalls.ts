// The socket calls that the epoll classes share.
import type { Endpoint } from '../../core/endpoint.ts';
import { FCNTL, libc, tryLibc } from '../../linux/libc.ts';
import {
  AF_INET6,
  decodeSocketAddress,
  encodeSocketAddress,
  familyOf,
  SOCKET_ADDRESS_BYTES,
} from '../../linux/socket-address.ts';
import {
  BACKLOG,
  SOCK_CLOEXEC,
  SOCK_DGRAM,
  SOCK_NONBLOCK,
  SOCK_STREAM,
  SOL_SOCKET,
  trySetOption,
} from '../../linux/sockets.ts';

const IPPROTO_TCP = 6;
const IPPROTO_IPV6 = 41;
const IPV6_V6ONLY = 26;
const SO = { reuseAddress: 2, error: 4, sendBuffer: 7, receiveBuffer: 8, keepAlive: 9, linger: 13 };
const TCP = { noDelay: 1, keepIdle: 4, keepInterval: 5, keepCount: 6 };
/** The same as Node's: ten probes, a second apart. */
const PROBES = { count: 10, intervalSeconds: 1 };
const NO_LINGER = Int32Array.of(1, 0);

const name = Buffer.alloc(SOCKET_ADDRESS_BYTES[6]);

/** Opens a listening TCP socket or a bound UDP socket. As in Node, `::` takes IPv4 too. Throws the system's error. */
export function bindSocket(transport: 'tcp' | 'udp', endpoint: Endpoint): number {
  const address = encodeSocketAddress(endpoint);
  const fd = libc('socket', familyOf(address), (transport === 'tcp' ? SOCK_STREAM : SOCK_DGRAM) | SOCK_CLOEXEC, 0);
  try {
    if (familyOf(address) === AF_INET6) trySetOption(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    if (transport === 'tcp') trySetOption(fd, SOL_SOCKET, SO.reuseAddress, 1);
    libc('bind', fd, address, address.length);
    if (transport === 'tcp') libc('listen', fd, BACKLOG);
    return fd;
  } catch (error) {
    tryLibc('close', fd);
    throw error;
  }
}

export function localEndpoint(fd: number): Endpoint {
  tryLibc('getsockname', fd, name, Uint32Array.of(name.length));
  return decodeSocketAddress(name);
}

export function setNonBlocking(fd: number): void {
  libc('fcntl', fd, FCNTL.setStatusFlags, SOCK_NONBLOCK);
}

/** Accepted connections inherit this option from their listener. */
export function setNoDelay(fd: number): void {
  trySetOption(fd, IPPROTO_TCP, TCP.noDelay, 1);
}

export function setBufferSizes(fd: number, bytes: number): void {
  trySetOption(fd, SOL_SOCKET, SO.receiveBuffer, bytes);
  trySetOption(fd, SOL_SOCKET, SO.sendBuffer, bytes);
}

export function setKeepAlive(fd: number, silenceMs: number): void {
  trySetOption(fd, SOL_SOCKET, SO.keepAlive, 1);
  trySetOption(fd, IPPROTO_TCP, TCP.keepIdle, Math.ceil(silenceMs / 1000));
  trySetOption(fd, IPPROTO_TCP, TCP.keepInterval, PROBES.intervalSeconds);
  trySetOption(fd, IPPROTO_TCP, TCP.keepCount, PROBES.count);
}

export function resetOnClose(fd: number): void {
  tryLibc('setsockopt', fd, SOL_SOCKET, SO.linger, NO_LINGER, NO_LINGER.byteLength);
}

/** The errno of a connection that failed, or 0. */
export function pendingError(fd: number): number {
  const errno = new Int32Array(1);
  tryLibc('getsockopt', fd, SOL_SOCKET, SO.error, errno, Uint32Array.of(errno.byteLength));
  return errno[0] ?? 0;
}
