// Which of the hosts that a runtime calls serve it as models, and which of those is the main one.
import type { ModelCall } from '../core/conversation.ts';
import type { DecisionEvent } from '../core/event.ts';
import type { KnownBehaviour } from './known-behaviours.ts';

/** More than a TLS handshake and a GET, and less than any agent's first prompt. */
const PROMPT_BYTES = 4096;
const MAX_HOSTS = 64;

export interface ModelHost {
  readonly host: string;
  /** When a connection to it was first let through. */
  reachedAt: number | undefined;
  bytesSent: number;
  /** The answered calls that belonged to a turn of the conversation. */
  turnCalls: number;
  /** What its requests showed, where they could be read. */
  requests: 'unread' | 'no-inference' | 'inference';
  /** The runtime's profile knows of another reason to call it, such as a list of models. */
  hasOtherUse: boolean;
  /** The runtime went to it after start-up. */
  wasUsedLater: boolean;
}

export class ModelHosts {
  readonly #hosts = new Map<string, ModelHost>();

  see(event: DecisionEvent, behaviour: KnownBehaviour | undefined): void {
    const isModelTraffic = mayBeModelCall(event);
    const model = isModelTraffic ? this.#at(event.host) : this.#hosts.get(event.host);
    if (!model) return;
    if (event.method && model.requests !== 'inference') {
      model.requests = isModelTraffic && event.method === 'POST' ? 'inference' : 'no-inference';
    }
    if (!isModelTraffic) return;
    if (event.verdict !== 'deny' && event.channel !== 'dns') model.reachedAt ??= event.time;
    model.wasUsedLater ||= !event.startup;
    model.hasOtherUse ||= behaviour !== undefined && behaviour.entry.kind !== 'second-model';
  }

  sent(event: DecisionEvent, bytes: number): void {
    const model = mayBeModelCall(event) && this.#hosts.get(event.host);
    if (model) model.bytesSent += bytes;
  }

  called({ host, succeeded, turn }: ModelCall): void {
    const model = this.#at(host);
    if (!model) return;
    model.requests = 'inference';
    if (succeeded && turn) model.turnCalls++;
  }

  has(host: string): boolean {
    return this.#hosts.has(host);
  }

  /**
   * False for a provider's host whose requests were read and asked for no inference. Where the conversation is being
   * read, also false for one that was only tried at start-up, when there was no conversation to send.
   */
  servesModel(host: string): boolean {
    const model = this.#hosts.get(host);
    if (model?.requests !== 'unread') return model?.requests === 'inference';
    return model.wasUsedLater || !this.main?.turnCalls;
  }

  /** The host that got the conversation. Where that was not read: the first reached, unless another was sent far more. */
  get main(): ModelHost | undefined {
    const reached = [...this.#hosts.values()].filter(({ reachedAt, turnCalls }) => reachedAt ?? turnCalls);
    const [busiest] = reached.toSorted((a, b) => b.turnCalls - a.turnCalls);
    if (busiest?.turnCalls) return busiest;
    let main: ModelHost | undefined;
    for (const model of reached.toSorted((a, b) => (a.reachedAt ?? 0) - (b.reachedAt ?? 0))) {
      if (model.requests === 'no-inference' || (model.hasOtherUse && model.bytesSent < PROMPT_BYTES)) continue;
      if (!main || model.bytesSent > 2 * main.bytesSent + PROMPT_BYTES) main = model;
    }
    return main;
  }

  #at(host: string): ModelHost | undefined {
    if (!this.#hosts.has(host) && this.#hosts.size < MAX_HOSTS) {
      const unused = { reachedAt: undefined, bytesSent: 0, turnCalls: 0, hasOtherUse: false, wasUsedLater: false };
      this.#hosts.set(host, { host, requests: 'unread', ...unused });
    }
    return this.#hosts.get(host);
  }
}

/** The runtime's own process counts even where nothing shows whether an in-process tool sent it there. */
export function mayBeModelCall({ category, origin, evidence }: DecisionEvent): boolean {
  return category === 'model' && (origin === 'runtime' || evidence === 'own-process');
}
