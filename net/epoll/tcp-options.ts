import { tryLibc } from '../../linux/libc.ts';
import { SOL_SOCKET, trySetOption } from '../../linux/sockets.ts';

const IPPROTO_TCP = 6;
const SO = { error: 4, keepAlive: 9, linger: 13 };
const TCP = { noDelay: 1, keepIdle: 4, keepInterval: 5, keepCount: 6 };
/** Node's own choice: ten probes, a second apart. */
const PROBES = { count: 10, intervalSeconds: 1 };
const NO_LINGER = Int32Array.of(1, 0);

/** Connections inherit this from their listener. */
export function sendAtOnce(fd: number): void {
  trySetOption(fd, IPPROTO_TCP, TCP.noDelay, 1);
}

export function probeAfter(fd: number, silenceMs: number): void {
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
