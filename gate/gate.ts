import type { Attributor, Declaration } from '../attribution/attributor.ts';
import { isLoopback, unmapped } from '../core/endpoint.ts';
import type { EventSink } from '../core/event.ts';
import { LinkedList } from '../core/linked-list.ts';
import type { Peer } from '../core/peer.ts';
import type { Reason, RefusalReason } from '../core/vocabulary.ts';
import type { Host } from '../policy/host.ts';
import type { Decision, Policy } from '../policy/policy.ts';
import type { Resolver } from '../resolver/resolver.ts';
import type { Approvals } from './approvals/approvals.ts';
import { isAbandonedQuery, isAskable } from './approvals/askable.ts';
import {
  type Attempt,
  type Caller,
  type ConnectionAttempt,
  clientOf,
  type Eventually,
  type PacketAttempt,
  type QueryAttempt,
  type RequestContext,
  type Route,
  withoutQuery,
} from './attempt.ts';
import {
  type ConnectionContext,
  type DecidableContext,
  decide,
  isLiftedByApproval,
  policyRequest,
  vetAddresses,
} from './decide.ts';
import { DecisionLog, type Denial } from './decision-log.ts';
import { Flow, type FlowOwner, RefusedTunnel } from './flow.ts';
import { type CapturedName, Naming } from './naming.ts';
import { OwnListeners } from './own-listeners.ts';
import { Queries, type QueryAuthorization } from './queries.ts';
import { Router } from './router.ts';
import { isConfidential, Vault } from './secrets/vault.ts';

// A stream may stay open for hours: its bytes must show in the metrics, and survive a crash, before it ends.
const TICK_MS = 500;
/** The refusals of a package registry for which it is worth learning which package was wanted. */
const ANSWERED_REFUSALS: readonly Reason[] = ['unlisted', 'origin', 'deny-rule'];
const UNKNOWN_CODING =
  "A reply from a secret's host came in a content coding that outgate cannot undo. It was searched for the value as it came.";

type Authorization = Flow | Denial;

export interface GateOptions {
  run: string;
  policy: Policy;
  attributor: Attributor;
  sink: Required<EventSink>;
  resolver: Resolver;
  goesViaParent?: (host: Host) => boolean;
  /** True in a sandbox, where every caller is on this machine whatever its address. */
  callersAreLocal?: boolean;
  /** With these, an unlisted destination waits for a person. */
  approvals?: Approvals;
  /** Takes a sentence on what the run could not see. */
  note?: (sentence: string) => void;
}

/** Decides and records every connection, request, DNS query and rejected packet. */
export class Gate {
  readonly ownListeners = new OwnListeners();
  readonly #options: GateOptions;
  readonly #log: DecisionLog;
  readonly #router: Router;
  readonly #queries: Queries;
  readonly #flows: FlowOwner;
  readonly #timer = setInterval(() => this.#tick(), TICK_MS).unref();
  /** Attempts that are not on record yet. */
  readonly #undecided = new Set<Promise<unknown>>();
  readonly #noteUnknownCoding = () => this.#options.note?.(UNKNOWN_CODING);
  #policy: Policy;
  #vault: Vault;

  constructor(options: GateOptions) {
    const { run, policy, sink, resolver, goesViaParent } = options;
    this.#options = options;
    this.#policy = policy;
    this.#vault = new Vault(policy);
    this.#log = new DecisionLog(run, sink, (text) => this.#vault.hide(text));
    this.#router = new Router(resolver, goesViaParent);
    this.#queries = new Queries(resolver, this.#log);
    this.#flows = {
      log: this.#log,
      open: new LinkedList(),
      policy: () => this.#policy,
      redecide: (context, route) =>
        vetAddresses(this.#policy, this.ownListeners, context, this.#decideAgain(context), route).decision,
    };
  }

  get policy(): Policy {
    return this.#policy;
  }

  get vault(): Vault {
    return this.#vault;
  }

  get isIdle(): boolean {
    return this.#flows.open.size === 0 && this.#undecided.size === 0;
  }

  identify(peer: Peer, declared?: Declaration, heardAt?: number): Caller {
    const isLocal = this.#options.callersAreLocal || isLoopback(peer.localAddress);
    const source = isLocal ? undefined : unmapped(peer.localAddress);
    return { process: this.#options.attributor.findProcess(peer, heardAt), declared, source, token: undefined };
  }

  /**
   * Attributes, decides by name, asks a person if need be, resolves, vets the addresses and records. It waits only for
   * that person and for the upstream resolver.
   */
  authorize(caller: Caller, attempt: ConnectionAttempt): Eventually<Authorization>;
  authorize(caller: Caller, attempt: QueryAttempt): Eventually<QueryAuthorization>;
  authorize(caller: Caller, attempt: PacketAttempt): Denial;
  authorize(caller: Caller, attempt: DecidableContext['attempt']): Eventually<Authorization | QueryAuthorization> {
    const context = this.#contextOf(caller, attempt);
    if (caller.token !== undefined && context.identity.admitted) this.#log.challenges.answer(context);
    const decision = this.#decide(context);
    const { approvals, resolver } = this.#options;
    if (!approvals || !isAskable(this.#policy, resolver, approvals, context, decision))
      return this.#carryOut(context, decision);
    return this.#after(approvals.ask(context), ({ outcome, detail }) => {
      const isLifted = outcome === 'approved' || outcome === 'superseded';
      if (isLifted) return this.#carryOut(context, this.#decideAgain(context));
      const reason = outcome === 'unanswered' ? decision.reason : 'declined';
      return this.#log.deny(context, { verdict: 'deny', reason, detail });
    });
  }

  /** Tells the gate that the client of an undecided attempt has left. */
  withdraw(attempt: ConnectionAttempt): void {
    this.#options.approvals?.withdraw((context) => context.attempt === attempt);
  }

  /** Refuses and records an attempt that cannot be decided at all. */
  refuse(caller: Caller, attempt: Attempt, reason: RefusalReason): Denial {
    return this.#log.deny(this.#contextOf(caller, attempt), this.#policy.refusal(reason));
  }

  /** Says which host a captured connection to this address is for, given the server name that it sent, if any. */
  nameCaptured(originalDestination: Host, port: number, serverName: Host | undefined): CapturedName {
    return this.#naming(undefined).ofAddress(originalDestination, port, serverName);
  }

  /** Applies a new policy, also to what is already open or waiting. */
  reload(policy: Policy): void {
    this.#policy = policy;
    this.#vault = new Vault(policy, this.#vault);
    for (const flow of this.#flows.open.items()) flow.review();
    this.#options.approvals?.supersede((context) => !isLiftedByApproval(this.#decideAgain(context)));
  }

  reportBytes(): void {
    for (const flow of this.#flows.open.items()) flow.reportBytes();
  }

  /** Aborts what is open, then waits for the attempts that are still undecided, so that each is on record. */
  async close(): Promise<void> {
    clearInterval(this.#timer);
    this.#options.approvals?.close();
    do {
      for (const flow of this.#flows.open.items()) flow.abort('shutdown');
      await Promise.allSettled(this.#undecided);
    } while (!this.isIdle);
    this.#log.challenges.close();
  }

  #tick(): void {
    this.reportBytes();
    // Outside a sandbox a resolver library gives up within seconds, and the approval is for the client's next try.
    if (this.#options.callersAreLocal) this.#options.approvals?.withdraw(isAbandonedQuery);
  }

  #naming(client: string | undefined): Naming {
    return new Naming(this.#policy, this.#options, client);
  }

  #contextOf<Seen extends Attempt>(caller: Caller, attempt: Seen): RequestContext<Seen> {
    const { process, declared, source, token } = caller;
    const identity = this.#policy.identifyClient(source, token);
    if (isConnection(attempt) && identity.admitted) this.#naming(identity.client).settle(attempt);
    const { channel, host, port, request } = attempt;
    const category = attempt.category ?? (host ? this.#policy.categoryOf(host, port) : 'other');
    const method = request?.method;
    const path = request && withoutQuery(request.target);
    const clues = { process, declared, source, channel, host: host?.text ?? '', port, category, method, path };
    const attribution = this.#options.attributor.attribute(clues);
    const shown = process && this.#vault.hideInProcess(process.info);
    const context: RequestContext<Seen> = { caller, process: shown, attempt, identity, category, attribution };
    if (request && isConnection(attempt)) {
      const named = this.#policy.packageOf(policyRequest({ ...context, attempt }));
      context.package = named && { ecosystem: named.ecosystem, name: named.name, version: named.version };
      context.secret = this.#vault.useIn(attempt);
      if (attempt.tunnel instanceof RefusedTunnel) attempt.tunnel.isRecorded = true;
    }
    return context;
  }

  #decide(context: DecidableContext): Decision {
    const { attempt } = context;
    // The requests in an approved tunnel are covered too, whatever origin each turns out to have.
    const tunnel = isConnection(attempt) ? attempt.tunnel : undefined;
    const inherited = tunnel?.attempt.host.text === attempt.host?.text ? tunnel?.approval : undefined;
    const decision = decide(this.#policy, context, inherited ?? this.#options.approvals?.grantFor(context));
    if (attempt.channel === 'dns' && (decision.reason === 'unlisted' || decision.reason === 'deny-rule')) {
      attempt.searchSuffix = this.#naming(clientOf(context)).searchSuffixOf(attempt.host.text, attempt.type);
    }
    return decision;
  }

  /** The policy may have been reloaded since the context was made, or the client may have shown a server name. */
  #decideAgain(context: DecidableContext): Decision {
    context.identity = this.#policy.identifyClient(context.caller.source, context.caller.token);
    if (isConnection(context.attempt)) this.#naming(clientOf(context)).settle(context.attempt);
    return this.#decide(context);
  }

  #carryOut(context: DecidableContext, decision: Decision): Eventually<Authorization | QueryAuthorization> {
    const { attempt } = context;
    if (attempt.channel === 'packet') return this.#log.deny(context, decision);
    if (attempt.channel !== 'dns') return this.#connect(context as ConnectionContext, decision);
    if (decision.verdict === 'deny') return this.#log.deny(context, decision);
    return this.#queries.answer(context as RequestContext<QueryAttempt>, decision);
  }

  #connect(context: ConnectionContext, decision: Decision): Eventually<Authorization> {
    const { tunnel } = context.attempt;
    if (decision.verdict === 'deny') {
      if (this.#answersItself(context, decision)) return new RefusedTunnel(this.#flows, context, decision);
      return this.#log.denyOrChallenge(context, decision);
    }
    if (tunnel instanceof RefusedTunnel) return this.#log.deny(context, tunnel.refusal);
    const route = this.#router.routeOf(this.#policy, context);
    if (!(route instanceof Promise)) return this.#admit(context, decision, route, route.viaParent);
    return this.#after(route, (found) => this.#admit(context, this.#decideAgain(context), found, true));
  }

  /** Only in a sandbox is every client known to trust the authority, and so able to read the refusal. */
  #answersItself(context: ConnectionContext, { reason }: Decision): boolean {
    if (!this.#options.callersAreLocal || context.category !== 'package-registry') return false;
    if (context.attempt.request || !ANSWERED_REFUSALS.includes(reason)) return false;
    return this.#policy.inspectionOf(policyRequest(context)) !== 'off';
  }

  /** `nameHasLeft` is true where the upstream resolver or the parent proxy is told the host's name. */
  #admit(context: ConnectionContext, onName: Decision, route: Route, nameHasLeft: boolean): Authorization {
    const { attempt } = context;
    const { decision, addresses, detail } = vetAddresses(this.#policy, this.ownListeners, context, onName, route);
    attempt.detail ??= detail;
    // The parent proxy picks an address of its own, so only one that caused a refusal is worth recording.
    if (!route.viaParent || attempt.host.kind === 'address' || decision.verdict === 'deny') {
      attempt.address ??= addresses[0]?.text;
    }
    // A name that no rule spells out is of the client's making, and can carry data out.
    const isChosenName = nameHasLeft && !attempt.tunnel && attempt.host.kind === 'name';
    const nameBytes =
      isChosenName && !this.#policy.spellsOut(attempt.host, clientOf(context)) ? attempt.host.text.length : 0;
    if (decision.verdict === 'deny') {
      attempt.bytesSent = nameBytes || undefined;
      return this.#log.deny(context, decision);
    }

    const vetted = { ...route, addresses };
    if (context.secret?.isMisuse === false && !isConfidential(attempt, vetted)) {
      attempt.detail ??= `the placeholder of ${context.secret.name} was not swapped, as the request is not over TLS`;
      context.secret = undefined;
    }
    const flow = new Flow(this.#flows, context, this.#log.record(context, decision), vetted);
    flow.secrets = this.#vault.swapFor(attempt, vetted, this.#noteUnknownCoding);
    flow.bytesSent = nameBytes;
    return flow;
  }

  /** Goes on with an attempt once something has settled, and keeps the gate from closing before then. */
  #after<Value, Result>(awaited: Promise<Value>, next: (value: Value) => Eventually<Result>): Promise<Result> {
    const result: Promise<Result> = awaited.finally(() => this.#undecided.delete(result)).then(next);
    this.#undecided.add(result);
    return result;
  }
}

function isConnection(attempt: Attempt): attempt is ConnectionAttempt {
  return attempt.channel !== 'dns' && attempt.channel !== 'packet' && attempt.host !== undefined && !!attempt.port;
}
