// A tool's input is compared with command lines and host names word by word. Only hashes of the words are kept.

export type Words = ReadonlySet<number>;

const WORD = /\w(?:[\w.-]*\w)?/g;
export const MAX_WORDS = 512;
const MAX_SCANNED_LENGTH = 16 * 1024;

export const NO_WORDS: Words = new Set();

export function wordsOf(text: string): Words {
  const words = new Set<number>();
  for (const [word] of text.slice(0, MAX_SCANNED_LENGTH).toLowerCase().matchAll(WORD)) {
    if (words.add(hashOf(word)).size >= MAX_WORDS) break;
  }
  return words;
}

export function hasWord(words: Words, word: string): boolean {
  return words.has(hashOf(word));
}

/** False where `part` is empty, which would otherwise fit anything. */
export function hasAll(words: Words, part: Words): boolean {
  if (part.size === 0 || part.size > words.size) return false;
  for (const word of part) if (!words.has(word)) return false;
  return true;
}

/** FNV-1a, with its high bits folded into the low ones. */
export function hashOf(word: string): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < word.length; index++) hash = Math.imul(hash ^ word.charCodeAt(index), 0x01000193);
  return hash ^ (hash >>> 16);
}
