import { type AddressBytes, type AddressRange, addressBytes, rangeOf } from '../address.ts';
import { matchesGlob } from '../glob.ts';
import type { Host } from '../host.ts';
import type { Pattern } from './pattern.ts';

/** Finds what covers a host, at a cost that does not grow with the number of patterns. */
export class HostIndex<T> {
  #names: NameIndex<T> | undefined;
  #ranges: RangeIndex<T> | undefined;
  /** One attempt asks about its host several times in a row. */
  #lastHost: Host | undefined;
  #lastFound: readonly T[] = NOTHING;

  add(pattern: Pattern, item: T): void {
    this.#lastHost = undefined;
    if (pattern.kind === 'range' || pattern.kind === 'address') {
      this.#ranges ??= new RangeIndex();
      this.#ranges.add(pattern.kind === 'range' ? pattern.range : rangeOf(pattern.text), item);
      return;
    }
    this.#names ??= new NameIndex();
    const entry = this.#names.entryFor(pattern.text);
    if (pattern.kind === 'label') entry.labels = append(entry.labels, { label: pattern.label, item });
    if (pattern.kind === 'name' || pattern.kind === 'domain') entry.itself = append(entry.itself, item);
    if (pattern.kind === 'subdomains' || pattern.kind === 'domain') entry.below = append(entry.below, item);
  }

  /** Most specific first. */
  find(host: Host): readonly T[] {
    if (host !== this.#lastHost) {
      const { kind, text } = host;
      this.#lastFound = (kind === 'name' ? this.#names?.find(text) : this.#ranges?.find(addressBytes(text))) ?? NOTHING;
      this.#lastHost = host;
    }
    return this.#lastFound;
  }
}

const NOTHING: readonly never[] = [];

function append<T>(list: T[] | undefined, item: T): T[] {
  list?.push(item);
  return list ?? [item];
}

interface Entry<T> {
  readonly name: string;
  itself: T[] | undefined;
  below: T[] | undefined;
  labels: { label: string; item: T }[] | undefined;
  readonly sameHash: Entry<T> | undefined;
}

const DOT = 0x2e;

/** FNV-1a, cut to the 30 bits that V8 keeps unboxed. */
const FIRST_HASH = 0x011c9dc5;
const nextHash = (hash: number, code: number) => Math.imul(hash ^ code, 0x01000193) & 0x3fffffff;

/**
 * Finds what is filed under a name and under each of its parents. Names are hashed from their end, so one pass yields
 * the key of every parent without cutting a string, which would cost more than all the rest of a decision.
 */
class NameIndex<T> {
  readonly #byHash = new Map<number, Entry<T>>();

  entryFor(name: string): Entry<T> {
    let hash = FIRST_HASH;
    for (let index = name.length - 1; index >= 0; index--) hash = nextHash(hash, name.charCodeAt(index));
    let entry = this.#entry(hash, name, name.length);
    if (!entry) {
      entry = { name, itself: undefined, below: undefined, labels: undefined, sameHash: this.#byHash.get(hash) };
      this.#byHash.set(hash, entry);
    }
    return entry;
  }

  /** Most specific first. */
  find(name: string): readonly T[] | undefined {
    let found: T[] | undefined;
    let hash = FIRST_HASH;
    for (let start = name.length - 1; start >= 0; start--) {
      hash = nextHash(hash, name.charCodeAt(start));
      // Only whole labels are compared: notallowed.test is not below allowed.test.
      if (start > 0 && name.charCodeAt(start - 1) !== DOT) continue;
      const entry = this.#entry(hash, name, name.length - start);
      const items = start === 0 ? entry?.itself : entry?.below;
      if (items) found = found ? [...items, ...found] : items;
      if (entry?.labels && start > 0 && name.indexOf('.') === start - 1) {
        const fitting = entry.labels.filter(({ label }) => matchesGlob(label, name.slice(0, start - 1)));
        found = [...fitting.map(({ item }) => item), ...(found ?? [])];
      }
    }
    return found;
  }

  /** The text is compared too, so a name that was made to collide with a listed one does not match. */
  #entry(hash: number, name: string, suffixLength: number): Entry<T> | undefined {
    let entry = this.#byHash.get(hash);
    while (entry && !(entry.name.length === suffixLength && name.endsWith(entry.name))) entry = entry.sameHash;
    return entry;
  }
}

/** A trie has one level per byte. A range is stored where its prefix ends, as the values that its last byte may take. */
interface Level<T> {
  below?: Map<number, Level<T>>;
  /** Widest first. */
  spans: { first: number; last: number; item: T }[];
}

/** Finds the ranges around an address in at most one step per byte, however many ranges there are. */
export class RangeIndex<T> {
  /** The first step is the address's length, which keeps the two families apart. */
  readonly #root: Level<T> = { spans: [] };

  add({ bytes, prefix }: AddressRange, item: T): void {
    const wholeBytes = prefix >> 3;
    let level = this.#root;
    for (const step of [bytes.length, ...bytes.slice(0, wholeBytes)]) {
      level.below ??= new Map();
      const next = level.below.get(step) ?? { spans: [] };
      level.below.set(step, next);
      level = next;
    }
    const first = bytes[wholeBytes] ?? 0;
    const width = 0xff >> (prefix & 7);
    const after = level.spans.findLastIndex((span) => span.last - span.first >= width);
    level.spans.splice(after + 1, 0, { first, last: first + width, item });
  }

  /** Narrowest first. */
  find(bytes: AddressBytes): T[] | undefined {
    let found: T[] | undefined;
    let level = this.#root.below?.get(bytes.length);
    for (let depth = 0; level; depth++) {
      const byte = bytes[depth] ?? 0;
      for (const { first, last, item } of level.spans) {
        if (byte >= first && byte <= last) found = found ? [item, ...found] : [item];
      }
      level = level.below?.get(byte);
    }
    return found;
  }
}
