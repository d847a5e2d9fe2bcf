import type { Socket } from 'node:net';
import { type Endpoint, isLoopback, unmapped } from '../core/endpoint.ts';
import { errorCode } from '../core/errors.ts';
import type { Peer } from '../core/peer.ts';
import type { Gate } from '../gate/gate.ts';
import type { Listener } from '../net/connection.ts';
import { listen, serveDatagrams } from '../net/sockets.ts';
import type { Resolver } from '../resolver/resolver.ts';
import { QueryResponder, type QuerySource } from './responder.ts';
import { TcpSession } from './tcp-session.ts';

/** Past this the oldest is closed, so that idle connections cannot lock others out. */
const MAX_TCP_CONNECTIONS = 512;
/** A port that the kernel picks for TCP may be taken for UDP. */
const FREE_PORT_TRIES = 8;

/** The stub resolver's sockets. It owns every one that it opens or is given. */
export class Stub {
  readonly #gate: Gate;
  readonly #resolver: Resolver;
  readonly #responder: QueryResponder;
  readonly #onFault: (error: unknown) => void;
  readonly #listeners = new Set<Listener>();
  readonly #sessions = new Set<TcpSession>();

  constructor(gate: Gate, resolver: Resolver, onFault: (error: unknown) => void) {
    this.#gate = gate;
    this.#resolver = resolver;
    this.#onFault = onFault;
    this.#responder = new QueryResponder(gate, resolver.now, onFault);
  }

  /** Listens on UDP and TCP, and returns where. Rejects with the system's error. */
  async listen(wanted: Endpoint): Promise<Endpoint> {
    for (let tries = 1; ; tries++) {
      const tcp = await listen(wanted, {
        accept: (connection, peer) => this.#accept(connection.toSocket(), peer, false),
        onError: this.#onFault,
      });
      try {
        await this.serveUdp(tcp.endpoint);
        this.#listeners.add(tcp);
        this.#resolver.avoid(tcp.endpoint);
        return tcp.endpoint;
      } catch (error) {
        tcp.close();
        if (wanted.port !== 0 || errorCode(error) !== 'EADDRINUSE' || tries === FREE_PORT_TRIES) throw error;
      }
    }
  }

  /**
   * Answers on an endpoint or a bound descriptor, and returns where. Where packet rules redirect to it, `originalOf`
   * tells what a client's socket was.
   */
  async serveUdp(
    where: Endpoint | number,
    originalOf?: (address: string, port: number) => Peer | undefined,
  ): Promise<Endpoint> {
    // A sender object stands for one batch, so its process is looked up once, and anew for every later batch.
    let latest: { client: Endpoint; source: QuerySource } | undefined;
    const listener: Listener = await serveDatagrams(where, (message, client) =>
      this.#responder.respond(message, () => {
        if (latest?.client !== client) {
          const original = originalOf?.(client.address, client.port);
          const source = this.#sourceOf(original ?? udpPeer(client, listener.endpoint), original !== undefined);
          latest = { client, source };
        }
        return latest.source;
      }),
    );
    this.#listeners.add(listener);
    return listener.endpoint;
  }

  /** Answers on a connection that packet rules redirected here. `original` is the client's socket. */
  serveTcp(socket: Socket, original: Peer): void {
    this.#accept(socket, original, true);
  }

  /** Every query is on record when this returns. */
  close(): void {
    for (const session of this.#sessions) session.end('limit', 'outgate is shutting down');
    for (const listener of this.#listeners) listener.close();
    this.#listeners.clear();
  }

  #accept(socket: Socket, peer: Peer, redirected: boolean): void {
    socket.on('error', () => {});
    const [oldest] = this.#sessions;
    if (oldest && this.#sessions.size >= MAX_TCP_CONNECTIONS) {
      oldest.end('limit', `${MAX_TCP_CONNECTIONS} DNS connections are open`);
      this.#sessions.delete(oldest);
    }
    const session = new TcpSession(socket, this.#responder, () => this.#sourceOf(peer, redirected));
    this.#sessions.add(session);
    socket.on('close', () => this.#sessions.delete(session));
  }

  /** A query that was redirected here was meant for the stub only if it was sent to loopback. */
  #sourceOf(peer: Peer, redirected: boolean): QuerySource {
    const isStray = redirected && !isLoopback(peer.remoteAddress);
    const outsideServer = isStray ? unmapped(peer.remoteAddress) : undefined;
    return { caller: this.#gate.identify(peer), protocol: peer.transport, outsideServer };
  }
}

function udpPeer(client: Endpoint, stub: Endpoint): Peer {
  return {
    transport: 'udp',
    localAddress: client.address,
    localPort: client.port,
    remoteAddress: stub.address,
    remotePort: stub.port,
  };
}
