import type { Category, Mode, Origin, Reason, RefusalReason, Verdict } from '../core/vocabulary.ts';
import type { Catalog } from './catalog.ts';
import type { Host } from './host.ts';
import type { NamedModels } from './known-models.ts';
import type { PackageRequest } from './packages/package-url.ts';
import type { HttpRequest } from './requests/request-filter.ts';
import type { Inspection } from './rules/rule.ts';
import type { Secret } from './secrets.ts';

export type { HttpRequest, Inspection };

export interface Destination {
  host: Host;
  port: number;
}

/** Who wants to reach what. */
export interface Request extends Destination {
  origin: Origin;
  client?: string;
  /** One HTTP request to the destination. Without it, the question is whether a connection may open. */
  http?: HttpRequest;
}

export interface Decision {
  readonly verdict: Verdict;
  readonly reason: Reason;
  /** The deciding rule's text and place. */
  readonly rule?: string;
  /** What exactly the rule does not allow. It holds nothing that the client wrote. */
  readonly detail?: string;
}

/** `challenge`: a token would get this client in, and it has not sent a valid one. */
export type ClientIdentity = { admitted: true; client?: string } | { admitted: false; challenge: boolean };

/** Immutable, and pure: no socket, file or clock. Every decision already has `observe` applied. */
export interface Policy {
  readonly mode: Mode;
  /** The built-in catalogue with the policy's additions. */
  readonly catalog: Catalog;
  readonly namedModels: NamedModels;
  /** Whether TLS is inspected where no rule says. */
  readonly inspect: boolean;
  /** Whether any host at all may be inspected, so that a certificate authority is needed. */
  readonly usesInspection: boolean;
  readonly secrets: readonly Secret[];

  /** Before any DNS query. For an address it is complete: `vetAddress` has nothing to add. */
  decide(request: Request): Decision;

  /** Whether the stub resolver answers this canonical name. */
  decideLookup(name: string, client?: string): Decision;

  /** The refusal, if any, of one address that the name of a request which was let through resolved to. */
  vetAddress(request: Request, address: Host): Decision | undefined;

  /** The refusal, if any, of a ClientHello with this server name, or with none, in a tunnel that was let through. */
  vetServerName(request: Request, serverName: Host | undefined): Decision | undefined;

  /** The refusal, if any, of a visible DoH request to a destination that was let through. */
  vetVisibleDoh(request: Request): Decision | undefined;

  /** The refusal, if any, of a name whose addresses outgate cannot learn: a deny rule might cover one of them. */
  vetUnresolved(request: Request): Decision | undefined;

  /** `aliases` are the addresses that the name resolved to, and the server name in a tunnel to an address. */
  inspectionOf(request: Request, aliases?: readonly Host[]): Inspection;

  /** The refusal of traffic that outgate cannot read, wherever inspection is required. */
  vetUninspected(request: Request, aliases?: readonly Host[]): Decision | undefined;

  /** The secrets whose real values this destination may get. */
  secretsFor(destination: Destination): readonly Secret[];

  /** The package that an HTTP request is about, whether or not it is allowed. */
  packageOf(request: Request): PackageRequest | undefined;

  /** Whether an allow rule with this exact name or address, and no wildcard, covers the request. */
  listsExactly(request: Request): boolean;

  /** Whether an allow rule has this exact name or address, for any port and origin. */
  spellsOut(host: Host, client?: string): boolean;

  /** A refusal for a cause found outside the rules: `would-deny` where `observe` lifts it. */
  refusal(reason: RefusalReason): Decision;

  categoryOf(host: Host, port?: number): Category;

  /** `source` is left out for clients on this machine. */
  identifyClient(source: string | undefined, token: string | undefined): ClientIdentity;
}
