// A request reaches outgate in one of three ways. This file turns each into an attempt for the gate to decide.
import type { Caller, ConnectionAttempt } from '../../gate/attempt.ts';
import type { Denial } from '../../gate/decision-log.ts';
import type { Flow } from '../../gate/flow.ts';
import type { Gate } from '../../gate/gate.ts';
import type { Host } from '../../policy/host.ts';
import type { Destination } from '../../policy/policy.ts';
import { ReadFailure } from '../client.ts';
import { withProxyAuthorization } from '../credentials.ts';
import { isDoh } from './doh.ts';
import type { RequestHead } from './exchange.ts';
import { fieldValue, withoutFields } from './fields.ts';
import { hostHeaderOf, parseRawAuthority, parseTarget, unreadableTarget } from './target.ts';

export interface TunnelSource {
  kind: 'tunnel';
  flow: Flow;
  caller: Caller;
  /** The client asked for a forwarded port on its own loopback, so there is no name to hold it to. */
  isForwarded: boolean;
  /** Set where outgate has terminated TLS. */
  tls?: {
    /** The name in outgate's certificate, which the server must prove too. */
    serverName: Host;
    /** The ClientHello gave that name. Otherwise it is the tunnel's address. */
    isNamed: boolean;
  };
}

export type RequestSource = { kind: 'proxy' } | { kind: 'captured'; destination: Destination } | TunnelSource;

/** A request with its destination worked out. */
export interface AddressedRequest {
  caller: Caller;
  attempt: ConnectionAttempt;
  /** The `Host` to send. */
  authority: string;
  /** The path and query. */
  path: string;
  /** The scheme and authority to send in front of the path, where the client is using the server as a proxy. */
  prefix?: string;
  /** Where TLS is to be used upstream, the name that the server must prove. */
  serverName?: Host;
  /** The request names another host than the TLS handshake did. */
  isMisdirected?: boolean;
  /** Set where the client's connection must have upstream connections of its own. */
  owner?: number;
}

export function addressRequest(
  gate: Gate,
  request: RequestHead,
  caller: Caller,
  source: RequestSource,
): AddressedRequest | ReadFailure {
  const addressed =
    source.kind === 'proxy'
      ? addressProxied(request, caller)
      : source.kind === 'captured'
        ? addressCaptured(gate, request, caller, source.destination)
        : addressTunnelled(request, source);
  if (!addressed || isConnectToItself(request, addressed)) {
    const expected =
      source.kind === 'proxy' ? 'the absolute http or https URL that a proxy is sent' : 'a path on one host';
    return new ReadFailure('malformed', unreadableTarget(request.target, expected));
  }
  const { method, isUpgrade } = request;
  const { path } = addressed;
  // An upgrade that outgate declines is not forwarded, so no rule should see it.
  const isDeclined = !isUpgrade && fieldValue(request.headers, 'upgrade') !== undefined;
  const headers = isDeclined ? withoutFields(request.headers, ['upgrade']) : request.headers;
  addressed.attempt.request = {
    method,
    target: path,
    headers,
    upgrade: isUpgrade,
    isDoh: isDoh(path, headers, method),
  };
  return addressed;
}

/** Many servers answer 200 to any method. outgate would take that for a tunnel, and pass further requests unread. */
function isConnectToItself({ method }: RequestHead, { attempt }: AddressedRequest): boolean {
  return method === 'CONNECT' && attempt.host.kind === 'name' && attempt.serverName?.text === attempt.host.text;
}

/** Records a request that has no destination of its own, under the one that its connection has. */
export function refuseUnreadable(gate: Gate, caller: Caller, source: RequestSource, failure: ReadFailure): Denial {
  const { reason, detail } = failure;
  if (source.kind === 'proxy') return gate.refuse(caller, { channel: 'http', detail }, reason);
  return source.kind === 'captured'
    ? gate.refuse(caller, { ...capturedAttempt(gate, source.destination, undefined), detail }, reason)
    : gate.refuse(source.caller, { ...tunnelledAttempt(source), detail }, reason);
}

/** A connection that ignored the proxy. `claimed` is the name in its ClientHello or `Host`. */
export function capturedAttempt(gate: Gate, destination: Destination, claimed: Host | undefined): ConnectionAttempt {
  const { host: originalDestination, port } = destination;
  const { host, addressMismatch } = gate.nameCaptured(originalDestination, port, claimed);
  const address = originalDestination.text;
  return { channel: 'tcp', protocol: 'tcp', host, port, address, originalDestination, addressMismatch };
}

function addressProxied({ target: url, headers }: RequestHead, caller: Caller): AddressedRequest | undefined {
  const target = parseTarget(url);
  if (!target) return undefined;
  const { host, port, secure, path } = target;
  return {
    caller: withProxyAuthorization(caller, fieldValue(headers, 'proxy-authorization')),
    attempt: { channel: 'http', host, port, protocol: secure ? 'https' : 'http' },
    authority: hostHeaderOf(target, secure),
    path,
    serverName: secure ? host : undefined,
  };
}

function addressCaptured(
  gate: Gate,
  request: RequestHead,
  caller: Caller,
  destination: Destination,
): AddressedRequest | undefined {
  const claim = claimOf(request);
  // An absolute target would ask the destination to be a proxy, for a host that was never decided on.
  if (!claim || claim.prefix) return undefined;
  const attempt = capturedAttempt(gate, destination, claim.host);
  attempt.protocol = 'http';
  if (claim.host?.kind === 'name' || request.method === 'CONNECT') attempt.serverName = claim.host;
  return { caller, attempt, authority: claim.authority ?? hostHeaderOf(attempt, false), path: claim.path };
}

function addressTunnelled(request: RequestHead, source: TunnelSource): AddressedRequest | undefined {
  const { caller, tls, isForwarded } = source;
  const claim = claimOf(request);
  if (!claim) return undefined;
  const attempt = tunnelledAttempt(source);
  const { host, path } = claim;
  // A `Host` that is an address names no other site. As the target of a proxy request, it names another server.
  const namesSite = host?.kind === 'name' || claim.prefix !== undefined || request.method === 'CONNECT';
  if (namesSite && !isForwarded) attempt.serverName = host;
  return {
    caller,
    attempt,
    authority: claim.authority ?? hostHeaderOf({ host: tls?.serverName ?? attempt.host, port: attempt.port }, !!tls),
    path,
    prefix: tls ? undefined : claim.prefix,
    serverName: tls?.serverName,
    isMisdirected: tls?.isNamed && host !== undefined && host.text !== tls.serverName.text,
  };
}

function tunnelledAttempt({ flow, tls }: TunnelSource): ConnectionAttempt {
  const { channel, host, port } = flow.attempt;
  const cleartextChannel = channel === 'tcp' ? 'tcp' : 'http';
  return { channel: tls ? 'https' : cleartextChannel, protocol: tls ? 'https' : 'http', host, port, tunnel: flow };
}

interface Claim {
  host: Host | undefined;
  authority: string | undefined;
  path: string;
  prefix?: string;
}

/** The site that a request to a server asks for. As in RFC 9112, an absolute target outranks `Host`. */
function claimOf({ method, target, authority: hostHeader }: RequestHead): Claim | undefined {
  const isConnect = method === 'CONNECT';
  if (isConnect || target.startsWith('/') || (target === '*' && method === 'OPTIONS')) {
    const authority = isConnect ? target : hostHeader || undefined;
    // The authority goes on as it is. A server compares its bytes, so a Unicode spelling of a name is another site.
    if (authority && /[\x80-\xff]/.test(authority)) return undefined;
    const host = authority === undefined ? undefined : parseRawAuthority(authority, 80)?.host;
    return authority === undefined || host ? { host, authority, path: target } : undefined;
  }
  const url = parseTarget(target);
  if (!url) return undefined;
  const authority = hostHeaderOf(url, url.secure);
  return { host: url.host, authority, path: url.path, prefix: `http${url.secure ? 's' : ''}://${authority}` };
}
