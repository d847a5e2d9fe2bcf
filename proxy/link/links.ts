// Links are bare descriptors on Linux, and Node's sockets anywhere else.
import type { Server, Socket } from 'node:net';
import { type Endpoint, isLoopback } from '../../core/endpoint.ts';
import type { Peer } from '../../core/peer.ts';
import { descriptorOf, duplicate } from '../../linux/sockets.ts';
import { BareLink } from '../../net/epoll/bare-link.ts';
import { BareListener, type Doorman } from '../../net/epoll/bare-listener.ts';
import { canPoll } from '../../net/epoll/poller.ts';
import type { DialListener, Link } from '../../net/link.ts';
import { StreamLink } from './stream-link.ts';

export interface Listener {
  close(): void;
}

/** Throws where the dial fails at once. */
export function dial(endpoint: Endpoint, onDialled: DialListener): Link {
  return (canPoll() ? BareLink : StreamLink).dial(endpoint, onDialled);
}

/** Takes over a socket that has just been accepted. */
export function adopt(socket: Socket): Link {
  const fd = bareCopyOf(socket);
  if (fd === undefined) return new StreamLink(socket);
  socket.destroy();
  return new BareLink(fd);
}

/** Takes over a server that is listening, and allows half-open connections. */
export function acceptOn(server: Server, doorman: Doorman): Listener {
  const fd = bareCopyOf(server);
  if (fd === undefined) {
    return server.on('error', doorman.onError).on('connection', (socket) => {
      doorman.accept(new StreamLink(socket), peerOf(socket));
    });
  }
  server.close();
  return new BareListener(fd, doorman);
}

export function peerOf(socket: Socket): Peer {
  const { localAddress: ours = '', localPort: ourPort = 0 } = socket;
  // A socket that was reset has forgotten its peer, who counts as local only if no other could have got here.
  const theirs = socket.remoteAddress ?? (isLoopback(ours) ? ours : '::');
  return {
    transport: 'tcp',
    localAddress: theirs,
    localPort: socket.remotePort ?? 0,
    remoteAddress: ours,
    remotePort: ourPort,
  };
}

function bareCopyOf(socket: Socket | Server): number | undefined {
  return canPoll() ? duplicate(descriptorOf(socket)) : undefined;
}
