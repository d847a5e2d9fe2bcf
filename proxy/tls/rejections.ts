// Node and git reject a certificate by just closing. Go and browsers close spare connections in the same way, so a
// close with no request counts as a rejection only if the same client has no other connection that speaks for it.
import { LRUCache } from 'lru-cache';
import type { Caller } from '../../gate/attempt.ts';
import type { Host } from '../../policy/host.ts';

/** A client that is only idle stays longer than this after its handshake. */
const REJECTION_MS = 1000;
const MAX_CLIENT_HOSTS = 4096;

/** One client's connections to one host. */
interface Siblings {
  open: number;
  /** When the latest one that had carried a request closed. */
  lastUsedAt: number;
}

export class SilentRejections {
  readonly #siblings = new LRUCache<string, Siblings>({
    max: MAX_CLIENT_HOSTS,
    memoMethod: () => ({ open: 0, lastUsedAt: 0 }),
  });

  /** Follows a connection from its handshake on. */
  watch(caller: Caller, host: Host): WatchedConnection {
    const siblings = this.#siblings.memo(`${caller.source} ${caller.process?.info.pid} ${host.text}`);
    return new WatchedConnection(siblings, caller.process !== undefined);
  }
}

export class WatchedConnection {
  isUsed = false;
  readonly #siblings: Siblings;
  readonly #isOneProcess: boolean;
  readonly #startedAt = performance.now();
  #securedAt: number | undefined;
  #isOpen = true;

  constructor(siblings: Siblings, isOneProcess: boolean) {
    this.#siblings = siblings;
    this.#isOneProcess = isOneProcess;
    siblings.open++;
  }

  secured(): void {
    this.#securedAt = performance.now();
  }

  closed(): void {
    if (this.#isOpen) this.#siblings.open--;
    if (this.#isOpen && this.isUsed) this.#siblings.lastUsedAt = performance.now();
    this.#isOpen = false;
  }

  /** Judges a connection that the client has closed unused. Of several that are rejected together, the last counts. */
  wasRejected(): boolean {
    this.closed();
    const { open, lastUsedAt } = this.#siblings;
    if (open > 0 || lastUsedAt > this.#startedAt) return false;
    if (this.#securedAt === undefined) return true;
    return performance.now() - this.#securedAt < REJECTION_MS && !(this.#isOneProcess && lastUsedAt > 0);
  }
}
