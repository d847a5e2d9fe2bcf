import type { Secret, SecretPosition } from '../../policy/secrets.ts';
import type { RequestSummary } from '../attempt.ts';
import { placeholderFor } from './placeholder.ts';
import { echoesOf, fromBase64, toBase64, toPathSegment } from './spellings.ts';

export const BASIC = /^(Basic +)([A-Za-z0-9+/]+={0,2})$/i;
/** Each value that is remembered lengthens the search of every reply. */
const REMEMBERED_VALUES = 4;

/** A secret with its placeholder, in each of the spellings that requests and replies use. */
export class HeldSecret {
  readonly name: string;
  readonly value: string;
  readonly file: string | undefined;
  readonly placeholder: string;
  readonly positions: readonly SecretPosition[];
  /** Each spelling of the value with the same spelling of the placeholder. */
  readonly echoes: [string, string][];
  /** The value and those before it, the latest first. */
  readonly #values: string[];

  /** Clients already hold the placeholder of the `earlier` secret, and its host may still repeat the earlier value. */
  constructor({ name, value, file, in: positions }: Secret, earlier?: HeldSecret) {
    this.file = file;
    this.name = name;
    this.value = value;
    this.placeholder = earlier?.placeholder ?? placeholderFor(name, value);
    this.positions = positions;
    this.#values = [...new Set([value, ...(earlier ? earlier.#values : [])])].slice(0, REMEMBERED_VALUES);
    this.echoes = this.#values.flatMap((known) => echoesOf(known, this.placeholder));
  }

  /** Whether the request holds the placeholder in a position where it would be swapped. */
  isCarriedBy({ target, headers }: RequestSummary): boolean {
    return (this.positions.includes('header') && this.isInAnyField(headers)) || this.inTarget(target) !== target;
  }

  /** Swaps the placeholder in a field's value, also inside Basic credentials. */
  inField(text: string): string {
    return this.positions.includes('header') ? this.#swappedInField(text) : text;
  }

  /** Whether a field holds the placeholder, wherever the policy would have it swapped. */
  isInAnyField(headers: readonly string[]): boolean {
    return headers.some((text, index) => index % 2 === 1 && this.#swappedInField(text) !== text);
  }

  inTarget(target: string): string {
    return this.#inUrl(partOf(target, 'path'), 'path') + this.#inUrl(partOf(target, 'query'), 'query');
  }

  #swappedInField(text: string): string {
    const swap = (plain: string) => plain.replaceAll(this.placeholder, () => this.value);
    const [, scheme, encoded = ''] = BASIC.exec(text) ?? [];
    const login = fromBase64(encoded);
    return scheme && login.includes(this.placeholder) ? scheme + toBase64(swap(login)) : swap(text);
  }

  #inUrl(part: string, position: 'path' | 'query'): string {
    if (!this.positions.includes(position)) return part;
    const value = position === 'path' ? toPathSegment(this.value) : encodeURIComponent(this.value);
    return part.replaceAll(this.placeholder, () => value).replaceAll(encodeURIComponent(this.placeholder), () => value);
  }
}

function partOf(target: string, part: 'path' | 'query'): string {
  const query = target.includes('?') ? target.indexOf('?') : target.length;
  return part === 'path' ? target.slice(0, query) : target.slice(query);
}
