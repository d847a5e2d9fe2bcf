import { Transform } from 'node:stream';

/** A message of an interactive stream may end by chance in so few of a secret's first bytes, and must not wait. */
const NEVER_WITHHELD = 3;

/** Only in `text` may a replacement change a length. In an `interactive` stream the peer may be waiting for an ending. */
export type StreamKind = 'text' | 'binary' | 'interactive';

/** Takes the next chunk of a stream, and returns what can be passed on now. */
export type Convert = (chunk: Buffer, isLast: boolean) => Buffer;

export function streamOf(convert: Convert): Transform {
  const unlessEmpty = (bytes: Buffer) => (bytes.length > 0 ? bytes : undefined);
  return new Transform({
    transform: (chunk: Buffer, _encoding, done) => done(null, unlessEmpty(convert(chunk, false))),
    flush: (done) => done(null, unlessEmpty(convert(Buffer.alloc(0), true))),
  });
}

/** Replaces several texts at once, the longest first. Texts are bytes, one to a character, as Node gives headers. */
export class Replacer {
  readonly #replacements: ReadonlyMap<string, string>;
  readonly #sought: string[];
  readonly #pattern: RegExp;

  constructor(replacements: Iterable<readonly [string, string]>) {
    this.#replacements = new Map(replacements);
    this.#sought = [...this.#replacements.keys()].sort((a, b) => b.length - a.length);
    const alternatives = this.#sought.map((text) => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'));
    this.#pattern = new RegExp(alternatives.join('|') || '(?!)', 'g');
  }

  get longest(): number {
    return this.#sought[0]?.length ?? 0;
  }

  get keepsLength(): boolean {
    return [...this.#replacements].every(([from, to]) => from.length === to.length);
  }

  replace(text: string): string {
    return text.replace(this.#pattern, (found) => this.#replacements.get(found) ?? found);
  }

  /** Replaces in a stream, wherever its chunks are cut. Only an ending that may start a sought text waits for more. */
  converter(kind: StreamKind): Convert {
    let undecided = '';
    let alreadySent = 0;
    return (chunk, isLast) => {
      const [decided, rest] = this.#split(undecided + chunk.toString('latin1'), kind !== 'text', isLast);
      const early = kind === 'interactive' ? rest.slice(0, NEVER_WITHHELD) : '';
      const output = (decided + early).slice(alreadySent);
      [undecided, alreadySent] = [rest, Math.max(early.length, alreadySent - decided.length)];
      return Buffer.from(output, 'latin1');
    };
  }

  stream(kind: StreamKind): Transform {
    return streamOf(this.converter(kind));
  }

  /** Returns the part of the text that no later byte can change, with its replacements made, and the rest. */
  #split(text: string, keepsLength: boolean, isLast: boolean): [decided: string, rest: string] {
    let decided = '';
    let copied = 0;
    let open = isLast ? text.length : this.#openEnding(text, 0);
    for (const { 0: found, index } of text.matchAll(this.#pattern)) {
      if (index >= open) break;
      const replacement = this.#replacements.get(found) ?? '';
      decided += text.slice(copied, index);
      decided += keepsLength ? replacement.padEnd(found.length, '0').slice(0, found.length) : replacement;
      copied = index + found.length;
      if (copied > open) open = this.#openEnding(text, copied);
    }
    return [decided + text.slice(copied, open), text.slice(open)];
  }

  /** Where the longest ending starts that more bytes could make into a sought text. */
  #openEnding(text: string, from: number): number {
    for (let start = Math.max(from, text.length - this.longest + 1); start < text.length; start++) {
      const ending = text.slice(start);
      if (this.#sought.some((sought) => sought.length > ending.length && sought.startsWith(ending))) return start;
    }
    return text.length;
  }
}
