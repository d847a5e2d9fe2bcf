import type { Socket as UdpSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer, type Socket } from 'node:net';
import { type Endpoint, isLoopback, unmapped } from '../core/endpoint.ts';
import { errorCode } from '../core/errors.ts';
import type { Peer } from '../core/peer.ts';
import type { Gate } from '../gate/gate.ts';
import type { Resolver } from '../resolver/resolver.ts';
import { udpSocketFor } from '../resolver/udp-socket.ts';
import { type QuerySource, Responder } from './responder.ts';
import { TcpSession } from './tcp-session.ts';
import { answerDatagrams } from './udp-server.ts';

/** Past this the oldest is closed, so that idle connections cannot lock others out. */
const MAX_TCP_CONNECTIONS = 512;
/** A port that the kernel picks for TCP may be taken for UDP. */
const FREE_PORT_TRIES = 8;

/** The stub resolver's sockets. It owns every one that it opens or is given. */
export class Stub {
  readonly #gate: Gate;
  readonly #resolver: Resolver;
  readonly #responder: Responder;
  readonly #listeners = new Set<{ close(): void }>();
  readonly #sessions = new Set<TcpSession>();

  constructor(gate: Gate, resolver: Resolver, onFault: (error: unknown) => void) {
    this.#gate = gate;
    this.#resolver = resolver;
    this.#responder = new Responder(gate, resolver.now, onFault);
  }

  /** Listens on UDP and TCP, and returns where. Rejects with the system's error. */
  async listen({ address, port }: Endpoint): Promise<Endpoint> {
    for (let tries = 1; ; tries++) {
      const server = createServer((socket) => this.serveTcp(socket));
      const socket = udpSocketFor(address);
      try {
        await once(server.listen(port, address), 'listening');
        const bound = { address, port: (server.address() as Endpoint).port };
        // With a synchronous `lookup`, binding reports before it returns.
        await Promise.all([once(socket, 'listening'), socket.bind(bound)]);
        // Accepting fails while descriptors are short, and works again afterwards.
        this.#listeners.add(server.on('error', () => {}));
        this.serveUdp(socket);
        this.#resolver.avoid(bound);
        return bound;
      } catch (error) {
        server.close();
        socket.close();
        if (port !== 0 || errorCode(error) !== 'EADDRINUSE' || tries === FREE_PORT_TRIES) throw error;
      }
    }
  }

  /** Answers on a bound socket. Where packet rules redirect to it, `originalOf` tells what a client's socket was. */
  serveUdp(socket: UdpSocket, originalOf?: (address: string, port: number) => Peer | undefined): void {
    const bound = socket.address();
    const server = answerDatagrams(socket, (message, client) =>
      this.#responder.respond(message, () => {
        const original = originalOf?.(client.address, client.port);
        return this.#sourceOf(original ?? peerOf('udp', client, bound), original !== undefined);
      }),
    );
    this.#listeners.add(server);
  }

  /** Answers on an accepted connection. `original` is the client's socket, where packet rules redirected it. */
  serveTcp(socket: Socket, original?: Peer): void {
    socket.on('error', () => {});
    const { remoteAddress, remotePort = 0, localAddress = '', localPort = 0 } = socket;
    if (remoteAddress === undefined) {
      socket.destroy();
      return;
    }
    const [oldest] = this.#sessions;
    if (oldest && this.#sessions.size >= MAX_TCP_CONNECTIONS) {
      oldest.end('limit', `${MAX_TCP_CONNECTIONS} DNS connections are open`);
      this.#sessions.delete(oldest);
    }
    const client = { address: remoteAddress, port: remotePort };
    const peer = original ?? peerOf('tcp', client, { address: localAddress, port: localPort });
    const session = new TcpSession(socket, this.#responder, () => this.#sourceOf(peer, original !== undefined));
    this.#sessions.add(session);
    socket.on('close', () => this.#sessions.delete(session));
  }

  /** Every query is on record when this returns. */
  close(): void {
    for (const session of this.#sessions) session.end('limit', 'outgate is shutting down');
    for (const listener of this.#listeners) listener.close();
    this.#listeners.clear();
  }

  /** A query that was redirected here was meant for the stub only if it was sent to loopback. */
  #sourceOf(peer: Peer, redirected: boolean): QuerySource {
    const isStray = redirected && !isLoopback(peer.remoteAddress);
    const outsideServer = isStray ? unmapped(peer.remoteAddress) : undefined;
    return { caller: this.#gate.identify(peer), protocol: peer.transport, outsideServer };
  }
}

function peerOf(transport: Peer['transport'], client: Endpoint, stub: Endpoint): Peer {
  return {
    transport,
    localAddress: client.address,
    localPort: client.port,
    remoteAddress: stub.address,
    remotePort: stub.port,
  };
}
