// Rules that open more than their writer may think, or something else.
import { scopeOf } from '../address-scope.ts';
import { type Catalog, ENCRYPTED_DNS_PORT } from '../catalog.ts';
import { isLocalhost } from '../host.ts';
import { suffixKind } from '../public-suffix.ts';
import { coversPort, formatPattern, isExact, type Pattern } from '../rules/pattern.ts';
import { presetCalled } from '../rules/presets.ts';
import { portsOf, type Rule } from '../rules/rule.ts';
import { exactHost } from './rule-set.ts';

/** Domains with customers' servers or storage somewhere below them, which the Public Suffix List does not show. */
const SHARED_HOSTING = new Set([
  'aliyuncs.com',
  'amazonaws.com',
  'azure.com',
  'azure.net',
  'blob.core.windows.net',
  'cloudflarestorage.com',
  'core.windows.net',
  'digitaloceanspaces.com',
  'google.com',
  'googleusercontent.com',
  'nip.io',
  'oraclecloud.com',
  'run.app',
  'sharepoint.com',
  'sslip.io',
  'storage.googleapis.com',
  'windows.net',
]);

/** Wider than this, a range is no longer one organisation's network. By address length in bytes. */
const WIDEST_PLAIN_PREFIX: Record<number, number> = { 4: 16, 16: 32 };
const MANY_PORTS = 1000;

export function risksOf(rule: Rule, catalog: Catalog): string[] {
  const hosts = formatPattern(rule.pattern);
  const misnamed = presetRisk(rule);
  if (misnamed || rule.effect === 'deny') return misnamed ? [`${hosts} ${misnamed}`] : [];
  const portCount = (portsOf(rule) ?? []).reduce((sum, { first, last }) => sum + last - first + 1, 0);
  const risks = [
    isExact(rule.pattern) ? exactRisk(rule, catalog) : wildcardRisk(rule),
    portCount > MANY_PORTS && `is open on ${portCount} ports. List those in use.`,
  ];
  return risks.flatMap((risk) => (risk ? `${hosts} ${risk}` : []));
}

/** Whether strangers can get a name that the pattern covers. */
export function isSharedHosting(pattern: Pattern): boolean {
  if (pattern.kind === 'range' || isExact(pattern)) return false;
  return SHARED_HOSTING.has(pattern.text) || suffixKind(pattern.text) === 'platform';
}

/** Other tools take `python` or `node` for an ecosystem. A real host of that name has a port, or is private. */
function presetRisk({ pattern, ports, private: isPrivate }: Rule): string | undefined {
  if (pattern.kind !== 'name' || pattern.text.includes('.') || ports || isPrivate) return undefined;
  const preset = presetCalled(pattern.text);
  return preset && preset !== pattern.text
    ? `is read as a host name. For its servers, write "preset: ${preset}".`
    : undefined;
}

function wildcardRisk({ pattern, private: isPrivate }: Rule): string | undefined {
  if (pattern.kind === 'range') {
    const isWide = pattern.range.prefix < (WIDEST_PLAIN_PREFIX[pattern.range.bytes.length] ?? 0);
    return isWide ? 'is a very wide range, and allows whatever is hosted in it. Narrow it.' : undefined;
  }
  if (isSharedHosting(pattern)) {
    return 'covers servers or content that anyone can put there, so data can leave through it. List the hosts in use.';
  }
  if (isLocalhost(pattern.text)) return undefined;
  if (isPrivate)
    return 'may resolve to any private address, so whoever can add a name below it can reach your network.';
  return pattern.kind === 'label' || pattern.text.includes('.')
    ? undefined
    : 'covers a whole top-level name. List the domains in use.';
}

function exactRisk(rule: Rule, catalog: Catalog): string | undefined {
  const host = exactHost(rule.pattern);
  if (!host) return undefined;
  if (catalog.findResolver(host) || coversPort(portsOf(rule), ENCRYPTED_DNS_PORT)) {
    return 'is allowed as an encrypted-DNS resolver. DNS queries through it are unseen, and can carry data out.';
  }
  const isGuarded = host.kind === 'address' && scopeOf(host) === 'guarded';
  return isGuarded
    ? "reaches this machine itself or its cloud's metadata service, which hands out credentials."
    : undefined;
}
