import { setMaxListeners } from 'node:events';
import { type Endpoint, formatAuthority } from '../core/endpoint.ts';
import { exchange } from './exchange.ts';
import type { ValidatedReply } from './upstream-message.ts';

/** Longer than most uncached queries take. Earlier tries stay open, so a slow answer still counts. */
const NEXT_TRY_MS = 600;
/** Under the 5 s after which C libraries give up, so that they hear SERVFAIL and not silence. */
const DEADLINE_MS = 4000;
/** UDP loses packets, so even a lone server is asked again. */
const TRIES_PER_SERVER = 3;
/** The order may matter, as where only the first server knows the company's names, so a fallback server does not stay first. */
const FALLBACK_MS = 30_000;

/** Asks servers in turn until one answers. */
export class Failover {
  #fallback: { server: string; until: number } | undefined;
  readonly #underWay = new Set<() => void>();

  /** Nothing where no server answered in time. Never rejects. */
  ask(servers: readonly Endpoint[], name: string, type: number): Promise<ValidatedReply | undefined> {
    const order = this.#inOrder(servers);
    let queue = Array.from({ length: TRIES_PER_SERVER }, () => order).flat();
    const usable = new Set(order);
    const ending = new AbortController();
    setMaxListeners(0, ending.signal);

    return new Promise((resolve) => {
      let nextTry: NodeJS.Timeout | undefined;
      const finish = (answer?: ValidatedReply) => {
        clearTimeout(nextTry);
        clearTimeout(deadline);
        this.#underWay.delete(finish);
        ending.abort('finished');
        resolve(answer);
      };
      const tryNext = async () => {
        clearTimeout(nextTry);
        if (usable.size === 0) return finish();
        const server = queue.shift();
        if (!server) return;
        nextTry = setTimeout(tryNext, NEXT_TRY_MS);
        const answer = await exchange(server, name, type, ending.signal);
        if (ending.signal.aborted) return;
        if (answer) {
          if (server !== order[0]) this.#fallback = { server: label(server), until: performance.now() + FALLBACK_MS };
          return finish(answer);
        }
        usable.delete(server);
        queue = queue.filter((other) => other !== server);
        void tryNext();
      };
      const deadline = setTimeout(finish, DEADLINE_MS);
      this.#underWay.add(finish);
      void tryNext();
    });
  }

  close(): void {
    for (const giveUp of this.#underWay) giveUp();
  }

  #inOrder(servers: readonly Endpoint[]): readonly Endpoint[] {
    const fallback = this.#fallback;
    if (!fallback || fallback.until < performance.now()) return servers;
    return servers.toSorted((a, b) => Number(label(b) === fallback.server) - Number(label(a) === fallback.server));
  }
}

function label({ address, port }: Endpoint): string {
  return formatAuthority(address, port);
}
