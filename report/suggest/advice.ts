// Whether a destination should get an allow rule, and the narrowest one. The dashboard and `suggest` both ask here.
import type { DecisionEvent } from '../../core/event.ts';
import type { Finding, FindingKind } from '../../core/finding.ts';
import type { KnownOrigin, Reason } from '../../core/vocabulary.ts';
import { encodedCharacters } from '../../findings/encoded-names.ts';
import { scopeOf } from '../../policy/address-scope.ts';
import { isLocalhost, parseHost } from '../../policy/host.ts';
import { coversHost, yamlHost } from '../hosts.ts';
import type { Advice } from '../model/traffic.ts';

export type AttemptedDestination = Pick<
  DecisionEvent,
  'channel' | 'host' | 'port' | 'address' | 'origin' | 'reason' | 'category'
>;

export interface AllowRule {
  host: string;
  ports: number[];
  origin: KnownOrigin | undefined;
  private: boolean;
}

export interface Objection {
  text: string;
  /** False where a rule would work and open no way around the policy, but turning the traffic off is better. */
  isFinal: boolean;
  /** The finding that knows the off switch. */
  finding?: Finding;
}

/** A rule cannot allow a DNS query alone, so a name that was only resolved gets the one likeliest port. */
export const LOOKUP_PORT = 443;

const BEYOND_RULES: Partial<Record<Reason, string>> = {
  'deny-rule': 'A deny rule refuses this, and no allow rule outranks it. Remove that rule if it is wrong.',
  'sni-mismatch':
    'The TLS handshake or Host header named another host than the tunnel, as domain fronting does. No rule allows that.',
  'address-mismatch':
    "The name was dialled at an address that outgate's resolver never gave. Have the client resolve the name.",
  'outside-resolver':
    'The DNS query went to an outside resolver. No rule allows that: have the client use the system resolver.',
  unauthenticated: 'The policy does not name this client. Add it under `clients` if it is yours.',
  malformed: 'The request was malformed. No rule allows it.',
  'not-inspected':
    "The traffic could not be inspected. `inspect: false` on the host's rule lets it through, unless a request rule or a secret depends on that host.",
  limit: "The request was over one of outgate's limits. No rule allows it.",
};

export function findingFor(
  { host, origin }: AttemptedDestination,
  findings: readonly Finding[],
  kind?: FindingKind,
): Finding | undefined {
  // A finding about some paths of a host says nothing against the host.
  const isAboutHost = ({ hosts, paths = [] }: Finding) =>
    hosts.includes(host) && !paths.some((one) => one.host === host);
  return findings.find(
    (finding) => (kind === undefined || finding.kind === kind) && finding.origin === origin && isAboutHost(finding),
  );
}

/** The DNS tunnel that a name belongs to, and the pattern that covers all of its names. */
export function tunnelAround(
  host: string,
  findings: readonly Finding[],
): { finding: Finding; names: string } | undefined {
  for (const finding of findings) {
    const names = finding.kind === 'dns-tunnel' && `*.${finding.hosts[0]}`;
    // The parent may have ordinary hosts too.
    if (names && coversHost(names, host) && (host === names || encodedCharacters(host) > 0)) return { finding, names };
  }
  return undefined;
}

function scopeDialled({ host, address, channel }: AttemptedDestination): ReturnType<typeof scopeOf> {
  const dialled = parseHost(channel === 'dns' ? host : (address ?? host));
  return dialled?.kind === 'address' ? scopeOf(dialled) : 'public';
}

export function objectionTo(attempt: AttemptedDestination, findings: readonly Finding[]): Objection | undefined {
  const { channel, origin, reason, category } = attempt;
  const host = parseHost(attempt.host);
  const found = (kind: FindingKind) => findingFor(attempt, findings, kind);
  const never = (text: string, finding?: Finding): Objection => ({ text, isFinal: true, finding });

  if (category === 'encrypted-dns') {
    return never(
      'Encrypted DNS hides queries from outgate, and can carry data out. Do not allow it.',
      found('encrypted-dns'),
    );
  }
  const tunnel = tunnelAround(attempt.host, findings);
  if (tunnel) return never('These names look like data carried out through DNS. Do not allow them.', tunnel.finding);
  const isBareAddress = host?.kind === 'address' && category !== 'model';
  const fallback = (isBareAddress || reason === 'address-mismatch') && found('fallback-address');
  if (fallback)
    return never('A fallback address goes around DNS. Allow the name that it stands for instead.', fallback);
  const beyondRules = BEYOND_RULES[reason];
  if (beyondRules)
    return never(beyondRules, reason === 'outside-resolver' || reason === 'sni-mismatch' ? found(reason) : undefined);
  if (channel === 'packet')
    return never('These packets went around the proxy, and outgate relays only TCP. No rule allows them.');
  if (!host)
    return never('These are more hosts than the store tells apart, as in a scan or a tunnel. Do not allow them.');
  if (scopeDialled(attempt) === 'guarded') {
    return never(
      'It leads to a cloud metadata service, which hands out credentials, or to an unspecified address. Do not allow it.',
    );
  }

  // A finding names whole hosts, and the runtime needs these whatever else it does there.
  if (category === 'model' || category === 'messaging') return undefined;
  const [install, telemetry] = [found('package-install'), found('telemetry')];
  if (origin === 'runtime' && (install || category === 'package-registry')) {
    return { text: 'The runtime installs packages from here unasked.', isFinal: false, finding: install };
  }
  const unasked = origin === 'runtime' && (found('unasked-contact') ?? found('update-check'));
  if (unasked) return { text: 'The runtime contacts this host unasked.', isFinal: false, finding: unasked };
  if (telemetry || category === 'telemetry') return { text: 'This is telemetry.', isFinal: false, finding: telemetry };
  return undefined;
}

/** Address rules and `localhost` mean what they say; any other name needs `private: true` to resolve to a private address. */
export function needsPrivate(attempt: AttemptedDestination): boolean {
  if (parseHost(attempt.host)?.kind !== 'name' || isLocalhost(attempt.host)) return false;
  return attempt.reason === 'private-address' || scopeDialled(attempt) !== 'public';
}

/** The lines of one item of `allow`. */
export function formatRule({ host, ports, origin, private: isPrivate }: AllowRule): string[] {
  const lines = [`- host: ${yamlHost(host)}`, `  ports: [${ports.toSorted((a, b) => a - b).join(', ')}]`];
  if (origin) lines.push(`  origin: ${origin}`);
  if (isPrivate) lines.push('  private: true');
  return lines;
}

/** The narrowest rule that would let a refused attempt through, or a warning where there should be none. */
export function proposeRule(
  attempt: AttemptedDestination,
  findings: readonly Finding[],
  { ports, isPrivate = needsPrivate(attempt) }: { ports?: number[]; isPrivate?: boolean } = {},
): { kind: 'rule'; rule: AllowRule; caution?: string } | { kind: 'warning'; text: string } {
  const { host, origin, channel, port } = attempt;
  const objection = objectionTo(attempt, findings);
  if (objection?.isFinal) return { kind: 'warning', text: objection.text };

  const dialled = ports ?? (channel === 'dns' || port === undefined ? [] : [port]);
  const rule = {
    host,
    ports: dialled.length > 0 ? dialled : [LOOKUP_PORT],
    origin: origin === 'unknown' ? undefined : origin,
    private: isPrivate,
  };
  const cautions = [
    objection && `${objection.text} Turning it off is better. ${objection.finding?.fix ?? ''}`.trim(),
    dialled.length === 0 && `The name was only looked up, so port ${LOOKUP_PORT} is a guess.`,
    origin === 'unknown' && 'The origin is unknown, so this rule admits every origin.',
    isPrivate && 'This opens a private address: check that the host is yours.',
  ];
  return { kind: 'rule', rule, caution: cautions.filter(Boolean).join(' ') || undefined };
}

export function adviseOn(attempt: AttemptedDestination, findings: readonly Finding[], ports?: number[]): Advice {
  const proposal = proposeRule(attempt, findings, { ports });
  if (proposal.kind === 'warning') return proposal;
  return { kind: 'rule', yaml: formatRule(proposal.rule).join('\n'), caution: proposal.caution };
}
