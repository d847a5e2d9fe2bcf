import { addressBytes, rangeOf } from '../address.ts';
import type { Host } from '../host.ts';
import { NameIndex } from '../name-index.ts';
import { RangeIndex } from '../range-index.ts';
import type { Pattern } from './pattern.ts';

/** Finds what covers a host, at a cost that does not grow with the number of patterns. */
export class HostIndex<T> {
  #names: NameIndex<T> | undefined;
  #ranges: RangeIndex<T> | undefined;

  add(pattern: Pattern, item: T): void {
    if (pattern.kind === 'range' || pattern.kind === 'address') {
      this.#ranges ??= new RangeIndex();
      this.#ranges.add(pattern.kind === 'range' ? pattern.range : rangeOf(pattern.text), item);
      return;
    }
    this.#names ??= new NameIndex();
    if (pattern.kind !== 'subdomains') this.#names.add(pattern.text, 'itself', item);
    if (pattern.kind !== 'name') this.#names.add(pattern.text, 'below', item);
  }

  /** Most specific first. */
  find({ kind, text }: Host): readonly T[] {
    return (kind === 'name' ? this.#names?.find(text) : this.#ranges?.find(addressBytes(text))) ?? NOTHING;
  }
}

const NOTHING: readonly never[] = [];
