import { LRUCache } from 'lru-cache';
import type { Clues } from '../attributor.ts';
import { hashOf } from '../tools/words.ts';
import type { AttemptFacts } from './facts.ts';

/** A runtime has a few dozen hosts, and as many kinds of request. */
const REMEMBERED = 4096;
const CLIENTS_PER_HOST = 64;
const REMEMBERED_PATH_LENGTH = 200;

/** The hosts that each client has used, and the requests that it has made, when no tool could have. */
export class PastUses {
  /** The latest client is last. */
  readonly #clientsByHost = new LRUCache<string, string[]>({ max: REMEMBERED });
  readonly #requests = new LRUCache<string, true>({ max: REMEMBERED });

  of(client: string, clues: Clues): AttemptFacts['usedBefore'] {
    if (!this.#clientsByHost.get(clues.host)?.includes(client)) return undefined;
    return clues.method && this.#requests.get(requestKey(client, clues)) ? 'request' : 'host';
  }

  /** Whether the attempt is a POST or, where it shows no method, may carry one like the client's earlier ones. */
  posts(client: string, { host, method }: Clues): boolean {
    return method === undefined ? this.#requests.has(postKey(client, host)) : method === 'POST';
  }

  note(client: string, clues: Clues): void {
    const clients = this.#clientsByHost.get(clues.host) ?? [];
    if (clients.at(-1) !== client) {
      const others = clients.filter((other) => other !== client).slice(1 - CLIENTS_PER_HOST);
      this.#clientsByHost.set(clues.host, [...others, client]);
    }
    if (clues.method) this.#requests.set(requestKey(client, clues), true);
    if (clues.method === 'POST') this.#requests.set(postKey(client, clues.host), true);
  }
}

function postKey(client: string, host: string): string {
  return `${client} ${host} POST`;
}

/** The path may hold a secret and is only compared, so a number stands for it. */
function requestKey(client: string, { host, method, path = '' }: Clues): string {
  return `${client} ${host} ${method} ${hashOf(path.slice(0, REMEMBERED_PATH_LENGTH))}`;
}
