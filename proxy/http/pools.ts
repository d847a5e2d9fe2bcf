import { LRUCache } from 'lru-cache';
import type { Route } from '../../gate/attempt.ts';
import type { Dialer } from '../upstream/dialer.ts';
import type { Dial } from '../upstream/happy-eyeballs.ts';
import type { Target } from './target.ts';
import { Upstream } from './upstream.ts';

const MOST_POOLS = 512;

/** Kept-alive connections for plain HTTP. One is reused only for a request that was vetted to the very same addresses. */
export class Pools {
  readonly #dialer: Dialer;
  readonly #idle = new LRUCache<string, Upstream[]>({
    max: MOST_POOLS,
    dispose: (idle) => {
      for (const upstream of idle.splice(0)) upstream.discard();
    },
  });

  constructor(dialer: Dialer) {
    this.#dialer = dialer;
  }

  /** Machines share no connection, since NTLM and Negotiate authenticate the connection and not the request. */
  take(target: Target, route: Route, source = ''): Upstream {
    let key = `${source} ${target.secure} ${target.host.text} ${target.port}`;
    for (const address of route.addresses) key += ` ${address.text}`;
    let idle = this.#idle.get(key);
    if (!idle) {
      idle = [];
      this.#idle.set(key, idle);
    }
    return idle.pop() ?? new Upstream(() => this.#dial(target, route), idle);
  }

  close(): void {
    this.#idle.clear();
  }

  #dial(target: Target, route: Route): Dial {
    const dialer = this.#dialer;
    if (target.secure) return dialer.secureStream(target, route);
    // A parent is sent plain HTTP as it is: most refuse a CONNECT to port 80.
    return route.viaParent && dialer.parent ? dialer.toParent(dialer.parent) : dialer.stream(target, route);
  }
}
