// The sandbox's own servers, for clients that reach them through the proxy and for published ports.
import { isIP, type Socket } from 'node:net';
import { type Endpoint, isLoopback, isWildcard } from '../../core/endpoint.ts';
import { listeningPorts } from '../../linux/netlink/sock-diag.ts';
import type { NetlinkSocket } from '../../linux/netlink/socket.ts';
import type { InitProcess } from '../init-process.ts';
import type { SandboxPlan } from '../protocol.ts';
import { INSIDE_IPV4, INSIDE_IPV6, OWN_PORTS } from './rules.ts';

/** A server may have bound any one of these. */
const LOCAL_ADDRESSES = ['127.0.0.1', '::1', INSIDE_IPV4, '127.0.1.1'];

export class InsideNetwork {
  readonly #init: InitProcess;
  readonly #sockDiag: NetlinkSocket;
  readonly #hostname: string | undefined;
  readonly #hostPorts: readonly Endpoint[];

  constructor(init: InitProcess, sockDiag: NetlinkSocket, { hostname, hostPorts }: SandboxPlan) {
    this.#init = init;
    this.#sockDiag = sockDiag;
    this.#hostname = hostname?.toLowerCase();
    this.#hostPorts = hostPorts;
  }

  /** Whether a connection to this canonical host and port never leaves the sandbox, and so needs no decision. */
  holds(host: string, port: number): boolean {
    const addresses = this.#addressesOf(host);
    if (addresses.length === 0 || OWN_PORTS.includes(port)) return false;
    return !this.#hostPorts.some((listed) => listed.port === port && addresses.includes(listed.address));
  }

  /** For a host and port that it `holds`. Rejects with a `code` such as `ECONNREFUSED`. */
  connect(host: string, port: number): Promise<Socket> {
    return this.#init.connect(this.#addressesOf(host), port);
  }

  listeningPorts(): number[] {
    return listeningPorts(this.#sockDiag);
  }

  #addressesOf(host: string): string[] {
    const isOwnName = host === this.#hostname || `.${host}`.endsWith('.localhost');
    if (isOwnName || isWildcard(host)) return LOCAL_ADDRESSES;
    return isIP(host) && (isLoopback(host) || host === INSIDE_IPV4 || host === INSIDE_IPV6) ? [host] : [];
  }
}
