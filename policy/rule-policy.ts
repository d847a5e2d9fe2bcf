import type { Category, Mode, RefusalReason } from '../core/vocabulary.ts';
import { scopeOf } from './address-scope.ts';
import { type Catalog, ENCRYPTED_DNS_PORT } from './catalog.ts';
import type { NamedClients } from './clients.ts';
import { type Host, isLocalhost } from './host.ts';
import { InspectionRules } from './inspection.ts';
import type { NamedModels } from './known-models.ts';
import { type PackageRequest, packageInTarget, registryOf } from './packages/package-url.ts';
import type { ClientIdentity, Decision, Destination, Inspection, Policy, Request } from './policy.ts';
import { type HttpRequest, type Mismatch, RequestReadings } from './requests/request-filter.ts';
import { coversPort, isExact } from './rules/pattern.ts';
import { applies, isFor, portsOf, type Rule } from './rules/rule.ts';
import { RuleIndex } from './rules/rule-index.ts';
import type { Secret } from './secrets.ts';

const LIFTED_BY_OBSERVE: ReadonlySet<RefusalReason> = new Set([
  'unlisted',
  'port',
  'origin',
  'request',
  'package',
  'encrypted-dns',
  'outside-resolver',
  'address-mismatch',
]);

/** Firefox keeps its own DoH off on a network where this name does not resolve. */
const DOH_CANARY = 'use-application-dns.net';

interface PolicyParts {
  mode: Mode;
  inspect: boolean;
  rules: readonly Rule[];
  secrets: readonly Secret[];
  catalog: Catalog;
  clients: NamedClients;
  namedModels: NamedModels;
}

/** The decision. Order never matters: a deny rule wins, then an allow rule, else refusal. */
export class RulePolicy implements Policy {
  readonly mode: Mode;
  readonly catalog: Catalog;
  readonly namedModels: NamedModels;
  readonly inspect: boolean;
  readonly usesInspection: boolean;
  readonly secrets: readonly Secret[];
  readonly #clients: NamedClients;
  readonly #rules: RuleIndex;
  readonly #inspection: InspectionRules;

  constructor({ mode, inspect, rules, secrets, catalog, clients, namedModels }: PolicyParts) {
    this.mode = mode;
    this.catalog = catalog;
    this.namedModels = namedModels;
    this.inspect = inspect;
    this.secrets = secrets;
    this.#clients = clients;
    this.#rules = new RuleIndex(rules);
    this.#inspection = new InspectionRules(this.#rules, secrets, inspect);
    this.usesInspection = this.#inspection.isUsed;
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
    const isTotal = (rule: Rule) => !rule.ports && !rule.origin && rule.filters.length === 0;
    const denied = this.#rules.denying(host).find((rule) => isTotal(rule) && isFor(rule, client));
    if (denied) return this.refusal('deny-rule', denied);
    const isResolver = this.catalog.findResolver(host) !== undefined;
    const listed = this.#rules
      .allowing(host)
      .find((rule) => isFor(rule, client) && (!isResolver || isExact(rule.pattern)));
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

  vetUnresolved(request: Request): Decision | undefined {
    const rule = this.#rules.addressDenials.find((rule) => this.#denies(rule, request));
    return rule && this.refusal('deny-rule', rule);
  }

  inspectionOf(request: Request, aliases: readonly Host[] = []): Inspection {
    return this.#inspection.of(request, aliases);
  }

  vetUninspected(request: Request, aliases: readonly Host[] = []): Decision | undefined {
    const need = this.#inspection.needOf(request, aliases);
    if (!need) return undefined;
    const { rule, secret } = need;
    const cause = secret ? `the secret ${secret.name} is for this host` : 'the rule is about HTTP requests';
    const reason = rule?.effect === 'deny' ? 'deny-rule' : 'request';
    return this.refusal(reason, rule, `${cause}, and outgate cannot read this traffic`);
  }

  secretsFor(destination: Destination): readonly Secret[] {
    return this.#inspection.secretsFor(destination);
  }

  packageOf(request: Request): PackageRequest | undefined {
    const { host, http } = request;
    if (!http) return undefined;
    const operator = this.#registryOperator(request) ?? (this.#rules.listsPackagesOf(host) ? 'any' : undefined);
    return packageInTarget(http.target, operator);
  }

  listsExactly(request: Request): boolean {
    return this.#listsExactly(request, request.host);
  }

  spellsOut(host: Host, client?: string): boolean {
    return this.#rules.allowing(host).some((rule) => isExact(rule.pattern) && isFor(rule, client));
  }

  refusal(reason: RefusalReason, rule?: Rule, detail?: string): Decision {
    const verdict = this.mode === 'observe' && LIFTED_BY_OBSERVE.has(reason) ? 'would-deny' : 'deny';
    return { verdict, reason, rule: rule?.label, detail };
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
    for (const rule of this.#rules.denyingAnySpelling(host))
      if (this.#denies(rule, request)) return this.refusal('deny-rule', rule);
    return undefined;
  }

  /** A deny rule with filters lets the connection open, and refuses the requests that may fit them. */
  #denies(rule: Rule, request: Request): boolean {
    const { http } = request;
    return (
      applies(rule, request) && rule.filters.every((filter) => http && this.#readings(request, http).mayFit(filter))
    );
  }

  #allows(rule: Rule, request: Request): boolean {
    return applies(rule, request) && !this.#mismatch(rule, request);
  }

  #mismatch({ filters }: Rule, request: Request): Mismatch | undefined {
    if (!request.http || filters.length === 0) return undefined;
    const readings = this.#readings(request, request.http);
    return filters.map((filter) => readings.mismatch(filter)).find(Boolean);
  }

  #readings(request: Request, http: HttpRequest): RequestReadings {
    return new RequestReadings(http, registryOf(this.#registryOperator(request)));
  }

  #registryOperator({ host, port }: Destination): string | undefined {
    const entry = this.catalog.find(host, port);
    return entry?.category === 'package-registry' ? entry.operator : undefined;
  }

  /** What the allow rules say. A refusal names the rule that came closest. */
  #allowance(request: Request): Decision {
    const { host, port, client } = request;
    const isEncryptedDns = port === ENCRYPTED_DNS_PORT || this.#isResolver(request, host);
    let otherRequest: Decision | undefined;
    let otherPort: Rule | undefined;
    let otherOrigin: Rule | undefined;
    for (const rule of this.#rules.allowing(host)) {
      if (!isFor(rule, client) || (isEncryptedDns && !isExact(rule.pattern))) continue;
      if (applies(rule, request)) {
        const mismatch = this.#mismatch(rule, request);
        if (!mismatch) return allowedBy(rule);
        otherRequest ??= this.refusal(mismatch.reason, rule, mismatch.detail);
      } else if (!coversPort(portsOf(rule), port)) otherPort ??= rule;
      else otherOrigin ??= rule;
    }
    if (otherRequest) return otherRequest;
    if (otherOrigin) return this.refusal('origin', otherOrigin);
    if (otherPort && port !== ENCRYPTED_DNS_PORT) return this.refusal('port', otherPort);
    return this.refusal(isEncryptedDns ? 'encrypted-dns' : 'unlisted');
  }

  /** Only a rule that applies in full opens a non-public address, so `observe` opens none. */
  #mayDial(request: Request, address: Host): boolean {
    const scope = scopeOf(address);
    if (scope === 'public') return true;
    if (scope === 'guarded') return this.#listsExactly(request, address);
    if (this.#rules.allowing(address).some((rule) => this.#allows(rule, request))) return true;
    const isAsNamed = scope === 'loopback' && isLocalhost(request.host.text);
    return this.#rules
      .allowing(request.host)
      .some((rule) => (rule.private || isAsNamed) && this.#allows(rule, request));
  }

  #isResolver({ port }: Request, host: Host): boolean {
    return this.catalog.findResolver(host, port) !== undefined;
  }

  #listsExactly(request: Request, host: Host): boolean {
    return this.#rules.allowing(host).some((rule) => isExact(rule.pattern) && this.#allows(rule, request));
  }
}

function allowedBy(rule: Rule): Decision {
  return { verdict: 'allow', reason: 'listed', rule: rule.label };
}
