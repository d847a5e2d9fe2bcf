// Rules mostly name hosts, while clients also use addresses and short names. This file picks the name to decide on.
import type { Host } from '../policy/host.ts';
import { isLocalhost } from '../policy/host.ts';
import type { Policy } from '../policy/policy.ts';
import type { AddressSource } from '../resolver/address-source.ts';
import type { Approvals } from './approvals/approvals.ts';
import type { ConnectionAttempt } from './attempt.ts';
import { decideName } from './decide.ts';

/** Names under these suffixes are answered by a cluster's own DNS, so no query for one reaches a stranger. */
const CLUSTER_SUFFIX = /^(?:(?:[a-z0-9-]+\.)?svc\.)?cluster\.local$/;

export interface CapturedName {
  host: Host;
  addressMismatch: boolean;
  /** A rule allows the host for at least one origin, or a person has approved it. */
  isListed: boolean;
}

const named = (text: string): Host => ({ kind: 'name', text });

/** Names for one client, under one policy. The decision follows, with the client's real origin. */
export class Naming {
  readonly #policy: Policy;
  readonly #resolver: AddressSource;
  readonly #approvals: Approvals | undefined;
  readonly #client: string | undefined;

  constructor(
    policy: Policy,
    { resolver, approvals }: { resolver: AddressSource; approvals?: Approvals },
    client?: string,
  ) {
    this.#approvals = approvals;
    this.#policy = policy;
    this.#resolver = resolver;
    this.#client = client;
  }

  /**
   * Names a connection to an address. The server name that the client claims counts only where the stub gave this
   * address for that name: otherwise any server could be reached under the name of an allowed one.
   */
  ofAddress(address: Host, port: number, serverName: Host | undefined): CapturedName {
    const claimed = serverName?.kind === 'name' ? serverName : undefined;
    const names = this.#resolver
      .namesAt(address.text)
      .map(named)
      .filter((name) => !claimed || name.text === claimed.text || this.#isShortFor(claimed, name, port));
    // A client that claims an address could never pass as a name, so a rule for the address comes first.
    const candidates = serverName?.kind === 'address' ? [address, ...names] : [...names, address];
    const listed = candidates.find((host) => this.#isListed(host, port));
    const resolved = listed ?? names[0];
    return {
      host: resolved ?? claimed ?? address,
      addressMismatch: !resolved && claimed !== undefined,
      isListed: listed !== undefined,
    };
  }

  /** Settles which host an attempt is for, from its address and from the server name that it has shown so far. */
  settle(attempt: ConnectionAttempt): void {
    const { tunnel, port, serverName } = attempt;
    if (tunnel) attempt.originalDestination = tunnel.attempt.originalDestination;
    else if (attempt.channel === 'connect' || attempt.channel === 'socks') this.#nameProxiedAddress(attempt);
    if (serverName === undefined) return;

    // A connection to an address was named by a guess until now. It may claim any allowed name at that address.
    const address = attempt.originalDestination;
    const better = address && this.ofAddress(address, port, serverName ?? address);
    if (better?.isListed) attempt.host = better.host;
    if (!serverName || serverName.text === attempt.host.text) return;
    attempt.sni = serverName.text;
    if (this.#isShortFor(serverName, attempt.host, port)) attempt.serverName = attempt.host;
  }

  /** The search-list suffix under which a refused query is only a try of an allowed name. */
  searchSuffixOf(name: string, type: number): string | undefined {
    for (let dot = name.indexOf('.'); dot !== -1; dot = name.indexOf('.', dot + 1)) {
      const suffix = name.slice(dot + 1);
      const isKnown = this.#resolver.searchList.includes(suffix) || CLUSTER_SUFFIX.test(suffix);
      if (isKnown && decideName(this.#policy, name.slice(0, dot), type, this.#client).verdict === 'allow')
        return suffix;
    }
    return undefined;
  }

  /** gRPC, and SOCKS without `socks5h`, resolve a name themselves and ask the proxy for the address. */
  #nameProxiedAddress(attempt: ConnectionAttempt): void {
    const { host: address, port } = attempt;
    if (address.kind === 'name' || attempt.originalDestination || this.#isListed(address, port)) return;
    const { host, isListed } = this.ofAddress(address, port, undefined);
    // Rules tell `localhost` from its addresses, and no query to the stub joins them.
    if (isListed && !isLocalhost(host.text)) Object.assign(attempt, { host, originalDestination: address });
  }

  /**
   * Whether a search list leads from one name to the other. A short name with dots must be listed itself, as it could
   * be another site behind the same server.
   */
  #isShortFor(short: Host, full: Host, port: number): boolean {
    if (!full.text.startsWith(`${short.text}.`)) return false;
    if (!this.#resolver.searchList.includes(full.text.slice(short.text.length + 1))) return false;
    if (this.#isListed(short, port)) return true;
    return !short.text.includes('.') && this.#policy.decideLookup(short.text, this.#client).reason !== 'deny-rule';
  }

  #isListed(host: Host, port: number): boolean {
    if (this.#approvals?.hasApproved(host.text)) return true;
    return (['agent', 'runtime'] as const).some(
      (origin) => this.#policy.decide({ host, port, origin, client: this.#client }).verdict === 'allow',
    );
  }
}
