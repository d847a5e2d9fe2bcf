import type { Category, Mode, RefusalReason } from '../core/vocabulary.ts';
import { addressBehind, scopeOf } from './address-scope.ts';
import { type Catalog, ENCRYPTED_DNS_PORT } from './catalog.ts';
import type { Clients } from './clients.ts';
import { type Host, isLocalhost } from './host.ts';
import type { NamedModels } from './known-models.ts';
import type { ClientIdentity, Decision, Policy, Request } from './policy.ts';
import { HostIndex } from './rules/host-index.ts';
import { coversPort, isExact } from './rules/pattern.ts';
import { applies, isFor, portsOf, type Rule } from './rules/rule.ts';

const LIFTED_BY_OBSERVE: ReadonlySet<RefusalReason> = new Set([
  'unlisted',
  'port',
  'origin',
  'encrypted-dns',
  'outside-resolver',
  'address-mismatch',
]);

/** Firefox keeps its own DoH off on a network where this name does not resolve. */
const DOH_CANARY = 'use-application-dns.net';

interface PolicyParts {
  mode: Mode;
  rules: readonly Rule[];
  catalog: Catalog;
  clients: Clients;
  namedModels: NamedModels;
}

/** The decision. Order never matters: a deny rule wins, then an allow rule, else refusal. */
export class RulePolicy implements Policy {
  readonly mode: Mode;
  readonly catalog: Catalog;
  readonly namedModels: NamedModels;
  readonly #clients: Clients;
  readonly #allow = new HostIndex<Rule>();
  readonly #deny = new HostIndex<Rule>();

  constructor({ mode, rules, catalog, clients, namedModels }: PolicyParts) {
    this.mode = mode;
    this.catalog = catalog;
    this.namedModels = namedModels;
    this.#clients = clients;
    for (const rule of rules) (rule.effect === 'allow' ? this.#allow : this.#deny).add(rule.pattern, rule);
  }

  decide(request: Request): Decision {
    const { host } = request;
    const decision = this.#denial(request, host) ?? this.#allowance(request);
    if (decision.verdict === 'deny' || host.kind === 'name' || this.#mayDial(request, host)) return decision;
    return this.refusal('private-address');
  }

  decideLookup(name: string, client?: string): Decision {
    if (name === DOH_CANARY) return { verdict: 'deny', reason: 'encrypted-dns' };
    const host: Host = { kind: 'name', text: name };
    const denied = this.#deny.find(host).find((rule) => !rule.ports && !rule.origin && isFor(rule, client));
    if (denied) return this.refusal('deny-rule', denied);
    const isResolver = this.catalog.findResolver(host) !== undefined;
    const listed = this.#allow.find(host).find((rule) => isFor(rule, client) && (!isResolver || isExact(rule.pattern)));
    return listed ? allowedBy(listed) : this.refusal(isResolver ? 'encrypted-dns' : 'unlisted');
  }

  vetAddress(request: Request, address: Host): Decision | undefined {
    const denial = this.#denial(request, address);
    if (denial) return denial;
    if (!this.#mayDial(request, address)) return this.refusal('private-address');
    // Anyone can point a name of their own at a public resolver. A resolver's own name has been judged already.
    const isAlias = this.#isResolver(request, address) && !this.#isResolver(request, request.host);
    return isAlias && !this.#listsExactly(request, address) ? this.refusal('encrypted-dns') : undefined;
  }

  vetServerName(request: Request, serverName: Host | undefined): Decision | undefined {
    const { host } = request;
    if (serverName?.text === host.text) return undefined;
    if (host.kind === 'name') return this.refusal('sni-mismatch');
    if (!serverName) return undefined;
    const isBarred = this.#isResolver(request, serverName) && !this.#listsExactly(request, serverName);
    return this.#denial(request, serverName) ?? (isBarred ? this.refusal('encrypted-dns') : undefined);
  }

  vetVisibleDoh(request: Request): Decision | undefined {
    const isChosen = this.#isResolver(request, request.host) && this.#listsExactly(request, request.host);
    return isChosen ? undefined : this.refusal('encrypted-dns');
  }

  refusal(reason: RefusalReason, rule?: Rule): Decision {
    const verdict = this.mode === 'observe' && LIFTED_BY_OBSERVE.has(reason) ? 'would-deny' : 'deny';
    return { verdict, reason, rule: rule?.label };
  }

  categoryOf(host: Host, port?: number): Category {
    // Only the port says what is on this machine, so a DNS query for `localhost` is not one for a model.
    if (port === undefined && host.text === 'localhost') return 'other';
    return port === ENCRYPTED_DNS_PORT ? 'encrypted-dns' : (this.catalog.find(host, port)?.category ?? 'other');
  }

  identifyClient(source: string | undefined, token: string | undefined): ClientIdentity {
    return this.#clients.identify(source, token);
  }

  #denial(request: Request, host: Host): Decision | undefined {
    for (const rule of this.#deny.find(host)) if (applies(rule, request)) return this.refusal('deny-rule', rule);
    const behind = host.kind === 'address' ? addressBehind(host) : undefined;
    return behind && this.#denial(request, behind);
  }

  /** What the allow rules say. A refusal names the rule that came closest. */
  #allowance(request: Request): Decision {
    const { host, port, client } = request;
    const isEncryptedDns = port === ENCRYPTED_DNS_PORT || this.#isResolver(request, host);
    let otherPort: Rule | undefined;
    let otherOrigin: Rule | undefined;
    for (const rule of this.#allow.find(host)) {
      if (!isFor(rule, client) || (isEncryptedDns && !isExact(rule.pattern))) continue;
      if (applies(rule, request)) return allowedBy(rule);
      if (coversPort(portsOf(rule), port)) otherOrigin ??= rule;
      else otherPort ??= rule;
    }
    if (otherOrigin) return this.refusal('origin', otherOrigin);
    if (otherPort && port !== ENCRYPTED_DNS_PORT) return this.refusal('port', otherPort);
    return this.refusal(isEncryptedDns ? 'encrypted-dns' : 'unlisted');
  }

  /** Only a rule that applies in full opens a non-public address, so `observe` opens none. */
  #mayDial(request: Request, address: Host): boolean {
    const scope = scopeOf(address);
    if (scope === 'public') return true;
    if (scope === 'guarded') return this.#listsExactly(request, address);
    if (this.#allow.find(address).some((rule) => applies(rule, request))) return true;
    const isAsNamed = scope === 'loopback' && isLocalhost(request.host.text);
    return this.#allow.find(request.host).some((rule) => (rule.private || isAsNamed) && applies(rule, request));
  }

  #isResolver({ port }: Request, host: Host): boolean {
    return this.catalog.findResolver(host, port) !== undefined;
  }

  #listsExactly(request: Request, host: Host): boolean {
    return this.#allow.find(host).some((rule) => isExact(rule.pattern) && applies(rule, request));
  }
}

function allowedBy(rule: Rule): Decision {
  return { verdict: 'allow', reason: 'listed', rule: rule.label };
}
