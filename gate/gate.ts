import type { Attributor, Declaration } from '../attribution/attributor.ts';
import { isLoopback, unmapped } from '../core/endpoint.ts';
import type { DecisionEvent, EventSink } from '../core/event.ts';
import { LinkedList } from '../core/linked-list.ts';
import type { Peer } from '../core/peer.ts';
import type { RefusalReason } from '../core/vocabulary.ts';
import type { Host } from '../policy/host.ts';
import type { Decision, Policy } from '../policy/policy.ts';
import type { Resolution } from '../resolver/address-source.ts';
import type { Answer } from '../resolver/answer.ts';
import { MAX_QUERIES_IN_FLIGHT, type Resolver } from '../resolver/resolver.ts';
import {
  type Attempt,
  type Caller,
  type ConnectionAttempt,
  clientOf,
  type PacketAttempt,
  type QueryAttempt,
  type RequestContext,
  type Route,
  withoutQuery,
} from './attempt.ts';
import { type ConnectionContext, type DecidableContext, decide, vetAddresses } from './decide.ts';
import { eventOf } from './event-of.ts';
import { type Denial, Flow, type FlowOwner } from './flow.ts';
import { type CapturedName, Naming } from './naming.ts';
import { OwnListeners } from './own-listeners.ts';

// A stream may stay open for hours: its bytes must show in the metrics, and survive a crash, before it ends.
const BYTE_REPORT_INTERVAL_MS = 500;
/** The stub may take only half of the resolver's capacity, so that a flood of queries cannot starve the proxy. */
const MAX_WAITING_QUERIES = MAX_QUERIES_IN_FLIGHT / 2;

export type { Denial };
export type Authorization = Flow | Denial;
/** An allowed query has no answer where the upstream resolver failed. */
export type QueryAuthorization = { answer: Answer | undefined } | Denial;
type Eventually<Value> = Value | Promise<Value>;

export interface GateOptions {
  run: string;
  policy: Policy;
  attributor: Attributor;
  sink: Required<EventSink>;
  resolver: Resolver;
  goesViaParent?: (host: Host) => boolean;
  /** True in a sandbox, where every caller is on this machine whatever its address. */
  callersAreLocal?: boolean;
}

/** Decides and records every connection, request, DNS query and rejected packet. */
export class Gate {
  readonly ownListeners = new OwnListeners();
  readonly #options: GateOptions;
  readonly #flows: FlowOwner;
  readonly #byteReports = setInterval(() => this.reportBytes(), BYTE_REPORT_INTERVAL_MS).unref();
  /** Attempts that are not on record yet. */
  readonly #undecided = new Set<Promise<unknown>>();
  #policy: Policy;
  #waitingQueries = 0;

  constructor(options: GateOptions) {
    this.#options = options;
    this.#policy = options.policy;
    this.#flows = {
      sink: options.sink,
      open: new LinkedList(),
      policy: () => this.#policy,
      redecide: (context, route) => this.#vet(context, this.#decideAgain(context), route).decision,
      record: (context, decision) => this.#record(context, decision),
    };
  }

  get policy(): Policy {
    return this.#policy;
  }

  get isIdle(): boolean {
    return this.#flows.open.size === 0 && this.#undecided.size === 0;
  }

  identify(peer: Peer, declared?: Declaration): Caller {
    const isLocal = this.#options.callersAreLocal || isLoopback(peer.localAddress);
    const source = isLocal ? undefined : unmapped(peer.localAddress);
    return { process: this.#options.attributor.findProcess(peer), declared, source, token: undefined };
  }

  /** Attributes, decides by name, resolves, vets the addresses and records. It waits only for the upstream resolver. */
  authorize(caller: Caller, attempt: ConnectionAttempt): Eventually<Authorization>;
  authorize(caller: Caller, attempt: QueryAttempt): Eventually<QueryAuthorization>;
  authorize(caller: Caller, attempt: PacketAttempt): Denial;
  authorize(caller: Caller, attempt: DecidableContext['attempt']): Eventually<Authorization | QueryAuthorization> {
    const context = this.#contextOf(caller, attempt, attempt.channel !== 'dns' && attempt.channel !== 'packet');
    const decision = decide(this.#policy, context);
    if (attempt.channel === 'dns') return this.#answer(context as RequestContext<QueryAttempt>, decision);
    if (decision.verdict === 'deny') return this.#deny(context, decision);
    return this.#route(context as ConnectionContext, decision);
  }

  /** Refuses and records an attempt that cannot be decided at all. */
  refuse(caller: Caller, attempt: Attempt, reason: RefusalReason): Denial {
    return this.#deny(this.#contextOf(caller, attempt, false), this.#policy.refusal(reason));
  }

  /** Says which host a captured connection to this address is for, given the server name that it sent, if any. */
  nameCaptured(originalDestination: Host, port: number, serverName: Host | undefined): CapturedName {
    return this.#naming(undefined).ofAddress(originalDestination, port, serverName);
  }

  /** Applies a new policy, also to what is already open. */
  reload(policy: Policy): void {
    this.#policy = policy;
    for (const flow of this.#flows.open.items()) flow.review();
  }

  reportBytes(): void {
    for (const flow of this.#flows.open.items()) flow.reportBytes();
  }

  /** Aborts what is open, then waits for the attempts that are still undecided, so that each is on record. */
  async close(): Promise<void> {
    clearInterval(this.#byteReports);
    do {
      for (const flow of this.#flows.open.items()) flow.abort('shutdown');
      await Promise.allSettled(this.#undecided);
    } while (!this.isIdle);
  }

  #naming(client: string | undefined): Naming {
    return new Naming(this.#policy, this.#options.resolver, client);
  }

  #contextOf<Seen extends Attempt>(caller: Caller, attempt: Seen, isConnection: boolean): RequestContext<Seen> {
    const { process, declared, source, token } = caller;
    const identity = this.#policy.identifyClient(source, token);
    if (isConnection && identity.admitted)
      this.#naming(identity.client).settle(attempt as Attempt as ConnectionAttempt);
    const { channel, host, port, request } = attempt;
    const category = attempt.category ?? (host ? this.#policy.categoryOf(host, port) : 'other');
    const method = request?.method;
    const path = request && withoutQuery(request.target);
    const clues = { process, declared, source, channel, host: host?.text ?? '', port, category, method, path };
    return { caller, attempt, identity, category, attribution: this.#options.attributor.attribute(clues) };
  }

  /** The policy may have been reloaded since the context was made, or the client may have shown a server name. */
  #decideAgain(context: ConnectionContext): Decision {
    context.identity = this.#policy.identifyClient(context.caller.source, context.caller.token);
    this.#naming(clientOf(context)).settle(context.attempt);
    return decide(this.#policy, context);
  }

  #route(context: ConnectionContext, decision: Decision): Eventually<Authorization> {
    const { host, originalDestination, tunnel } = context.attempt;
    if (tunnel) return this.#admit(context, decision, tunnel.route);
    const viaParent = this.#options.goesViaParent?.(host) ?? false;
    const known = host.kind === 'address' ? host : originalDestination;
    if (known || viaParent) return this.#admit(context, decision, { addresses: known ? [known] : [], viaParent });

    const resolution = this.#options.resolver.addressesOf(host.text);
    if (!(resolution instanceof Promise)) return this.#admit(context, decision, routeOf(resolution));
    const authorization: Promise<Authorization> = resolution
      .finally(() => this.#undecided.delete(authorization))
      .then((resolved) => this.#admit(context, this.#decideAgain(context), routeOf(resolved)));
    this.#undecided.add(authorization);
    return authorization;
  }

  #vet(context: ConnectionContext, onName: Decision, route: Route): ReturnType<typeof vetAddresses> {
    if (onName.verdict === 'deny') return { decision: onName, addresses: [] };
    return vetAddresses(this.#policy, this.ownListeners, context, onName, route.addresses);
  }

  #admit(context: ConnectionContext, onName: Decision, route: Route): Authorization {
    const { decision, addresses, detail } = this.#vet(context, onName, route);
    context.attempt.address ??= addresses[0]?.text;
    context.attempt.detail ??= detail;
    if (decision.verdict === 'deny') return this.#deny(context, decision);
    return new Flow(this.#flows, context, this.#record(context, decision), { ...route, addresses });
  }

  /** Records a query, and only then asks the resolver. */
  #answer(context: RequestContext<QueryAttempt>, decision: Decision): Eventually<QueryAuthorization> {
    const { resolver } = this.#options;
    const { attempt } = context;
    const name = attempt.host.text;
    if (decision.reason === 'unlisted' || decision.reason === 'deny-rule') {
      attempt.searchSuffix = this.#naming(clientOf(context)).searchSuffixOf(name);
    }
    if (decision.verdict === 'deny') return this.#deny(context, decision);

    const known = resolver.known(name, attempt.type);
    if (!known && this.#waitingQueries >= MAX_WAITING_QUERIES) {
      attempt.detail = `${MAX_WAITING_QUERIES} DNS queries are already waiting for the upstream resolver`;
      return this.#deny(context, this.#policy.refusal('limit'));
    }
    const event = this.#record(context, decision);
    if (!known) return this.#askUpstream(attempt, event);
    resolver.gave(name, known);
    return { answer: known };
  }

  async #askUpstream({ host, type }: QueryAttempt, event: DecisionEvent): Promise<QueryAuthorization> {
    const { resolver, sink } = this.#options;
    const startedAt = performance.now();
    this.#waitingQueries++;
    const answer = await resolver.answer(host.text, type);
    this.#waitingQueries--;
    if (answer) resolver.gave(host.text, answer);
    else {
      const durationMs = Math.round(performance.now() - startedAt);
      sink.closed(event, { ended: 'resolver-failed', bytesSent: 0, bytesReceived: 0, durationMs });
    }
    return { answer };
  }

  #deny(context: RequestContext, decision: Decision): Denial {
    const { identity } = context;
    const challenge = decision.reason === 'unauthenticated' && !identity.admitted && identity.challenge;
    return { event: this.#record(context, decision), challenge };
  }

  #record(context: RequestContext, decision: Decision): DecisionEvent {
    const event = eventOf(this.#options.run, context, decision);
    this.#options.sink.decision(event);
    return event;
  }
}

function routeOf(resolution: Resolution): Route {
  return resolution.failure
    ? { addresses: [], viaParent: false, lookupFailure: resolution.failure }
    : { addresses: resolution.addresses, viaParent: false };
}
