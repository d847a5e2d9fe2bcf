// What the listeners tell the gate: who is asking, and for what.
import type { Attribution, ClientProcess, Declaration } from '../attribution/attributor.ts';
import type { DecisionEvent, PackageInfo, ProcessInfo } from '../core/event.ts';
import type { Category, Channel } from '../core/vocabulary.ts';
import type { Host } from '../policy/host.ts';
import type { ClientIdentity, Decision } from '../policy/policy.ts';

/** The gate answers at once where it can, because a promise for each decision would cost speed. */
export type Eventually<Value> = Value | Promise<Value>;

/** Whoever is at the other end of one connection or datagram. */
export interface Caller {
  process: ClientProcess | undefined;
  declared: Declaration | undefined;
  /** The client's address, where it is not on this machine. */
  source: string | undefined;
  /** The proxy password, which may be a named client's token. It is never recorded. */
  token: string | undefined;
}

/** What a listener saw a caller try. */
export interface Attempt
  extends Pick<
    DecisionEvent,
    'port' | 'address' | 'protocol' | 'method' | 'queryType' | 'searchSuffix' | 'sni' | 'detail' | 'bytesSent'
  > {
  channel: Channel;
  /** Left out where a malformed request named no host. */
  host?: Host;
  /** Set where the attempt itself shows the category. */
  category?: Category;
  /** The number of identical packets that are reported at once. */
  count?: number;
  request?: RequestSummary;
}

/** The head of an HTTP request, whatever its version. */
export interface RequestSummary {
  method: string;
  /** The path and query, byte for byte as the client sent them. */
  target: string;
  /** Names and values in turn. */
  headers: readonly string[];
  upgrade: boolean;
  /** The request is a DNS query. */
  isDoh: boolean;
}

/** A tunnel that was let through, as the requests inside it refer to it. */
export interface OpenTunnel {
  readonly attempt: ConnectionAttempt;
  readonly route: Route;
  readonly approval: Decision | undefined;
}

export interface Route {
  /** The vetted addresses. Empty where only the parent proxy can resolve the name, or where resolving it failed. */
  addresses: readonly Host[];
  viaParent: boolean;
  lookupFailure?: 'no-such-name' | 'resolver-failed';
}

/** A TCP connection or one HTTP request. */
export interface ConnectionAttempt extends Attempt {
  channel: Exclude<Channel, 'dns' | 'packet'>;
  host: Host;
  port: number;
  /** The address that the client chose itself. Its name is not resolved again. */
  originalDestination?: Host;
  /** The stub never gave `originalDestination` for `host`. */
  addressMismatch?: boolean;
  /** The TLS server name or HTTP `Host` inside the connection, once it is known. Null is a ClientHello with no name. */
  serverName?: Host | null;
  /** The tunnel that carries this request. The request takes its route. */
  tunnel?: OpenTunnel;
}

export interface QueryAttempt extends Attempt {
  channel: 'dns';
  host: Host;
  /** The record type's number. */
  type: number;
  /** The server that the query was sent to, where that is not outgate. */
  address?: string;
}

/** Packets that the kernel has already rejected. */
export interface PacketAttempt extends Attempt {
  channel: 'packet';
}

/** An attempt with all that is known about it before it is decided. */
export interface RequestContext<Seen extends Attempt = Attempt> {
  caller: Caller;
  /** The caller's process as it may be shown and recorded. */
  process: ProcessInfo | undefined;
  attempt: Seen;
  identity: ClientIdentity;
  category: Category;
  attribution: Attribution;
  package?: PackageInfo;
  secret?: SecretUse;
}

export interface SecretUse {
  name: string;
  /** The placeholder is on its way to a host that the secret is not for. */
  isMisuse: boolean;
}

export function clientOf({ identity }: RequestContext): string | undefined {
  return identity.admitted ? identity.client : undefined;
}

export function withoutQuery(target: string): string {
  const end = target.search(/[?#]/);
  return end === -1 ? target : target.slice(0, end);
}
