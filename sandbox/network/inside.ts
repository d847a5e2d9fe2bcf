// The sandbox's own servers, for clients that reach them through the proxy and for published ports.
import { isIP, type Socket } from 'node:net';
import { now } from '../../core/clock.ts';
import { type Endpoint, isLoopback, isWildcard } from '../../core/endpoint.ts';
import { listeningPorts } from '../../linux/netlink/sock-diag.ts';
import type { NetlinkSocket } from '../../linux/netlink/socket.ts';
import { HostsFile, SYSTEM_HOSTS_FILE } from '../../resolver/hosts-file.ts';
import { SystemFile } from '../../resolver/system-file.ts';
import type { InitProcess } from '../init-process.ts';
import type { SandboxPlan } from '../protocol.ts';
import { INSIDE_IPV4, INSIDE_IPV6, OWN_PORTS } from './rules.ts';

/** A server that is asked for by the sandbox's name may have bound any one of these addresses. */
const LOCAL_ADDRESSES = ['127.0.0.1', '::1', INSIDE_IPV4, '127.0.1.1'];

const isOwnAddress = (address: string): boolean =>
  isLoopback(address) || address === INSIDE_IPV4 || address === INSIDE_IPV6;

/** Whether a name that the hosts file gives to this machine is to mean the sandbox. */
export type NameFilter = (name: string) => boolean;

export class InsideNetwork {
  readonly #init: InitProcess;
  readonly #sockDiag: NetlinkSocket;
  readonly #hostname: string | undefined;
  readonly #hostPorts: readonly Endpoint[];
  readonly #hostsFile: SystemFile<HostsFile>;
  readonly #meansSandbox: NameFilter;

  constructor(
    init: InitProcess,
    sockDiag: NetlinkSocket,
    { hostname, hostPorts }: SandboxPlan,
    meansSandbox: NameFilter,
  ) {
    this.#init = init;
    this.#sockDiag = sockDiag;
    this.#hostname = hostname?.toLowerCase();
    this.#hostPorts = hostPorts;
    // The sandbox may have a hosts file of its own, and a client that ignores the proxy goes by that one.
    this.#hostsFile = new SystemFile(`/proc/${init.pid}/root${SYSTEM_HOSTS_FILE}`, (text) => new HostsFile(text));
    this.#meansSandbox = meansSandbox;
  }

  /** Whether a connection to this canonical host and port never leaves the sandbox, and so needs no decision. */
  holds(host: string, port: number): boolean {
    const addresses = this.#addressesOf(host);
    if (addresses.length === 0 || OWN_PORTS.includes(port)) return false;
    return !this.#hostPorts.some((listed) => listed.port === port && addresses.includes(listed.address));
  }

  /** Connects to a host and port for which `holds` is true. Rejects with a `code` such as `ECONNREFUSED`. */
  connect(host: string, port: number): Promise<Socket> {
    return this.#init.connect(this.#addressesOf(host), port);
  }

  listeningPorts(): number[] {
    return listeningPorts(this.#sockDiag);
  }

  #addressesOf(host: string): string[] {
    const isOwnName = host === this.#hostname || `.${host}`.endsWith('.localhost');
    if (isOwnName || isWildcard(host)) return LOCAL_ADDRESSES;
    if (isIP(host)) return isOwnAddress(host) ? [host] : [];
    const listed = this.#hostsFile.read(now()).addressesOf(host);
    return listed?.every(isOwnAddress) && this.#meansSandbox(host) ? listed : [];
  }
}
