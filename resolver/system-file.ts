import { readFileSync, statSync } from 'node:fs';

/** Soon enough for a laptop that changes networks, and rare enough to cost nothing. */
const RECHECK_MS = 2000;

/** A file of the system's, parsed when first needed and again after it changes. One that cannot be read is empty. */
export class SystemFile<Content> {
  readonly #path: string;
  readonly #parse: (text: string) => Content;
  #loaded: { version: string; content: Content } | undefined;
  #checkedAt = 0;

  constructor(path: string, parse: (text: string) => Content) {
    this.#path = path;
    this.#parse = parse;
  }

  read(now: number): Content {
    if (this.#loaded && now - this.#checkedAt < RECHECK_MS) return this.#loaded.content;
    this.#checkedAt = now;
    try {
      const { ino, mtimeMs, size } = statSync(this.#path);
      const version = `${ino} ${mtimeMs} ${size}`;
      if (this.#loaded?.version !== version) {
        this.#loaded = { version, content: this.#parse(readFileSync(this.#path, 'utf8')) };
      }
    } catch {
      // What was last read stays: the file may be missing for a moment, or descriptors may have run out.
      this.#loaded ??= { version: 'unread', content: this.#parse('') };
    }
    return this.#loaded.content;
  }
}

/** The words of each line, without comments. */
export function wordsByLine(text: string): string[][] {
  return text.split('\n').map((line) => line.replace(/[#;].*/s, '').match(/\S+/g) ?? []);
}
