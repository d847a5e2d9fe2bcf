// What the policy says about each kind of attempt. Nothing here resolves, waits or records.
import { DNS_PORT } from '../core/endpoint.ts';
import { ENCRYPTED_DNS_PORT } from '../policy/catalog.ts';
import type { Host } from '../policy/host.ts';
import type { Decision, HttpRequest, Policy, Request } from '../policy/policy.ts';
import {
  type ConnectionAttempt,
  clientOf,
  type PacketAttempt,
  type QueryAttempt,
  type RequestContext,
  type RequestSummary,
  type Route,
} from './attempt.ts';
import type { OwnListeners } from './own-listeners.ts';
import { serviceHostOf } from './service-names.ts';

const UNRESOLVED = 'only the parent proxy can resolve this name, so a denied address cannot be ruled out';

export type ConnectionContext = RequestContext<ConnectionAttempt>;
export type DecidableContext = RequestContext<ConnectionAttempt | QueryAttempt | PacketAttempt>;

export interface VettedAddresses {
  decision: Decision;
  /** The addresses that may be dialled. For a refusal, the one that caused it, if one did. */
  addresses: readonly Host[];
  detail?: string;
}

/**
 * Decides all that needs no DNS query, so that no query for a refused name leaves the machine. A person's `approval`
 * stands in for a missing rule, and for nothing else.
 */
export function decide(policy: Policy, context: DecidableContext, approval?: Decision): Decision {
  const { channel } = context.attempt;
  if (channel === 'packet') return decidePacket(policy, context);
  if (!context.identity.admitted) return policy.refusal('unauthenticated');
  return channel === 'dns'
    ? decideQuery(policy, context as RequestContext<QueryAttempt>, approval)
    : decideConnection(policy, context as ConnectionContext, approval);
}

export function isLiftedByApproval({ verdict, reason }: Decision): boolean {
  return verdict === 'deny' && (reason === 'unlisted' || reason === 'port');
}

function withApproval(decision: Decision, approval: Decision | undefined): Decision {
  return approval && isLiftedByApproval(decision) ? approval : decision;
}

export function policyRequest(context: ConnectionContext): Request {
  const { host, port, request } = context.attempt;
  const http = request && new LazyHttpRequest(request);
  return { host, port, origin: context.attribution.origin, client: clientOf(context), http };
}

/** Few rules read a request's headers, so they are put into an object only on demand. */
class LazyHttpRequest implements HttpRequest {
  readonly method: string;
  readonly target: string;
  readonly #request: RequestSummary;

  constructor(request: RequestSummary) {
    this.method = request.method;
    this.target = request.target;
    this.#request = request;
  }

  get headers(): Record<string, string> {
    const { headers: fields, upgrade } = this.#request;
    const headers: Record<string, string> = Object.create(null);
    for (let index = 0; index < fields.length; index += 2) {
      const [name, value = ''] = [fields[index]?.toLowerCase() ?? '', fields[index + 1]];
      headers[name] = name in headers ? `${headers[name]}, ${value}` : value;
    }
    // Over HTTP/2 an upgrade has no such field.
    if (upgrade) headers.upgrade ??= headers[':protocol'] ?? 'websocket';
    return headers;
  }
}

/** Decides a name for the stub. The well-known service names of a host follow that host. */
export function decideName(policy: Policy, name: string, type: number, client: string | undefined): Decision {
  const decision = policy.decideLookup(name, client);
  const host = decision.reason === 'unlisted' ? serviceHostOf(name, type) : undefined;
  return host === undefined ? decision : policy.decideLookup(host, client);
}

/** What the listener must do with a tunnel that was let through. */
export type Action = 'relay' | 'inspect' | 'must-inspect' | 'answer';

const ACTIONS = { off: 'relay', on: 'inspect', required: 'must-inspect' } as const;

export function actionFor(policy: Policy, context: ConnectionContext, { addresses }: Route): Action {
  if (!policy.usesInspection) return 'relay';
  const { host, serverName } = context.attempt;
  const aliases = host.kind === 'address' && serverName ? [serverName] : addresses;
  return ACTIONS[policy.inspectionOf(policyRequest(context), aliases)];
}

function decideConnection(policy: Policy, context: ConnectionContext, approval: Decision | undefined): Decision {
  const { addressMismatch, serverName, request } = context.attempt;
  const asked = policyRequest(context);
  let decision = withApproval(policy.decide(asked), approval);
  if (decision.verdict === 'deny') return decision;
  if (addressMismatch) decision = stricter(decision, policy.refusal('address-mismatch'));
  if (serverName !== undefined) decision = stricter(decision, policy.vetServerName(asked, serverName ?? undefined));
  if (request?.isDoh) decision = stricter(decision, policy.vetVisibleDoh(asked));
  return decision;
}

function decideQuery(policy: Policy, context: RequestContext<QueryAttempt>, approval: Decision | undefined): Decision {
  const { host, type, address: outsideServer } = context.attempt;
  const stray = outsideServer === undefined ? undefined : policy.refusal('outside-resolver');
  if (stray?.verdict === 'deny') return stray;
  const decision = withApproval(decideName(policy, host.text, type, clientOf(context)), approval);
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
 * merely out of bounds, such as a private IPv6 address beside a public IPv4 one, is left out. A parent proxy picks
 * the address itself, so behind one none can be left out.
 */
export function vetAddresses(
  policy: Policy,
  own: OwnListeners,
  context: ConnectionContext,
  onName: Decision,
  { addresses: candidates, viaParent }: Route,
): VettedAddresses {
  if (onName.verdict === 'deny') return { decision: onName, addresses: [] };
  const request = policyRequest(context);
  const unverified = viaParent && candidates.length === 0 ? policy.vetUnresolved(request) : undefined;
  if (unverified) return { decision: unverified, addresses: [], detail: unverified.detail ?? UNRESOLVED };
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
  return (addresses.length === 0 || viaParent) && firstRefusal ? firstRefusal : { decision, addresses };
}

/** A refusal outranks `would-deny`, which outranks an allow. Between equals the first cause stands. */
export function stricter(current: Decision, next: Decision | undefined): Decision {
  if (!next || current.verdict === 'deny') return current;
  return next.verdict === 'deny' || current.verdict === 'allow' ? next : current;
}
