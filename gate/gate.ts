import type { Declaration } from '../attribution/attributor.ts';
import type { DecisionEvent } from '../core/event.ts';
import { LinkedList } from '../core/linked-list.ts';
import type { Peer } from '../core/peer.ts';
import type { RefusalReason } from '../core/vocabulary.ts';
import type { Host } from '../policy/host.ts';
import type { Decision, Policy } from '../policy/policy.ts';
import type { AddressSource, Resolution } from '../resolver/address-source.ts';
import type { Caller } from './caller.ts';
import { type CapturedName, nameCaptured } from './captured-name.ts';
import type { Attempt, Case, Desk } from './desk.ts';
import { Flow, type FlowContext, type Route } from './flow.ts';
import { OwnListeners } from './own-listeners.ts';
import { type ConnectionAttempt, type ConnectionCase, ruleOnAddresses, ruleOnName } from './ruling.ts';

// A stream may stay open for hours: its bytes must show in the metrics, and survive a crash, before it ends.
const BYTE_REPORT_INTERVAL_MS = 500;

export interface Denial {
  event: DecisionEvent;
  /** The client may try again with a token. */
  challenge: boolean;
}

export type Authorization = Flow | Denial;

export interface GateOptions {
  desk: Desk;
  resolver: AddressSource;
  goesViaParent?: (host: Host) => boolean;
}

/** The one path of every connection: attribute, decide the name, resolve, vet the addresses, record. */
export class Gate {
  readonly desk: Desk;
  readonly ownListeners = new OwnListeners();
  readonly #options: GateOptions;
  readonly #context: FlowContext;
  readonly #byteReports: NodeJS.Timeout;
  readonly #lookups = new Set<Promise<unknown>>();

  constructor(options: GateOptions) {
    this.desk = options.desk;
    this.#options = options;
    this.#context = { desk: options.desk, own: this.ownListeners, open: new LinkedList() };
    this.#byteReports = setInterval(() => this.reportBytes(), BYTE_REPORT_INTERVAL_MS).unref();
  }

  get isIdle(): boolean {
    return this.#context.open.size === 0 && this.#lookups.size === 0;
  }

  identify(peer: Peer, declared?: Declaration): Caller {
    return this.desk.meet(peer, declared);
  }

  /** Immediate unless an allowed name has to be looked up. */
  authorize(caller: Caller, attempt: ConnectionAttempt): Authorization | Promise<Authorization> {
    const { policy } = this.desk;
    const theCase = this.desk.open(caller, attempt);
    const decision = ruleOnName(policy, theCase);
    if (decision.verdict === 'deny') return this.#refusal(theCase, decision);

    const { host, aimedAt } = attempt;
    const viaParent = this.#options.goesViaParent?.(host) ?? false;
    const known = host.kind === 'address' ? host : aimedAt;
    if (known || viaParent) return this.#pass(theCase, decision, { addresses: known ? [known] : [], viaParent });

    const resolution = this.#options.resolver.addressesOf(host.text);
    if (!(resolution instanceof Promise)) return this.#pass(theCase, decision, routeOf(resolution));
    const admission: Promise<Authorization> = resolution
      .finally(() => this.#lookups.delete(admission))
      .then((resolved) => this.#passAfterLookup(theCase, routeOf(resolved)));
    this.#lookups.add(admission);
    return admission;
  }

  /** Whom a captured connection to this address is for, given the name that it greeted, if any. */
  nameCaptured(aimedAt: Host, port: number, greeted: Host | undefined): CapturedName {
    return nameCaptured(this.desk.policy, this.#options.resolver.namesAt(aimedAt.text), aimedAt, port, greeted);
  }

  /** Refuses and records an attempt that cannot be decided at all. */
  refuse(caller: Caller, attempt: Attempt, reason: RefusalReason): Denial {
    return this.#refusal(this.desk.open(caller, attempt), this.desk.policy.refusal(reason));
  }

  /** Applies a new policy, also to what is already open. */
  reload(policy: Policy): void {
    this.desk.policy = policy;
    for (const flow of this.#context.open.items()) flow.review();
  }

  reportBytes(): void {
    for (const flow of this.#context.open.items()) flow.reportBytes();
  }

  /** Cuts what is open, then waits for the attempts that are still being looked up, so that each is on record. */
  async close(): Promise<void> {
    clearInterval(this.#byteReports);
    do {
      for (const flow of this.#context.open.items()) flow.abort('shutdown');
      await Promise.allSettled(this.#lookups);
    } while (!this.isIdle);
  }

  /** The policy may have been reloaded in the meantime. */
  #passAfterLookup(opened: ConnectionCase, route: Route): Authorization {
    const { policy } = this.desk;
    const theCase = { ...opened, standing: policy.identifyClient(opened.caller.source, opened.caller.token) };
    const decision = ruleOnName(policy, theCase);
    return decision.verdict === 'deny' ? this.#refusal(theCase, decision) : this.#pass(theCase, decision, route);
  }

  #pass(theCase: ConnectionCase, onName: Decision, route: Route): Authorization {
    const { decision, addresses, detail } = ruleOnAddresses(
      this.desk.policy,
      this.ownListeners,
      theCase,
      onName,
      route.addresses,
    );
    theCase.attempt.address ??= addresses[0]?.text;
    theCase.attempt.detail ??= detail;
    if (decision.verdict === 'deny') return this.#refusal(theCase, decision);
    route.addresses = addresses;
    return new Flow(this.#context, theCase, this.desk.record(theCase, decision), route);
  }

  #refusal(theCase: Case, decision: Decision): Denial {
    const { standing } = theCase;
    const challenge = decision.reason === 'unauthenticated' && !standing.admitted && standing.challenge;
    return { event: this.desk.record(theCase, decision), challenge };
  }
}

function routeOf(resolution: Resolution): Route {
  return resolution.failure
    ? { addresses: [], viaParent: false, lookupFailure: resolution.failure }
    : { addresses: resolution.addresses, viaParent: false };
}
