// What the policy says about each kind of attempt. Nothing here resolves, waits or records.
import { DNS_PORT } from '../core/endpoint.ts';
import { ENCRYPTED_DNS_PORT } from '../policy/catalog.ts';
import type { Host } from '../policy/host.ts';
import type { Decision, Policy, Request } from '../policy/policy.ts';
import {
  type ConnectionAttempt,
  clientOf,
  type PacketAttempt,
  type QueryAttempt,
  type RequestContext,
} from './attempt.ts';
import type { OwnListeners } from './own-listeners.ts';

export type ConnectionContext = RequestContext<ConnectionAttempt>;
export type DecidableContext = RequestContext<ConnectionAttempt | QueryAttempt | PacketAttempt>;

export interface VettedAddresses {
  decision: Decision;
  /** The addresses that may be dialled. For a refusal, the one that caused it, if one did. */
  addresses: readonly Host[];
  detail?: string;
}

/** Decides all that needs no DNS query, so that no query for a refused name leaves the machine. */
export function decide(policy: Policy, context: DecidableContext): Decision {
  const { channel } = context.attempt;
  if (channel === 'packet') return decidePacket(policy, context);
  if (!context.identity.admitted) return policy.refusal('unauthenticated');
  return channel === 'dns'
    ? decideQuery(policy, context as RequestContext<QueryAttempt>)
    : decideConnection(policy, context as ConnectionContext);
}

export function policyRequest(context: ConnectionContext): Request {
  const { host, port } = context.attempt;
  return { host, port, origin: context.attribution.origin, client: clientOf(context) };
}

function decideConnection(policy: Policy, context: ConnectionContext): Decision {
  const { addressMismatch, serverName, request } = context.attempt;
  const asked = policyRequest(context);
  let decision = policy.decide(asked);
  if (decision.verdict === 'deny') return decision;
  if (addressMismatch) decision = stricter(decision, policy.refusal('address-mismatch'));
  if (serverName !== undefined) decision = stricter(decision, policy.vetServerName(asked, serverName ?? undefined));
  if (request?.isDoh) decision = stricter(decision, policy.vetVisibleDoh(asked));
  return decision;
}

function decideQuery(policy: Policy, context: RequestContext<QueryAttempt>): Decision {
  const { host, address: outsideServer } = context.attempt;
  const stray = outsideServer === undefined ? undefined : policy.refusal('outside-resolver');
  if (stray?.verdict === 'deny') return stray;
  const decision = policy.decideLookup(host.text, clientOf(context));
  return stray && decision.verdict !== 'deny' ? stray : decision;
}

/** A rejected packet cannot be relayed, so it is `deny` in every mode. Allow rules are for TCP, and list no packet. */
function decidePacket(policy: Policy, { attempt: { host, port }, attribution }: RequestContext): Decision {
  if (port === DNS_PORT) return { verdict: 'deny', reason: 'outside-resolver' };
  if (port === ENCRYPTED_DNS_PORT) return { verdict: 'deny', reason: 'encrypted-dns' };
  const decision = host && port ? policy.decide({ host, port, origin: attribution.origin }) : undefined;
  return { ...(decision && decision.verdict !== 'allow' ? decision : { reason: 'unlisted' }), verdict: 'deny' };
}

/**
 * Narrows the addresses to those that may be dialled. A deny rule on any of them refuses the attempt. One that is
 * merely out of bounds, such as a private IPv6 address beside a public IPv4 one, is left out.
 */
export function vetAddresses(
  policy: Policy,
  own: OwnListeners,
  context: ConnectionContext,
  onName: Decision,
  candidates: readonly Host[],
): VettedAddresses {
  const request = policyRequest(context);
  const addresses: Host[] = [];
  let decision = onName;
  let firstRefusal: VettedAddresses | undefined;
  for (const address of candidates) {
    const objection = request.host.kind === 'name' ? policy.vetAddress(request, address) : undefined;
    if (objection?.verdict === 'deny') {
      const refusal = { decision: objection, addresses: [address] };
      if (objection.reason === 'deny-rule') return refusal;
      firstRefusal ??= refusal;
    } else if (own.has(address.text, request.port)) {
      const detail = "outgate's own listeners cannot be reached through it";
      firstRefusal ??= { decision: policy.refusal('private-address'), addresses: [address], detail };
    } else {
      decision = stricter(decision, objection);
      addresses.push(address);
    }
  }
  return addresses.length === 0 && firstRefusal ? firstRefusal : { decision, addresses };
}

/** A refusal outranks `would-deny`, which outranks an allow. Between equals the first cause stands. */
function stricter(current: Decision, next: Decision | undefined): Decision {
  if (!next || current.verdict === 'deny') return current;
  return next.verdict === 'deny' || current.verdict === 'allow' ? next : current;
}
