import type { KnownOrigin, Origin } from '../../core/vocabulary.ts';
import type { FileLocation } from '../files/problem.ts';
import { coversPort, type PortRange, type RuleTarget } from './pattern.ts';

export type Effect = 'allow' | 'deny';

/** One pattern of a policy. A preset or a list file stands for many. */
export interface Rule extends RuleTarget {
  readonly effect: Effect;
  readonly origin: KnownOrigin | undefined;
  /** Whether the name may resolve to a private or loopback address. */
  readonly private: boolean;
  /** The named client that it is for; otherwise it is for all. */
  readonly client: string | undefined;
  readonly preset: string | undefined;
  readonly place: FileLocation;
  /** Its text and place, as events show them. */
  readonly label: string;
}

const WEB_PORTS: readonly PortRange[] = [
  { first: 80, last: 80 },
  { first: 443, last: 443 },
];

/** A rule with no port errs toward refusal: an allow rule covers the web's ports, and a deny rule all ports. */
export function portsOf({ effect, ports }: Rule): readonly PortRange[] | undefined {
  return ports ?? (effect === 'allow' ? WEB_PORTS : undefined);
}

/** Traffic of unknown origin may be either, so it meets the deny rules of both and the allow rules of neither. */
function coversOrigin(rule: Rule, origin: Origin): boolean {
  return rule.origin === undefined || rule.origin === origin || (origin === 'unknown' && rule.effect === 'deny');
}

export function isFor(rule: Rule, client: string | undefined): boolean {
  return rule.client === undefined || rule.client === client;
}

/** For a rule whose pattern is known to cover the host. */
export function applies(
  rule: Rule,
  { port, origin, client }: { port: number; origin: Origin; client?: string },
): boolean {
  return coversPort(portsOf(rule), port) && coversOrigin(rule, origin) && isFor(rule, client);
}
