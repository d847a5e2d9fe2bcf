// The one place that chooses between the two socket implementations: epoll on Linux, and Node's sockets anywhere else.
import type { Socket } from 'node:net';
import type { Endpoint } from '../core/endpoint.ts';
import type { AcceptHandler, Connection, ConnectListener, Listener, Respond } from './connection.ts';
import { EpollConnection } from './epoll/epoll-connection.ts';
import { EpollDatagrams } from './epoll/epoll-datagrams.ts';
import { EpollListener } from './epoll/epoll-listener.ts';
import { canPoll } from './epoll/poller.ts';
import { bindSocket } from './epoll/syscalls.ts';
import { listenOnSocket, serveDatagramsOnSocket } from './node/listeners.ts';
import { SocketConnection } from './node/socket-connection.ts';

/** Starts a connection to an address. Throws if it fails at once. */
export function connect(endpoint: Endpoint, onConnect: ConnectListener): Connection {
  return (canPoll() ? EpollConnection : SocketConnection).connect(endpoint, onConnect);
}

/** Accepts TCP connections on an endpoint, or on a listening descriptor that it takes over. */
export async function listen(where: Endpoint | number, handler: AcceptHandler): Promise<Listener> {
  const fd = descriptorFor('tcp', where);
  return fd === undefined ? listenOnSocket(where, handler) : new EpollListener(fd, handler);
}

/** Answers UDP datagrams on an endpoint, or on a bound descriptor that it takes over. */
export async function serveDatagrams(where: Endpoint | number, respond: Respond): Promise<Listener> {
  const fd = descriptorFor('udp', where);
  return fd === undefined ? serveDatagramsOnSocket(where, respond) : new EpollDatagrams(fd, respond);
}

/** Wraps one of Node's sockets, which must allow half-open connections. `transport` is the connection beneath TLS. */
export function fromSocket(socket: Socket, transport?: Connection): Connection {
  return new SocketConnection(socket, transport);
}

function descriptorFor(transport: 'tcp' | 'udp', where: Endpoint | number): number | undefined {
  if (!canPoll()) return undefined;
  if (typeof where === 'number') return where;
  // Only Node resolves the interface name in an address such as fe80::1%eth0.
  return where.address.includes('%') ? undefined : bindSocket(transport, where);
}
