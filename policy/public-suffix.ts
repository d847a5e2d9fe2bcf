import { createRequire } from 'node:module';
import type * as Tldts from 'tldts';
import { lazy } from '../core/lazy.ts';

const OF_A_NAME = { allowPrivateDomains: true, extractHostname: false };

/** The Public Suffix List is large, and start-up should not wait for it without need. */
const suffixList = lazy(() => createRequire(import.meta.url)('tldts') as typeof Tldts);

/**
 * Whether strangers can get names directly below this one: from a `registry` (com, co.uk) or from a `platform`
 * (github.io). Made-up endings such as `test` and `internal` are neither.
 */
export function suffixKind(name: string): 'registry' | 'platform' | undefined {
  const child = `any-name.${name}`;
  const { publicSuffix, isIcann, isPrivate } = suffixList().parse(child, OF_A_NAME);
  if (publicSuffix !== name && publicSuffix !== child) return undefined;
  // RFC 8375 keeps home.arpa for local networks, though the list has it among the registries.
  if (isIcann && name !== 'home.arpa') return 'registry';
  return isPrivate ? 'platform' : undefined;
}

/** The part of a canonical name that one party owns: `example.co.uk` for `a.b.example.co.uk`. */
export function registrableDomain(name: string): string | undefined {
  return suffixList().getDomain(name, OF_A_NAME) ?? undefined;
}
