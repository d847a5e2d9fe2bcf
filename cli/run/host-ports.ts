import { type Endpoint, formatAuthority } from '../../core/endpoint.ts';
import type { Peer } from '../../core/peer.ts';
import type { Destination } from '../../policy/policy.ts';

const LOCALHOST = ['127.0.0.1', '::1'];

/** The ports of the sandbox's loopback that lead to the host's: those that a rule lists, unless they are published. */
export class HostPorts {
  readonly #listed = new Map<string, Endpoint & { listedAs: string }>();

  constructor(listed: readonly Destination[], published: readonly number[]) {
    for (const { host, port } of listed.filter(({ port }) => !published.includes(port))) {
      for (const address of host.kind === 'name' ? LOCALHOST : [host.text]) {
        this.#listed.set(formatAuthority(address, port), { address, port, listedAs: host.text });
      }
    }
  }

  get endpoints(): Endpoint[] {
    return [...this.#listed.values()].map(({ address, port }) => ({ address, port }));
  }

  /** The host to ask the policy about, as its rule names it. Undefined for a connection to anywhere else. */
  listedAs({ remoteAddress, remotePort }: Peer): string | undefined {
    return this.#listed.get(formatAuthority(remoteAddress, remotePort))?.listedAs;
  }
}
