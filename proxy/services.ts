import type { Outcome } from '../core/event.ts';
import type { Gate } from '../gate/gate.ts';
import type { Host } from '../policy/host.ts';
import type { Client, Clients } from './client.ts';
import type { ControlEndpoint } from './http/control.ts';
import type { TunnelSource } from './http/source.ts';
import type { Limits } from './limits.ts';
import type { CertificateAuthority } from './tls/authority.ts';
import type { TunnelUpstream } from './tunnel-upstream.ts';
import type { Dialer } from './upstream/dialer.ts';
import type { ConnectionPool, Upstream } from './upstream/pool.ts';
import type { TlsOpening } from './wire/opening.ts';

/** What the proxy is given. */
export interface ProxyOptions {
  gate: Gate;
  dialer: Dialer;
  limits: Limits;
  /** Signs the certificates of inspected hosts. */
  authority?: CertificateAuthority;
  /** Told of an internal error, after the connection that met it has been dropped. */
  onFault(error: unknown): void;
}

/** Why a tunnel is relayed unread. */
export type Uninspected = Exclude<Outcome['inspection'], 'inspected' | undefined>;

/** A tunnel whose client has sent a ClientHello. */
export interface TlsTunnel {
  client: Client;
  source: TunnelSource;
  hello: TlsOpening;
  /** The tunnel is for a name that the ClientHello does not give. It may go on only if outgate gives that name upstream. */
  lacksServerName: boolean;
  upstream: Upstream & { serverName: Host };
  server: TunnelUpstream;
}

export interface TlsInspector {
  /** Serves the tunnel, or leaves its ClientHello unread and says why it cannot be inspected. */
  inspect(tunnel: TlsTunnel): Promise<Uninspected | undefined>;
}

/** What all of the proxy's protocols share. */
export interface Services extends ProxyOptions {
  clients: Clients;
  pool: ConnectionPool;
  control: ControlEndpoint;
  /** Loaded on first use, with Node's TLS. */
  inspector(): Promise<TlsInspector>;
}
