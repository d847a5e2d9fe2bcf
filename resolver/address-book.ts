import { LRUCache } from 'lru-cache';

/** About 15 MB when full. The addresses given out longest ago are forgotten first. */
const MAX_PAIRS = 50_000;
/** One CDN address can serve a whole allowlist. */
const MAX_NAMES_PER_ADDRESS = 2048;

/** Which addresses clients were given for which names. It ignores TTLs, because clients do. */
export class AddressBook {
  /** Each name has the turn on which it was last given, so that a repeat, the hot case, moves nothing. */
  readonly #byAddress = new LRUCache<string, { turns: Map<string, number> }>({
    maxSize: MAX_PAIRS,
    sizeCalculation: ({ turns }) => turns.size,
  });
  #turn = 0;

  note(name: string, address: string): void {
    const turns = this.#byAddress.get(address)?.turns ?? new Map<string, number>();
    const before = turns.size;
    if (turns.set(name, ++this.#turn).size === before) return;
    if (turns.size > MAX_NAMES_PER_ADDRESS) {
      for (const stale of latestFirst(turns).slice(MAX_NAMES_PER_ADDRESS / 2)) turns.delete(stale);
    }
    // The cache measures an entry again only when it is given a new object.
    this.#byAddress.set(address, { turns });
  }

  namesAt(address: string): string[] {
    const entry = this.#byAddress.get(address);
    return entry ? latestFirst(entry.turns) : [];
  }
}

function latestFirst(turns: Map<string, number>): string[] {
  return [...turns].sort(([, a], [, b]) => b - a).map(([name]) => name);
}
