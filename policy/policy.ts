import type { Category, Mode, Origin, Reason, RefusalReason, Verdict } from '../core/vocabulary.ts';
import type { Catalog } from './catalog.ts';
import type { Host } from './host.ts';
import type { NamedModels } from './known-models.ts';

export interface Destination {
  host: Host;
  port: number;
}

/** Who wants to reach what. */
export interface Request extends Destination {
  origin: Origin;
  client?: string;
}

export interface Decision {
  readonly verdict: Verdict;
  readonly reason: Reason;
  /** The deciding rule's text and place. */
  readonly rule?: string;
}

/** `challenge`: a token would get this client in, and it has not sent a valid one. */
export type ClientIdentity = { admitted: true; client?: string } | { admitted: false; challenge: boolean };

/** Immutable, and pure: no socket, file or clock. Every decision already has `observe` applied. */
export interface Policy {
  readonly mode: Mode;
  /** The built-in catalogue with the policy's additions. */
  readonly catalog: Catalog;
  readonly namedModels: NamedModels;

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

  /** A refusal for a cause found outside the rules: `would-deny` where `observe` lifts it. */
  refusal(reason: RefusalReason): Decision;

  categoryOf(host: Host, port?: number): Category;

  /** `source` is left out for clients on this machine. */
  identifyClient(source: string | undefined, token: string | undefined): ClientIdentity;
}
