import { addressBehind } from '../address-scope.ts';
import type { Host } from '../host.ts';
import { HostIndex } from './host-index.ts';
import { isNumeric } from './pattern.ts';
import type { Rule } from './rule.ts';

/** Inside the sandbox a connection to `localhost` arrives with no name, so a deny rule for one spelling covers the other. */
const LOCALHOST: Host = { kind: 'name', text: 'localhost' };
const OTHER_SPELLINGS = new Map<string, readonly Host[]>([
  ['localhost', ['127.0.0.1', '::1'].map((text) => ({ kind: 'address', text }))],
  ['127.0.0.1', [LOCALHOST]],
  ['::1', [LOCALHOST]],
]);

export function otherSpellingsOf(host: Host): readonly Host[] {
  return OTHER_SPELLINGS.get(host.text) ?? [];
}

/** A policy's rules by the hosts that they cover. Each list has the most specific rule first. */
export class RuleIndex {
  readonly all: readonly Rule[];
  /** The deny rules for addresses and ranges. */
  readonly addressDenials: readonly Rule[];
  readonly #allow = new HostIndex<Rule>();
  readonly #deny = new HostIndex<Rule>();
  readonly #withPackages = new HostIndex<Rule>();

  constructor(rules: readonly Rule[]) {
    this.all = rules;
    this.addressDenials = rules.filter(({ effect, pattern }) => effect === 'deny' && isNumeric(pattern));
    for (const rule of rules) {
      (rule.effect === 'allow' ? this.#allow : this.#deny).add(rule.pattern, rule);
      if (rule.filters.some(({ packages }) => packages)) this.#withPackages.add(rule.pattern, rule);
    }
  }

  allowing(host: Host): readonly Rule[] {
    return this.#allow.find(host);
  }

  denying(host: Host): readonly Rule[] {
    return this.#deny.find(host);
  }

  /** With the deny rules for whatever else the host stands for, such as the IPv4 address inside a NAT64 one. */
  denyingAnySpelling(host: Host): readonly Rule[] {
    const own = this.denying(host);
    if (host.kind === 'name' && host.text !== 'localhost') return own;
    const spellings = OTHER_SPELLINGS.get(host.text);
    if (spellings) return [...own, ...spellings.flatMap((other) => this.denying(other))];
    const behind = addressBehind(host);
    return behind ? [...own, ...this.denyingAnySpelling(behind)] : own;
  }

  /** A rule with `packages` shows that its host is a registry, whether or not the catalogue knows it. */
  listsPackagesOf(host: Host): boolean {
    return this.#withPackages.find(host).length > 0;
  }
}
