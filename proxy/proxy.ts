import type { Declaration } from '../attribution/attributor.ts';
import type { Endpoint } from '../core/endpoint.ts';
import { lazy } from '../core/lazy.ts';
import type { Peer } from '../core/peer.ts';
import type { Connection, Listener } from '../net/connection.ts';
import { listen } from '../net/sockets.ts';
import { parseHost } from '../policy/host.ts';
import { type Client, Clients, ReadFailure, SILENT } from './client.ts';
import { serveConnect } from './connect.ts';
import { ControlEndpoint, type ControlHandler } from './http/control.ts';
import { refuseRequest, serveHttp1 } from './http1/server.ts';
import type { ProxyOptions, Services, TlsInspector } from './services.ts';
import { serveSocks } from './socks.ts';
import { serveCaptured, serveForwarded } from './transparent.ts';
import { ConnectionPool } from './upstream/pool.ts';
import { complete, malformed, type Parsed } from './wire/parsed.ts';
import { SOCKS_VERSION } from './wire/socks5.ts';

const loadInspector = lazy(() => import('./tls/inspector.ts'));

const PROXY = { kind: 'proxy' } as const;
const WRONG_PROTOCOL: Record<number, string> = {
  4: 'SOCKS4 is not served: use socks5h://',
  22: 'TLS was sent to the proxy itself: its address must start with http://',
};

function parseProtocol([first = 0]: Buffer): Parsed<'socks' | 'http'> {
  const mistake = WRONG_PROTOCOL[first];
  return mistake ? malformed(mistake) : complete(first === SOCKS_VERSION ? 'socks' : 'http', 0);
}

/** Accepts client connections, and serves each in its protocol: HTTP with CONNECT, SOCKS5, or captured TCP. */
export class ForwardProxy {
  readonly #services: Services;
  #inspector: Promise<TlsInspector> | undefined;

  constructor(options: ProxyOptions, control: ControlHandler) {
    const { dialer, limits } = options;
    this.#services = {
      ...options,
      // A reload may bring the first rule that needs an authority.
      get authority() {
        return options.authority;
      },
      clients: new Clients(limits),
      pool: new ConnectionPool(dialer, limits.idleUpstreams),
      control: new ControlEndpoint(control, limits),
      inspector: () => {
        this.#inspector ??= loadInspector().then(({ Inspector }) => new Inspector(this.#services));
        return this.#inspector;
      },
    };
  }

  get connections(): number {
    return this.#services.clients.size;
  }

  /** Rejects with the system's error. */
  listen(endpoint: Endpoint, declared?: Declaration): Promise<Listener> {
    return listen(endpoint, {
      accept: (connection, peer) => this.accept(connection, peer, declared),
      onError: this.#services.onFault,
    });
  }

  accept(connection: Connection, peer: Peer, declared?: Declaration): void {
    this.#serve(connection, peer, declared, async (client) => {
      const services = this.#services;
      const protocol = await client.read(parseProtocol);
      if (protocol === SILENT) return connection.destroy();
      if (protocol instanceof ReadFailure) return refuseRequest(services, client, PROXY, protocol);
      if (protocol === 'socks') return serveSocks(services, client);
      for (;;) {
        const connect = await serveHttp1(services, client, PROXY);
        if (!connect || !(await serveConnect(services, client, connect))) return;
      }
    });
  }

  /** `forwardTo` names the host that a listed port on the sandbox's loopback stands for. */
  acceptCaptured(connection: Connection, peer: Peer, forwardTo?: string): void {
    this.#serve(connection, peer, undefined, async (client) => {
      const { remoteAddress, remotePort: port } = peer;
      const [address, host] = [parseHost(remoteAddress), parseHost(forwardTo ?? remoteAddress)];
      if (!address || !host) throw new Error(`a captured connection has no destination: "${remoteAddress}"`);
      if (forwardTo) await serveForwarded(this.#services, client, { host, port }, address);
      else await serveCaptured(this.#services, client, { host, port });
    });
  }

  /** Drops whatever is still connected. */
  async close(): Promise<void> {
    const { clients, pool } = this.#services;
    pool.close();
    await clients.destroyAll();
  }

  /** An internal error drops the connection. It never lets it through, and never ends the process. */
  #serve(
    connection: Connection,
    peer: Peer,
    declared: Declaration | undefined,
    serve: (client: Client) => Promise<void>,
  ): void {
    const { clients, gate, onFault } = this.#services;
    serve(clients.add(connection, (heardAt) => gate.identify(peer, declared, heardAt))).catch((error) => {
      connection.abort();
      onFault(error);
    });
  }
}
