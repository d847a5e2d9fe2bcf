import type { ObservedHeaders } from '../attributor.ts';
import { SilentObserver } from '../model/unknown-format.ts';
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
    const [host] = status >= 300 && status < 400 ? hostsIn(String(location).split('?', 1)[0] ?? '') : [];
    if (!host) return;
    for (const { hosts } of this.#calls) if (hosts.length < MAX_HOSTS && !hosts.includes(host)) hosts.push(host);
  }
}
