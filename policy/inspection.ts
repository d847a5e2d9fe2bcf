// Which destinations are inspected, and which of them must be.
import type { Host } from './host.ts';
import type { Destination, Request } from './policy.ts';
import { HostIndex } from './rules/host-index.ts';
import { coversPort, formatPattern, type RuleTarget } from './rules/pattern.ts';
import { applies, type Inspection, isFor, portsOf, type Rule } from './rules/rule.ts';
import type { RuleIndex } from './rules/rule-index.ts';
import type { Secret } from './secrets.ts';

/** git's SSH shares its host with the HTTPS that a token is for, and a placeholder sent over it gives nothing away. */
const SSH_PORT = 22;

export class InspectionRules {
  /** Whether any host at all may be inspected. */
  readonly isUsed: boolean;
  readonly #rules: RuleIndex;
  readonly #secretHosts = new HostIndex<{ secret: Secret; ports: RuleTarget['ports'] }>();
  readonly #byDefault: Inspection;
  /** True of most policies, whose connections then need no second search of the rules. */
  readonly #isUniform: boolean;

  constructor(rules: RuleIndex, secrets: readonly Secret[], inspect: boolean) {
    this.#rules = rules;
    this.#byDefault = inspect ? 'on' : 'off';
    for (const secret of secrets) {
      for (const { pattern, ports } of secret.hosts) this.#secretHosts.add(pattern, { secret, ports });
    }
    const turnsOn = secrets.length > 0 || rules.all.some((rule) => rule.inspect === 'on' || rule.filters.length > 0);
    this.isUsed = inspect || turnsOn;
    this.#isUniform = !turnsOn && !rules.all.some((rule) => rule.inspect === 'off');
  }

  of(request: Request, aliases: readonly Host[]): Inspection {
    if (this.#isUniform) return this.#byDefault;
    if (this.needOf(request, aliases)) return 'required';
    // The most specific rule with an `inspect` key decides. Between rules for the same hosts, inspection wins.
    const rules = this.#rules.allowing(request.host).filter((rule) => rule.inspect && applies(rule, request));
    if (!rules[0]) return this.#byDefault;
    const nearest = formatPattern(rules[0].pattern);
    return rules.some(({ inspect, pattern }) => inspect === 'on' && formatPattern(pattern) === nearest) ? 'on' : 'off';
  }

  /** The request rule or the secret, if any, that depends on inspecting this destination. */
  needOf(request: Request, aliases: readonly Host[]): { rule?: Rule; secret?: Secret } | undefined {
    if (this.#isUniform) return undefined;
    const { host, port, client } = request;
    const hosts = [host, ...aliases];
    // One connection can carry the requests of both origins, so a rule for either counts.
    const hasFilters = (rule: Rule) =>
      rule.filters.length > 0 && coversPort(portsOf(rule), port) && isFor(rule, client);
    // A preset's few paths on a shared host need no inspection where the policy opens that whole host anyway.
    const isOpen = this.#rules.allowing(host).some((rule) => rule.filters.length === 0 && applies(rule, request));
    const limits = (rule: Rule) => hasFilters(rule) && (rule.inspect === 'required' || !isOpen);
    const rule =
      hosts.flatMap((one) => this.#rules.denyingAnySpelling(one)).find(hasFilters) ??
      hosts.flatMap((one) => this.#rules.allowing(one)).find(limits);
    if (rule) return { rule };
    const [secret] = port === SSH_PORT ? [] : this.secretsFor(request);
    return secret && { secret };
  }

  secretsFor({ host, port }: Destination): readonly Secret[] {
    const found = this.#secretHosts.find(host);
    if (found.length === 0) return [];
    return [...new Set(found.filter(({ ports }) => coversPort(ports, port)).map(({ secret }) => secret))];
  }
}
