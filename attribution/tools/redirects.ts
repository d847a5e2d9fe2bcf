import type { ObservedHeaders } from '../attributor.ts';
import { SilentObserver } from '../model/observer.ts';
import type { Call } from './calls.ts';
import { hostsIn } from './input.ts';

const MAX_HOSTS = 64;

/** Adds the host to which a tool's request is redirected to those that its call names. */
export class RedirectObserver extends SilentObserver {
  readonly #calls: readonly Call[];

  constructor(calls: readonly Call[]) {
    super();
    this.#calls = calls;
  }

  override response(status: number, { location }: ObservedHeaders): void {
    const [host] = status >= 300 && status < 400 ? hostsIn(withScheme(String(location))) : [];
    if (!host) return;
    for (const { hosts } of this.#calls) if (hosts.length < MAX_HOSTS && !hosts.includes(host)) hosts.push(host);
  }
}

/** A location may start with `//`. Its query is dropped, since that may hold other URLs. */
function withScheme(location: string): string {
  return location.replace(/^\/\//, 'https://').replace(/\?.*/s, '');
}
