import { Transform } from 'node:stream';

/** A message of a framed protocol may end by chance in so few of a secret's first bytes, and must not wait for more. */
const NEVER_WITHHELD = 3;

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

  get keepsLength(): boolean {
    return [...this.#replacements].every(([from, to]) => from.length === to.length);
  }

  replace(text: string): string {
    return text.replace(this.#pattern, (found) => this.#replacements.get(found) ?? found);
  }

  /**
   * Replaces in a stream, wherever its chunks are cut. Only an ending that may be the start of a sought text waits for
   * the next chunk. Where the stream `isFramed` by lengths, as WebSocket and gRPC are, no length changes.
   */
  stream(isFramed: boolean): Transform {
    let undecided = '';
    let alreadySent = 0;
    const convert = (chunk: string, isLast: boolean): Buffer | undefined => {
      const [decided, rest] = this.#split(undecided + chunk, isFramed, isLast);
      const early = isFramed ? rest.slice(0, NEVER_WITHHELD) : '';
      const output = (decided + early).slice(alreadySent);
      [undecided, alreadySent] = [rest, Math.max(early.length, alreadySent - decided.length)];
      return output ? Buffer.from(output, 'latin1') : undefined;
    };
    return new Transform({
      transform: (chunk: Buffer, _encoding, done) => done(null, convert(chunk.toString('latin1'), false)),
      flush: (done) => done(null, convert('', true)),
    });
  }

  /** Returns the part of the text that no later byte can change, with its replacements made, and the rest. */
  #split(text: string, isFramed: boolean, isLast: boolean): [decided: string, rest: string] {
    let decided = '';
    let copied = 0;
    let open = isLast ? text.length : this.#openEnding(text, 0);
    for (const { 0: found, index } of text.matchAll(this.#pattern)) {
      if (index >= open) break;
      const replacement = this.#replacements.get(found) ?? '';
      decided += text.slice(copied, index);
      decided += isFramed ? replacement.padEnd(found.length, '0').slice(0, found.length) : replacement;
      copied = index + found.length;
      if (copied > open) open = this.#openEnding(text, copied);
    }
    return [decided + text.slice(copied, open), text.slice(open)];
  }

  /** Where the longest ending starts that more bytes could make into a sought text. */
  #openEnding(text: string, from: number): number {
    const longest = this.#sought[0]?.length ?? 0;
    for (let start = Math.max(from, text.length - longest + 1); start < text.length; start++) {
      const ending = text.slice(start);
      if (this.#sought.some((sought) => sought.length > ending.length && sought.startsWith(ending))) return start;
    }
    return text.length;
  }
}
