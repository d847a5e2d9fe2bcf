import { libc, tryLibc } from './libc.ts';
import { AF_UNIX, SOCK_CLOEXEC, SOCK_DGRAM } from './sockets.ts';

/** Sends a state, such as `READY=1`, to the service manager if there is one (sd_notify). Node has no such socket. */
export function notifySystemd(state: string, path = process.env.NOTIFY_SOCKET): void {
  if (!path || process.platform !== 'linux') return;
  // A leading @ stands for the abstract namespace.
  const address = Buffer.concat([Buffer.of(AF_UNIX, 0), Buffer.from(path.replace(/^@/, '\0'))]);
  const message = Buffer.from(state);
  const fd = libc('socket', AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  try {
    libc('sendto', fd, message, message.length, 0, address, address.length);
  } finally {
    tryLibc('close', fd);
  }
}
