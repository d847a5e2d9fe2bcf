import { Socket } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Declaration } from '../attribution/attributor.ts';
import type { Endpoint } from '../core/endpoint.ts';
import { LinkedList } from '../core/linked-list.ts';
import type { Peer } from '../core/peer.ts';
import type { Connection, Listener } from '../net/connection.ts';
import { peerOf } from '../net/node/listeners.ts';
import { SocketConnection } from '../net/node/socket-connection.ts';
import { fromSocket, listen } from '../net/sockets.ts';
import { parseHost } from '../policy/host.ts';
import { serveCaptured, serveForwarded } from './captured.ts';
import { connectDialect, refuseInHttp, serveConnect } from './connect.ts';
import { Doorway, TOO_MANY_CONNECTIONS } from './doorway.ts';
import type { ControlHandler } from './http/control.ts';
import { HttpFront } from './http/front.ts';
import type { Services } from './services.ts';
import { serveSocks } from './socks.ts';
import { complete, INCOMPLETE, malformed, type Parsed } from './wire/parsed.ts';
import { parseRequestHead, type RequestHead } from './wire/request-head.ts';
import { SOCKS_VERSION } from './wire/socks5.ts';

const WRONG_PROTOCOL: Record<number, string> = {
  4: 'SOCKS4 is not served: use socks5h://',
  22: 'TLS was sent to the proxy itself: its address must start with http://',
};

/** A CONNECT head is taken. Any other opening is left for the way in that it belongs to. */
function parseOpening(bytes: Buffer): Parsed<RequestHead | 'socks' | 'http'> {
  const [first] = bytes;
  if (first === undefined) return INCOMPLETE;
  if (first === SOCKS_VERSION) return complete('socks', 0);
  const mistake = WRONG_PROTOCOL[first];
  if (mistake) return malformed(mistake);
  const head = parseRequestHead(bytes);
  return head.status === 'complete' && head.message.method !== 'CONNECT' ? complete('http', 0) : head;
}

/** Takes in client connections, and sends each to its way in: CONNECT, plain HTTP, SOCKS5 or captured TCP. */
export class ForwardProxy {
  readonly #services: Services;
  readonly #http: HttpFront;
  readonly #links = new LinkedList<Connection>();
  readonly #waiting = new LinkedList<Doorway>();
  readonly #connectDialect = connectDialect((door) => this.#readRequest(door));

  constructor(services: Services, control: ControlHandler) {
    this.#services = services;
    this.#http = new HttpFront(services, control, (socket, caller, { url = '', headers }, earlyBytes) => {
      const door = new Doorway(services, this.#waiting, new SocketConnection(socket), caller);
      door.putBack(earlyBytes);
      serveConnect(services, door, this.#connectDialect, url, headers['proxy-authorization']);
    });
  }

  get connections(): number {
    return this.#links.size;
  }

  /** Rejects with the system's error. */
  listen(endpoint: Endpoint, declared?: Declaration): Promise<Listener> {
    return listen(endpoint, {
      accept: (connection, peer) => this.accept(connection, peer, declared),
      onError: this.#services.onFault,
    });
  }

  accept(connection: Connection | Socket, peer = peerOf(connection as Socket), declared?: Declaration): void {
    this.#readRequest(this.#open(connection, peer, declared));
  }

  /** `forwardTo` names the host that a listed port on the sandbox's loopback stands for. */
  acceptCaptured(connection: Connection | Socket, peer: Peer, forwardTo?: string): void {
    const door = this.#open(connection, peer);
    door.guarded(() => {
      const host = parseHost(forwardTo ?? peer.remoteAddress);
      if (!host) throw new Error(`a captured connection has no destination: "${peer.remoteAddress}"`);
      const aim = { host, port: peer.remotePort };
      // Looked up now: a client that only probes the port is gone by the time it has been decided.
      void door.caller;
      if (forwardTo) serveForwarded(this.#services, door, aim);
      else serveCaptured(this.#services, door, aim, () => this.#http.take(door, aim));
    });
  }

  /** Drops whatever is still connected. */
  async close(): Promise<void> {
    this.#http.close();
    for (const link of this.#links.items()) link.destroy();
    while (this.#links.size > 0) await nextTurn();
  }

  #open(accepted: Connection | Socket, peer: Peer, declared?: Declaration): Doorway {
    const link = accepted instanceof Socket ? fromSocket(accepted) : accepted;
    const node = this.#links.add(link);
    link.onGone = () => this.#links.remove(node);
    const door = new Doorway(this.#services, this.#waiting, link, () => this.#services.gate.identify(peer, declared));
    if (this.#links.size > this.#services.limits.connections) {
      // Whoever has been slowest to ask makes room, so that idle connections cannot lock real ones out.
      const slowest = this.#waiting.oldest;
      door.isOverLimit = !slowest || slowest.isOverLimit;
      slowest?.turnAway(TOO_MANY_CONNECTIONS);
    }
    return door;
  }

  #readRequest(door: Doorway): void {
    door.onTrouble = (trouble) => {
      const channel = door.bytes.toString('latin1', 0, 8) === 'CONNECT ' ? 'connect' : 'http';
      refuseInHttp(this.#services, door, channel, trouble);
    };
    door.expect(parseOpening, (opening) => {
      if (opening === 'socks') serveSocks(this.#services, door);
      else if (opening !== 'http') {
        serveConnect(
          this.#services,
          door,
          this.#connectDialect,
          opening.target,
          opening.headers.get('proxy-authorization'),
        );
      } else if (door.isOverLimit) door.turnAway(TOO_MANY_CONNECTIONS);
      else this.#http.take(door);
    });
  }
}
