import { formatRange } from '../address.ts';
import { scopeOf } from '../address-scope.ts';
import { type Catalog, ENCRYPTED_DNS_PORT } from '../catalog.ts';
import type { Host } from '../host.ts';
import { HostIndex } from '../rules/host-index.ts';
import { coversPort, formatPattern, hostIn, isExact, type Pattern, type PortRange } from '../rules/pattern.ts';
import { isFor, portsOf, type Rule } from '../rules/rule.ts';

/** Finds the rules of a policy that make another rule redundant. */
export class RuleSet {
  readonly #index = new HostIndex<Rule>();
  readonly #position = new Map<Rule, number>();
  readonly #catalog: Catalog;

  constructor(rules: readonly Rule[], catalog: Catalog) {
    this.#catalog = catalog;
    for (const rule of rules) {
      this.#index.add(rule.pattern, rule);
      this.#position.set(rule, this.#position.size);
    }
  }

  /** The rules whose pattern takes in all of this one. */
  around(pattern: Pattern): readonly Rule[] {
    if (pattern.kind === 'range') {
      const [text = ''] = formatRange(pattern.range).split('/');
      const isAsWide = (other: Pattern) => other.kind === 'range' && other.range.prefix <= pattern.range.prefix;
      return this.#index.find({ kind: 'address', text }).filter((rule) => isAsWide(rule.pattern));
    }
    // A wildcard in the text is matched only by a wildcard in another pattern.
    if (pattern.kind === 'label') return this.#index.find({ kind: 'name', text: formatPattern(pattern) });
    const aroundApex = this.#index.find(hostIn(pattern));
    if (isExact(pattern)) return aroundApex;
    // No name holds a star, so only wildcards cover this one.
    const aroundChildren = this.#index.find({ kind: 'name', text: `*.${pattern.text}` });
    return pattern.kind === 'domain' ? aroundChildren.filter((rule) => aroundApex.includes(rule)) : aroundChildren;
  }

  /** A deny rule that refuses all that this allow rule would let through. */
  denyingRule(rule: Rule): Rule | undefined {
    if (rule.effect === 'deny') return undefined;
    return this.around(rule.pattern).find((other) => other.effect === 'deny' && covers(other, rule));
  }

  /** Another rule that already does all that this one does. Of two equals, the later is the spare one. */
  shadowingRule(rule: Rule): Rule | undefined {
    const isEarlier = (other: Rule) => (this.#position.get(other) ?? 0) < (this.#position.get(rule) ?? 0);
    const isEqual = (other: Rule) => this.around(other.pattern).includes(rule) && this.subsumes(rule, other);
    return this.around(rule.pattern).find(
      (other) => other !== rule && this.subsumes(other, rule) && (isEarlier(other) || !isEqual(other)),
    );
  }

  /** Whether `wide` does all that `narrow` does, given that its pattern covers that of `narrow`. */
  subsumes(wide: Rule, narrow: Rule): boolean {
    if (wide.effect !== narrow.effect || !covers(wide, narrow)) return false;
    if (wide.effect === 'deny') return true;
    return (wide.private || !narrow.private) && (isExact(wide.pattern) || !this.#needsToBeExact(narrow));
  }

  #needsToBeExact(rule: Rule): boolean {
    const host = exactHost(rule.pattern);
    if (!host) return false;
    if (this.#catalog.findResolver(host) || coversPort(portsOf(rule), ENCRYPTED_DNS_PORT)) return true;
    return host.kind === 'address' && scopeOf(host) === 'guarded';
  }
}

export function exactHost(pattern: Pattern): Host | undefined {
  return pattern.kind === 'name' || pattern.kind === 'address' ? hostIn(pattern) : undefined;
}

function covers(wide: Rule, narrow: Rule): boolean {
  const hasOrigin = wide.origin === undefined || wide.origin === narrow.origin;
  return hasOrigin && isFor(wide, narrow.client) && holdsPorts(portsOf(wide), portsOf(narrow));
}

function holdsPorts(wide: readonly PortRange[] | undefined, narrow: readonly PortRange[] | undefined): boolean {
  if (!wide) return true;
  return narrow?.every((part) => wide.some(({ first, last }) => first <= part.first && last >= part.last)) ?? false;
}
