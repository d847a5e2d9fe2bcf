import type { Attribution } from '../attribution/attributor.ts';
import type { DecisionEvent, Outcome } from '../core/event.ts';
import type { LinkedList, ListNode } from '../core/linked-list.ts';
import type { Ending, RefusalReason } from '../core/vocabulary.ts';
import type { Decision, Policy } from '../policy/policy.ts';
import type { ConnectionAttempt, OpenTunnel, Route } from './attempt.ts';
import { type Action, actionFor, type ConnectionContext } from './decide.ts';
import type { DecisionLog, Denial } from './decision-log.ts';
import type { SecretSwap } from './secrets/swap.ts';

const ENDED_BY_RELOAD = 'ended by a change to the policy';

/** What a flow needs of the gate that let it through. */
export interface FlowOwner {
  readonly log: DecisionLog;
  readonly open: LinkedList<Flow>;
  policy(): Policy;
  /** Decides an open flow again, under the policy now in force. */
  redecide(context: ConnectionContext, route: Route): Decision;
}

/** A connection or request that was let through, from its decision until it ends. It can still be refused on the way. */
export class Flow implements OpenTunnel {
  readonly route: Route;
  /** For a tunnel. It may change when the client shows a server name, or when the policy is reloaded. */
  action: Action;
  /** For a request to a secret's host. */
  secrets: SecretSwap | undefined;
  /** What the listener has learnt, to be recorded when the flow ends. */
  readonly outcome: Partial<Outcome> = {};
  bytesSent = 0;
  bytesReceived = 0;
  /** Set by the listener: drops the connection when outgate itself ends the flow. */
  onAbort: (() => void) | undefined;

  protected readonly owner: FlowOwner;
  protected readonly event: DecisionEvent;
  readonly #context: ConnectionContext;
  readonly #node: ListNode<Flow>;
  readonly #startedAt = performance.now();
  #reportedSent = 0;
  #reportedReceived = 0;

  constructor(owner: FlowOwner, context: ConnectionContext, event: DecisionEvent, route: Route) {
    this.owner = owner;
    this.#context = context;
    this.event = event;
    this.route = route;
    this.action = context.attempt.request ? 'relay' : actionFor(owner.policy(), context, route);
    this.#node = owner.open.add(this);
  }

  get attempt(): ConnectionAttempt {
    return this.#context.attempt;
  }

  /** The approval that let the flow through, if no rule did. */
  get approval(): Decision | undefined {
    const { verdict, reason, rule } = this.event;
    return reason === 'approved' ? { verdict, reason, rule } : undefined;
  }

  get watcher(): Attribution['watcher'] {
    return this.#context.attribution.watcher;
  }

  get observer(): Attribution['observer'] {
    return this.#context.attribution.observer;
  }

  get isOpen(): boolean {
    return this.#node.item !== undefined;
  }

  connected(address: string | undefined, connectMs: number): void {
    this.outcome.address = address;
    this.outcome.connectMs = Math.round(connectMs * 100) / 100;
  }

  /** Decides again with what the tunnel's first bytes have shown. False means that the flow has been aborted. */
  reconsider(shown: Partial<ConnectionAttempt>): boolean {
    Object.assign(this.attempt, shown);
    const decision = this.#redecide();
    if (decision.verdict === 'deny') this.#deny(decision, undefined);
    else if (decision.verdict === 'would-deny' && decision.reason !== this.event.reason) {
      // The first event carries the bytes, so this one has none of its own.
      const event = this.owner.log.record(this.#context, decision);
      this.owner.log.sink.closed(event, { ended: 'closed', bytesSent: 0, bytesReceived: 0, durationMs: 0 });
    }
    return this.isOpen;
  }

  /** Decides again under a reloaded policy. */
  review(): void {
    const decision = this.#redecide();
    const isRelayedUnread = this.outcome.inspection !== undefined && this.outcome.inspection !== 'inspected';
    if (decision.verdict === 'deny') this.#deny(decision, ENDED_BY_RELOAD);
    else if (isRelayedUnread && this.action === 'must-inspect') this.refuse('not-inspected', ENDED_BY_RELOAD);
  }

  /** Records a refusal and aborts the flow. Returns nothing where the flow has already ended. */
  refuse(reason: RefusalReason, detail: string): Denial | undefined {
    return this.#deny(this.owner.policy().refusal(reason), detail);
  }

  abort(ending: Ending): void {
    if (!this.isOpen) return;
    this.close(ending);
    this.onAbort?.();
  }

  /** The first ending stands. */
  close(ended: Ending): void {
    if (this.owner.open.remove(this.#node)) this.reportEnding(ended);
  }

  reportBytes(): void {
    const sent = this.bytesSent - this.#reportedSent;
    const received = this.bytesReceived - this.#reportedReceived;
    if (sent === 0 && received === 0) return;
    this.#reportedSent = this.bytesSent;
    this.#reportedReceived = this.bytesReceived;
    this.owner.log.sink.transferred(this.event, sent, received);
  }

  protected reportEnding(ended: Ending): void {
    this.reportBytes();
    const { bytesSent, bytesReceived } = this;
    const durationMs = Math.round(performance.now() - this.#startedAt);
    this.owner.log.sink.closed(this.event, { ended, bytesSent, bytesReceived, durationMs, ...this.outcome });
  }

  /** Once the flow has connected, only the address in use matters. */
  #redecide(): Decision {
    const { address } = this.outcome;
    const addresses = this.route.addresses.filter(({ text }) => address === undefined || text === address);
    const decision = this.owner.redecide(this.#context, { ...this.route, addresses });
    if (!this.attempt.request) this.action = actionFor(this.owner.policy(), this.#context, this.route);
    return decision;
  }

  #deny(decision: Decision, detail: string | undefined): Denial | undefined {
    if (!this.isOpen) return undefined;
    const attempt = { ...this.attempt, detail: detail ?? this.attempt.detail };
    const denial = this.owner.log.deny({ ...this.#context, attempt }, decision);
    this.abort('refused');
    return denial;
  }
}

/**
 * A tunnel to a refused package registry. outgate dials nothing and answers the requests itself, so that each refusal
 * names the package that was wanted. The tunnel's own refusal is recorded only if no request comes.
 */
export class RefusedTunnel extends Flow {
  readonly refusal: Decision;
  /** Set once a request inside is on record. */
  isRecorded = false;

  constructor(owner: FlowOwner, context: ConnectionContext, refusal: Decision) {
    super(owner, context, owner.log.eventOf(context, refusal), { addresses: [], viaParent: false });
    this.action = 'answer';
    this.refusal = refusal;
  }

  override reconsider(): boolean {
    return this.isOpen;
  }

  override review(): void {}

  override reportBytes(): void {}

  override refuse(): Denial {
    this.abort('refused');
    return { event: this.event, challenge: false };
  }

  protected override reportEnding(): void {
    if (!this.isRecorded) this.owner.log.sink.decision(this.event);
  }
}
