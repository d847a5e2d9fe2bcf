import { type AddressRange, formatRange } from '../address.ts';
import type { Host } from '../host.ts';

/** The hosts that a rule or catalogue entry covers. Every text in it is canonical. */
export type Pattern =
  | { readonly kind: 'name' | 'address'; readonly text: string }
  /** `*.text`, and `.text`, which takes in the apex as well. */
  | { readonly kind: 'subdomains' | 'domain'; readonly text: string }
  /** `results*.text`: the names one label below `text` whose first label fits `label`. */
  | { readonly kind: 'label'; readonly label: string; readonly text: string }
  | { readonly kind: 'range'; readonly range: AddressRange };

export interface PortRange {
  readonly first: number;
  readonly last: number;
}

/** A pattern, with the ports that were written for it, if any. */
export interface RuleTarget {
  readonly pattern: Pattern;
  readonly ports: readonly PortRange[] | undefined;
}

export function isExact({ kind }: Pattern): boolean {
  return kind === 'name' || kind === 'address';
}

export function isNumeric({ kind }: Pattern): boolean {
  return kind === 'address' || kind === 'range';
}

/** The name or address that is written in a pattern, without its wildcard. */
export function hostIn({ kind, text }: Exclude<Pattern, { kind: 'range' }>): Host {
  return { kind: kind === 'address' ? kind : 'name', text };
}

/** No ports at all stands for every port. */
export function coversPort(ports: readonly PortRange[] | undefined, port: number): boolean {
  if (!ports) return true;
  for (const { first, last } of ports) if (port >= first && port <= last) return true;
  return false;
}

export function formatPattern(pattern: Pattern): string {
  if (pattern.kind === 'range') return formatRange(pattern.range);
  if (pattern.kind === 'label') return `${pattern.label}.${pattern.text}`;
  if (pattern.kind === 'subdomains') return `*.${pattern.text}`;
  return pattern.kind === 'domain' ? `.${pattern.text}` : pattern.text;
}

export function formatTarget({ pattern, ports }: RuleTarget): string {
  const hosts = formatPattern(pattern);
  // Without its final dot, a name such as `80-90` would read as a range of ports.
  if (!ports) return /^\d+-\d+$/.test(hosts) ? `${hosts}.` : hosts;
  const list = ports.map(({ first, last }) => (first === last ? first : `${first}-${last}`)).join(',');
  return `${hosts.includes(':') ? `[${hosts}]` : hosts}:${list}`;
}
