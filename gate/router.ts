import { LRUCache } from 'lru-cache';
import { type Host, isLocalhost } from '../policy/host.ts';
import type { Policy } from '../policy/policy.ts';
import type { AddressSource, Resolution } from '../resolver/address-source.ts';
import { clientOf, type Eventually, type Route } from './attempt.ts';
import { type ConnectionContext, policyRequest } from './decide.ts';

/** Behind a parent proxy the resolver may be silent on every outside name, and each request would wait for it. */
const SILENT_NAMES = { max: 4096, ttl: 300_000 };

/** Finds the way to a destination that has been allowed by name: its addresses, and whether the parent proxy is used. */
export class Router {
  readonly #resolver: AddressSource;
  readonly #goesViaParent: (host: Host) => boolean;
  readonly #silentNames = new LRUCache<string, true>(SILENT_NAMES);

  constructor(resolver: AddressSource, goesViaParent: (host: Host) => boolean = () => false) {
    this.#resolver = resolver;
    this.#goesViaParent = goesViaParent;
  }

  /** Immediate unless the upstream resolver must be asked. The addresses have yet to be vetted. */
  routeOf(policy: Policy, context: ConnectionContext): Eventually<Route> {
    const { host, originalDestination, tunnel } = context.attempt;
    if (tunnel) return tunnel.route;
    const viaParent = this.#goesViaParent(host);
    const known = host.kind === 'address' ? host : originalDestination;
    if (known) return { addresses: [known, ...(viaParent ? [] : this.#fallbacks(policy, context))], viaParent };
    // Where an address deny rule needs the answer, the resolver is always given another chance.
    if (viaParent && this.#silentNames.has(host.text) && !policy.vetUnresolved(policyRequest(context))) {
      return { addresses: [], viaParent };
    }

    const resolution = this.#resolve(host.text, this.#searchedNames(policy, context));
    const toRoute = (found: Resolution): Route => {
      if (!found.failure) return { addresses: found.addresses, viaParent };
      if (!viaParent) return { addresses: [], viaParent, lookupFailure: found.failure };
      if (found.failure === 'resolver-failed') this.#silentNames.set(host.text, true);
      return { addresses: [], viaParent };
    };
    return resolution instanceof Promise ? resolution.then(toRoute) : toRoute(resolution);
  }

  /**
   * A captured client's handshake always succeeds, so it never tries its host's next address, and outgate does so in its
   * place. Where the name is only a guess among several at that address, another address could be another server.
   */
  #fallbacks(policy: Policy, context: ConnectionContext): Host[] {
    const { channel, host, originalDestination: chosen, serverName } = context.attempt;
    if (channel !== 'tcp' || host.kind !== 'name' || !chosen) return [];
    const names = this.#resolver.namesAt(chosen.text);
    if (!names.includes(host.text) || (names.length > 1 && serverName?.kind !== 'name')) return [];
    return this.#resolver
      .lastAddressesOf(host.text)
      .filter((other) => other.text !== chosen.text && !policy.vetAddress(policyRequest(context), other));
  }

  /** A client of the proxy leaves a short name to outgate. Only the full names that the policy lists are tried. */
  #searchedNames(policy: Policy, context: ConnectionContext): string[] {
    const { text } = context.attempt.host;
    if (text.includes('.') || isLocalhost(text)) return [];
    return this.#resolver.searchList
      .map((suffix) => `${text}.${suffix}`)
      .filter((name) => policy.decideLookup(name, clientOf(context)).verdict === 'allow');
  }

  /** Resolves the first of the names that has addresses. */
  #resolve(name: string, others: string[]): Eventually<Resolution> {
    const resolution = this.#resolver.addressesOf(name);
    const next = others[0];
    if (next === undefined) return resolution;
    const orNext = (found: Resolution) => (found.failure ? this.#resolve(next, others.slice(1)) : found);
    return resolution instanceof Promise ? resolution.then(orNext) : orNext(resolution);
  }
}
