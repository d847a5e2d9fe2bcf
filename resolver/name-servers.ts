import { getServers } from 'node:dns';
import { isIP } from 'node:net';
import { networkInterfaces } from 'node:os';
import { DNS_PORT, type Endpoint, isWildcard, parseEndpoint } from '../core/endpoint.ts';
import { parseHost } from '../policy/host.ts';
import { SystemFile, wordsByLine } from './system-file.ts';

/** The second is where systemd-resolved lists the network's own servers: needed where the first names only outgate. */
const SYSTEM_RESOLV_CONFS = ['/etc/resolv.conf', '/run/systemd/resolve/resolv.conf'];

export interface NameServerOptions {
  /** `--upstream-dns`. With none, the system's servers are used. */
  upstreams?: readonly Endpoint[];
  /** `--dns-search`: the suffixes that clients use besides this machine's. */
  clientSearchList?: readonly string[];
  /** In place of the system's resolv.conf. */
  resolvConf?: string;
}

interface ResolvConf {
  servers: Endpoint[];
  searchList: string[];
}

/** Which servers to ask, and the search list that clients on this machine use. */
export class NameServers {
  readonly #chosen: readonly Endpoint[];
  readonly #clientSearchList: readonly string[];
  readonly #files: SystemFile<ResolvConf>[];
  readonly #ownListeners: Endpoint[] = [];

  constructor({ upstreams = [], clientSearchList = [], resolvConf }: NameServerOptions) {
    this.#chosen = upstreams;
    this.#clientSearchList = clientSearchList;
    this.#files = (resolvConf ? [resolvConf] : SYSTEM_RESOLV_CONFS).map((path) => new SystemFile(path, parse));
  }

  avoid({ address, port }: Endpoint): void {
    // Not all of 127/8: Docker's resolver at 127.0.0.11 is redirected past a wildcard listener.
    const addresses = isWildcard(address) ? interfaceAddresses(address) : [address];
    this.#ownListeners.push(...addresses.map((own) => ({ address: own, port })));
  }

  current(now: number): readonly Endpoint[] {
    const lists = this.#chosen.length > 0 ? [this.#chosen] : this.#systemLists(now);
    const isOwn = (server: Endpoint) =>
      this.#ownListeners.some(({ address, port }) => address === server.address && port === server.port);
    return lists.map((list) => list.filter((server) => !isOwn(server))).find((list) => list.length > 0) ?? [];
  }

  searchList(now: number): readonly string[] {
    const own = this.#files[0]?.read(now).searchList ?? [];
    return this.#clientSearchList.length > 0 ? [...own, ...this.#clientSearchList] : own;
  }

  #systemLists(now: number): Endpoint[][] {
    if (process.platform === 'win32') return [getServers().map((server) => parseEndpoint(server, DNS_PORT))];
    return this.#files.map((file) => file.read(now).servers);
  }
}

function parse(text: string): ResolvConf {
  const conf: ResolvConf = { servers: [], searchList: [] };
  for (const [keyword, ...values] of wordsByLine(text)) {
    const [address = ''] = values;
    if (keyword === 'nameserver' && isIP(address)) conf.servers.push({ address, port: DNS_PORT });
    if (keyword === 'search' || keyword === 'domain') {
      conf.searchList = values.flatMap((suffix) => parseHost(suffix)?.text ?? []);
    }
  }
  return conf;
}

function interfaceAddresses(wildcard: string): string[] {
  return Object.values(networkInterfaces())
    .flatMap((addresses) => addresses ?? [])
    .filter(({ family }) => wildcard === '::' || family === 'IPv4')
    .map(({ address }) => address);
}
