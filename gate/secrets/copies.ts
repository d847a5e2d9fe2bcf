// Finds copies of a secret in settings. Tools keep credentials encoded as they will send them: git, npm and Docker in
// base64, and pip inside a URL.
import { Replacer } from './replacer.ts';
import { base64CoresOf, echoesOf, fromBase64, toBase64 } from './spellings.ts';

/** A shorter value would be found by chance in unrelated text. It is replaced only where it stands alone. */
const LEAST_SEARCHED_LENGTH = 8;
const BASE64_WORD = /[A-Za-z0-9+/]+={0,2}/g;

interface Swap {
  value: string;
  placeholder: string;
}

type Mask = (text: string) => string;

const inUtf16 = (text: string) => Buffer.from(text, 'utf16le').toString('latin1');

/** Returns a function that puts placeholders in place of these values, in a form that the tools can still use. */
export function copyMasker(secrets: readonly Swap[]): Mask {
  // One value may be the start of another.
  const masks = secrets.toSorted((a, b) => b.value.length - a.value.length).map(maskFor);
  return (text) => masks.reduce((masked, mask) => mask(masked), text);
}

function maskFor({ value, placeholder }: Swap): Mask {
  if (value.length < LEAST_SEARCHED_LENGTH) {
    return (text) => (text.trim() === value ? text.replace(value, placeholder) : text);
  }
  const cores = base64CoresOf(value);
  const spellings = new Replacer([...echoesOf(value, placeholder), [inUtf16(value), inUtf16(placeholder)]]);
  const escaped = escapedByHand(value);
  // The value shares base64 characters with its neighbours, such as a user name, so the whole word is encoded anew.
  const encodeAnew = (word: string) => {
    const plain = fromBase64(word);
    return plain.includes(value) ? toBase64(plain.replaceAll(value, placeholder)) : word;
  };
  return (text) => {
    const hasBase64 = cores.some((core) => text.includes(core));
    return spellings.replace(hasBase64 ? text.replace(BASE64_WORD, encodeAnew) : text).replace(escaped, placeholder);
  };
}

/** A person who writes a value into a URL or a script escapes only the characters that caused trouble. */
function escapedByHand(value: string): RegExp {
  const anyWay = (character: string) => {
    const code = character.charCodeAt(0).toString(16);
    return String.raw`(?:%${code}|%${code.toUpperCase()}|\\?\x${code})`;
  };
  return new RegExp(value.replace(/[^A-Za-z0-9]/g, anyWay), 'g');
}
