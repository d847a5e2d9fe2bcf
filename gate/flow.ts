import type { ExchangeWatcher } from '../attribution/attributor.ts';
import type { DecisionEvent } from '../core/event.ts';
import type { LinkedList, ListNode } from '../core/linked-list.ts';
import type { Ending, RefusalReason, UpstreamFailure } from '../core/vocabulary.ts';
import type { Host } from '../policy/host.ts';
import type { Decision } from '../policy/policy.ts';
import type { Attempt, Desk } from './desk.ts';
import type { OwnListeners } from './own-listeners.ts';
import { type ConnectionAttempt, type ConnectionCase, ruleOnAddresses, ruleOnName } from './ruling.ts';

export interface Route {
  /** The vetted addresses. Empty where the parent proxy resolves the name, or the look-up failed. */
  addresses: readonly Host[];
  viaParent: boolean;
  lookupFailure?: UpstreamFailure;
}

export interface FlowContext {
  desk: Desk;
  own: OwnListeners;
  open: LinkedList<Flow>;
}

/** An attempt that was let through, from its decision until it ends. It can still be refused on the way. */
export class Flow {
  readonly route: Route;
  bytesSent = 0;
  bytesReceived = 0;
  /** Set by the way in: drops the connection when outgate itself ends the flow. */
  onCut: (() => void) | undefined;

  readonly #context: FlowContext;
  readonly #event: DecisionEvent;
  readonly #case: ConnectionCase;
  readonly #node: ListNode<Flow>;
  #reportedSent = 0;
  #reportedReceived = 0;
  #address: string | undefined;
  #connectMs: number | undefined;

  constructor(context: FlowContext, theCase: ConnectionCase, event: DecisionEvent, route: Route) {
    this.#context = context;
    this.#case = theCase;
    this.#event = event;
    this.route = route;
    this.#node = context.open.add(this);
  }

  get attempt(): ConnectionAttempt {
    return this.#case.attempt;
  }

  get watcher(): ExchangeWatcher | undefined {
    return this.#case.attribution.watcher;
  }

  get isOpen(): boolean {
    return this.#node.item !== undefined;
  }

  connected(address: string | undefined, connectMs: number): void {
    this.#address = address;
    this.#connectMs = Math.round(connectMs * 100) / 100;
  }

  /** Decides again with what the tunnel's first bytes have shown. False means that it has been cut. */
  reconsider(shown: Partial<ConnectionAttempt>): boolean {
    const { desk } = this.#context;
    Object.assign(this.#case.attempt, shown);
    const decision = ruleOnName(desk.policy, this.#case);
    if (decision.verdict === 'deny') this.#refuse(decision, {});
    else if (decision.verdict === 'would-deny' && decision.reason !== this.#event.reason) {
      // The first event carries the bytes, so this one has none of its own.
      const event = desk.record(this.#case, decision);
      desk.sink.closed(event, { ended: 'closed', bytesSent: 0, bytesReceived: 0, durationMs: 0 });
    }
    return this.isOpen;
  }

  /** Decides again under a reloaded policy. */
  review(): void {
    const { desk, own } = this.#context;
    const { source, token } = this.#case.caller;
    const theCase = { ...this.#case, standing: desk.policy.identifyClient(source, token) };
    let decision = ruleOnName(desk.policy, theCase);
    if (decision.verdict !== 'deny') {
      const inUse = this.route.addresses.filter(({ text }) => this.#address === undefined || text === this.#address);
      decision = ruleOnAddresses(desk.policy, own, theCase, decision, inUse).decision;
    }
    if (decision.verdict === 'deny') this.#refuse(decision, { detail: 'ended by a change to the policy' });
  }

  refuse(reason: RefusalReason, detail: string): void {
    this.#refuse(this.#context.desk.policy.refusal(reason), { detail });
  }

  abort(ending: Ending): void {
    if (!this.isOpen) return;
    this.close(ending);
    this.onCut?.();
  }

  /** The first ending stands. */
  close(ended: Ending): void {
    if (!this.#context.open.remove(this.#node)) return;
    this.reportBytes();
    this.#context.desk.sink.closed(this.#event, {
      ended,
      bytesSent: this.bytesSent,
      bytesReceived: this.bytesReceived,
      durationMs: Math.max(0, Date.now() - this.#event.time),
      address: this.#address,
      connectMs: this.#connectMs,
    });
  }

  reportBytes(): void {
    const sent = this.bytesSent - this.#reportedSent;
    const received = this.bytesReceived - this.#reportedReceived;
    if (sent === 0 && received === 0) return;
    this.#reportedSent = this.bytesSent;
    this.#reportedReceived = this.bytesReceived;
    this.#context.desk.sink.transferred(this.#event, sent, received);
  }

  #refuse(decision: Decision, more: Partial<Attempt>): void {
    if (!this.isOpen) return;
    this.#context.desk.record({ ...this.#case, attempt: { ...this.#case.attempt, ...more } }, decision);
    this.abort('refused');
  }
}
