import type { Attribution } from '../attribution/attributor.ts';
import type { DecisionEvent, EventSink, Outcome } from '../core/event.ts';
import type { LinkedList, ListNode } from '../core/linked-list.ts';
import type { Ending, RefusalReason } from '../core/vocabulary.ts';
import type { Decision, Policy } from '../policy/policy.ts';
import type { ConnectionAttempt, OpenTunnel, RequestContext, Route } from './attempt.ts';
import type { ConnectionContext } from './decide.ts';

export interface Denial {
  event: DecisionEvent;
  /** The client may try again with a token. */
  challenge: boolean;
}

/** What a flow needs of the gate that let it through. */
export interface FlowOwner {
  readonly sink: Required<EventSink>;
  readonly open: LinkedList<Flow>;
  policy(): Policy;
  /** Decides an open flow again, under the policy now in force. */
  redecide(context: ConnectionContext, route: Route): Decision;
  record(context: RequestContext, decision: Decision): DecisionEvent;
}

/** A connection or request that was let through, from its decision until it ends. It can still be refused on the way. */
export class Flow implements OpenTunnel {
  readonly route: Route;
  /** What the listener has learnt, to be recorded when the flow ends. */
  readonly outcome: Partial<Outcome> = {};
  bytesSent = 0;
  bytesReceived = 0;
  /** Set by the listener: drops the connection when outgate itself ends the flow. */
  onAbort: (() => void) | undefined;

  readonly #owner: FlowOwner;
  readonly #context: ConnectionContext;
  readonly #event: DecisionEvent;
  readonly #node: ListNode<Flow>;
  readonly #startedAt = performance.now();
  #reportedSent = 0;
  #reportedReceived = 0;

  constructor(owner: FlowOwner, context: ConnectionContext, event: DecisionEvent, route: Route) {
    this.#owner = owner;
    this.#context = context;
    this.#event = event;
    this.route = route;
    this.#node = owner.open.add(this);
  }

  get attempt(): ConnectionAttempt {
    return this.#context.attempt;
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
    else if (decision.verdict === 'would-deny' && decision.reason !== this.#event.reason) {
      // The first event carries the bytes, so this one has none of its own.
      const event = this.#owner.record(this.#context, decision);
      this.#owner.sink.closed(event, { ended: 'closed', bytesSent: 0, bytesReceived: 0, durationMs: 0 });
    }
    return this.isOpen;
  }

  /** Decides again under a reloaded policy. */
  review(): void {
    const decision = this.#redecide();
    if (decision.verdict === 'deny') this.#deny(decision, 'ended by a change to the policy');
  }

  /** Records a refusal and aborts the flow. Returns nothing where the flow has already ended. */
  refuse(reason: RefusalReason, detail: string): Denial | undefined {
    return this.#deny(this.#owner.policy().refusal(reason), detail);
  }

  abort(ending: Ending): void {
    if (!this.isOpen) return;
    this.close(ending);
    this.onAbort?.();
  }

  /** The first ending stands. */
  close(ended: Ending): void {
    if (!this.#owner.open.remove(this.#node)) return;
    this.reportBytes();
    const { bytesSent, bytesReceived } = this;
    const durationMs = Math.round(performance.now() - this.#startedAt);
    this.#owner.sink.closed(this.#event, { ended, bytesSent, bytesReceived, durationMs, ...this.outcome });
  }

  reportBytes(): void {
    const sent = this.bytesSent - this.#reportedSent;
    const received = this.bytesReceived - this.#reportedReceived;
    if (sent === 0 && received === 0) return;
    this.#reportedSent = this.bytesSent;
    this.#reportedReceived = this.bytesReceived;
    this.#owner.sink.transferred(this.#event, sent, received);
  }

  /** Once the flow has connected, only the address in use matters. */
  #redecide(): Decision {
    const { address } = this.outcome;
    const addresses = this.route.addresses.filter(({ text }) => address === undefined || text === address);
    return this.#owner.redecide(this.#context, { ...this.route, addresses });
  }

  #deny(decision: Decision, detail: string | undefined): Denial | undefined {
    if (!this.isOpen) return undefined;
    const attempt = { ...this.attempt, detail: detail ?? this.attempt.detail };
    const event = this.#owner.record({ ...this.#context, attempt }, decision);
    this.abort('refused');
    return { event, challenge: false };
  }
}
