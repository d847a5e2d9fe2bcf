import { formatRange } from '../address.ts';
import { scopeOf } from '../address-scope.ts';
import { type Catalog, ENCRYPTED_DNS_PORT } from '../catalog.ts';
import { matchesGlob } from '../glob.ts';
import type { Host } from '../host.ts';
import { includesPattern } from '../requests/path.ts';
import type { RequestFilter } from '../requests/request-filter.ts';
import { HostIndex } from '../rules/host-index.ts';
import { coversPort, formatPattern, hostIn, isExact, type Pattern, type PortRange } from '../rules/pattern.ts';
import { isFor, portsOf, type Rule } from '../rules/rule.ts';
import { RuleIndex } from '../rules/rule-index.ts';

/** Finds the rules of a policy that make another rule redundant. */
export class RuleSet {
  readonly #index = new HostIndex<Rule>();
  readonly #denials: RuleIndex;
  readonly #position = new Map<Rule, number>();
  readonly #catalog: Catalog;

  constructor(rules: readonly Rule[], catalog: Catalog) {
    this.#catalog = catalog;
    this.#denials = new RuleIndex(rules.filter(({ effect }) => effect === 'deny'));
    for (const rule of rules) {
      this.#index.add(rule.pattern, rule);
      this.#position.set(rule, this.#position.size);
    }
  }

  /** The rules whose pattern covers all of this one. */
  around(pattern: Pattern): readonly Rule[] {
    if (pattern.kind === 'range') {
      const [text = ''] = formatRange(pattern.range).split('/');
      const isAsWide = (other: Pattern) => other.kind === 'range' && other.range.prefix <= pattern.range.prefix;
      return this.#index.find({ kind: 'address', text }).filter((rule) => isAsWide(rule.pattern));
    }
    // No name holds a star, so a star in the text that is searched for is matched only by a wildcard.
    if (pattern.kind === 'label') return this.#index.find({ kind: 'name', text: formatPattern(pattern) });
    const aroundApex = this.#index.find(hostIn(pattern));
    if (isExact(pattern)) return aroundApex;
    const aroundChildren = this.#index.find({ kind: 'name', text: `*.${pattern.text}` });
    return pattern.kind === 'domain' ? aroundChildren.filter((rule) => aroundApex.includes(rule)) : aroundChildren;
  }

  /** A deny rule that refuses all that this allow rule would let through, alone or with others. */
  denyingRule(rule: Rule): Rule | undefined {
    if (rule.effect === 'deny') return undefined;
    const host = exactHost(rule.pattern);
    const denials = host
      ? this.#denials.denyingAnySpelling(host)
      : this.around(rule.pattern).filter(({ effect }) => effect === 'deny');
    if (denials.length === 0) return undefined;
    const origins = rule.origin ? [rule.origin] : (['agent', 'runtime'] as const);
    const parts = origins.flatMap((origin) =>
      (portsOf(rule) ?? []).map((range) => ({ ...rule, origin, ports: [range] })),
    );
    const found = parts.map((part) => denials.find((denial) => covers(denial, part)));
    return found.every(Boolean) ? found[0] : undefined;
  }

  /** Another rule that already does all that this one does. Of two equal rules, the later one is redundant. */
  shadowingRule(rule: Rule): Rule | undefined {
    const isEarlier = (other: Rule) => (this.#position.get(other) ?? 0) < (this.#position.get(rule) ?? 0);
    const isEqual = (other: Rule) => this.around(other.pattern).includes(rule) && this.subsumes(rule, other);
    return this.around(rule.pattern).find(
      (other) => other !== rule && this.subsumes(other, rule) && (isEarlier(other) || !isEqual(other)),
    );
  }

  /** An allow rule that lets through, on one of this rule's ports at least, every request that its filters keep out. */
  bypassingRule(rule: Rule): Rule | undefined {
    if (rule.effect === 'deny' || rule.inspect !== 'required') return undefined;
    const open = this.around(rule.pattern).filter(({ filters }) => filters.length === 0);
    return open.find((other) => portsOf(rule)?.some((range) => this.subsumes(other, { ...rule, ports: [range] })));
  }

  /** Whether `wide` does all that `narrow` does, given that its pattern covers that of `narrow`. */
  subsumes(wide: Rule, narrow: Rule): boolean {
    if (wide.effect !== narrow.effect || !covers(wide, narrow)) return false;
    if (wide.effect === 'deny') return true;
    if (narrow.inspect && narrow.inspect !== 'required' && narrow.inspect !== wide.inspect) return false;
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
  const hasRequests = wide.filters.every((filter) => narrow.filters.some((other) => coversFilter(filter, other)));
  return (
    hasOrigin && hasRequests && isFor(wide, narrow.client) && coversAll(portsOf(wide), portsOf(narrow), coversRange)
  );
}

function coversFilter(wide: RequestFilter, narrow: RequestFilter): boolean {
  // Without `methods`, a rule with `packages` covers only reads.
  if (wide.packages && !wide.methods && narrow.methods) return false;
  return (
    (!wide.readOnly || narrow.readOnly === true) &&
    coversAll(wide.methods, narrow.methods, Object.is) &&
    coversAll(wide.paths, narrow.paths, includesPattern) &&
    coversAll(wide.packages, narrow.packages, matchesGlob)
  );
}

function coversRange(wide: PortRange, narrow: PortRange): boolean {
  return wide.first <= narrow.first && wide.last >= narrow.last;
}

/** A list that is left out stands for everything. */
function coversAll<T>(
  wide: readonly T[] | undefined,
  narrow: readonly T[] | undefined,
  coversOne: (wide: T, narrow: T) => boolean,
): boolean {
  return !wide || (narrow?.every((part) => wide.some((other) => coversOne(other, part))) ?? false);
}
