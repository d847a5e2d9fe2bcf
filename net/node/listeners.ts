// TCP and UDP listeners on Node's own sockets.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { type AddressInfo, createServer, isIPv6, type Socket } from 'node:net';
import { type Endpoint, isLoopback } from '../../core/endpoint.ts';
import type { Peer } from '../../core/peer.ts';
import { BACKLOG } from '../../linux/sockets.ts';
import { type AcceptHandler, DATAGRAM_BUFFER_BYTES, type Listener, type Respond } from '../connection.ts';
import { SocketConnection } from './socket-connection.ts';

export async function listenOnSocket(where: Endpoint | number, handler: AcceptHandler): Promise<Listener> {
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (socket) =>
    handler.accept(new SocketConnection(socket), peerOf(socket)),
  );
  const options = typeof where === 'number' ? { fd: where } : { host: where.address, port: where.port };
  await once(server.listen(options, BACKLOG), 'listening');
  const { address, port } = server.on('error', handler.onError).address() as AddressInfo;
  return { endpoint: { address, port }, close: () => server.close() };
}

export async function serveDatagramsOnSocket(where: Endpoint | number, respond: Respond): Promise<Listener> {
  // An inherited descriptor sets the family itself.
  const socket = createSocket(typeof where !== 'number' && isIPv6(where.address) ? 'udp6' : 'udp4');
  try {
    await Promise.all([once(socket, 'listening'), socket.bind(typeof where === 'number' ? { fd: where } : where)]);
  } catch (error) {
    socket.close();
    throw error;
  }
  try {
    socket.setRecvBufferSize(DATAGRAM_BUFFER_BYTES);
    socket.setSendBufferSize(DATAGRAM_BUFFER_BYTES);
  } catch {
    // Linux grants what it can. Other systems refuse, and keep their default.
  }
  // An error belongs to one datagram, such as a reply to a client that has gone.
  socket.on('error', () => {});
  socket.on('message', async (message, sender) => {
    const reply = await respond(message, sender);
    try {
      if (reply) socket.send(reply, sender.port, sender.address);
    } catch {
      // The socket has been closed, or the query claimed to come from port 0.
    }
  });
  const { address, port } = socket.address();
  return { endpoint: { address, port }, close: () => socket.close() };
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
