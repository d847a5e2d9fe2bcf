import type { KnownOrigin, Origin } from '../../core/vocabulary.ts';
import type { FileLocation } from '../files/problem.ts';
import type { RequestFilter } from '../requests/request-filter.ts';
import { coversPort, type PortRange, type RuleTarget } from './pattern.ts';

export type Effect = 'allow' | 'deny';

/** `on` passes through what cannot be inspected. `required` refuses it, since a request rule or a secret depends on it. */
export type Inspection = 'off' | 'on' | 'required';

/** One pattern of a policy. A preset or a list file stands for many. */
export interface Rule extends RuleTarget {
  readonly effect: Effect;
  readonly origin: KnownOrigin | undefined;
  /** Whether the name may resolve to a private or loopback address. */
  readonly private: boolean;
  /** The named client that it is for; otherwise it is for all. */
  readonly client: string | undefined;
  /** What an HTTP request must fit, all of it, for the rule to cover it. With none, the rule covers all traffic. */
  readonly filters: readonly RequestFilter[];
  /** What the rule's own keys say about inspection, if anything. */
  readonly inspect: Inspection | undefined;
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

/** Whether a rule whose pattern covers the host also covers the port, origin and client. Its filters are not asked. */
export function applies(
  rule: Rule,
  { port, origin, client }: { port: number; origin: Origin; client?: string },
): boolean {
  return coversPort(portsOf(rule), port) && coversOrigin(rule, origin) && isFor(rule, client);
}
