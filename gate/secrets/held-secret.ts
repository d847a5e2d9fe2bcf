import type { Secret, SecretPosition } from '../../policy/secrets.ts';
import type { RequestSummary } from '../attempt.ts';

export const BASIC = /^(Basic +)([A-Za-z0-9+/]+={0,2})$/i;
/** Shorter base64 would be found by chance in other data. */
const LEAST_ENCODED_CHARACTERS = 12;

const toBase64 = (bytes: string) => Buffer.from(bytes, 'latin1').toString('base64');
const fromBase64 = (text: string) => Buffer.from(text, 'base64').toString('latin1');
const toBytes = (text: string) => Buffer.from(text).toString('latin1');
const toPathSegment = (text: string) => encodeURIComponent(text).replaceAll('%3A', ':');

/** The base64 characters that stand for these bytes alone, where `offset` other bytes come before them. */
function base64Core(bytes: string, offset: number): string {
  const encoded = toBase64('\0'.repeat(offset) + bytes);
  return encoded.slice(Math.ceil((offset * 4) / 3), Math.floor(((offset + bytes.length) * 4) / 3));
}

/** A secret with its placeholder, in each of the spellings that requests and replies use. */
export class HeldSecret {
  readonly name: string;
  readonly value: string;
  readonly file: string | undefined;
  readonly placeholder: string;
  readonly positions: readonly SecretPosition[];
  /** Each spelling of the value with the same spelling of the placeholder. */
  readonly echoes: [string, string][];

  constructor({ name, value, file, in: positions }: Secret, placeholder: string) {
    this.file = file;
    this.name = name;
    this.value = value;
    this.placeholder = placeholder;
    this.positions = positions;
    const inJson = (text: string) => toBytes(JSON.stringify(text).slice(1, -1));
    const spellings = [
      encodeURIComponent,
      toPathSegment,
      (text: string) => inJson(text).replaceAll('/', '\\/'),
      inJson,
      toBytes,
    ];
    const cores = [0, 1, 2].map((offset): [string, string] => [
      base64Core(toBytes(value), offset),
      base64Core(placeholder, offset),
    ]);
    this.echoes = [
      ...spellings.map((spell): [string, string] => [spell(value), spell(placeholder)]),
      ...cores.filter(([core]) => core.length >= LEAST_ENCODED_CHARACTERS),
    ];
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
    const swap = (plain: string) => plain.replaceAll(this.placeholder, () => toBytes(this.value));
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
