// The ways in which a value is written in requests, and in which servers write it when they repeat it.

/** Shorter base64 would be found by chance in other data. */
const LEAST_ENCODED_CHARACTERS = 12;
const HTML_ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;', "'": '&#39;' };
const BASE64_OFFSETS = [0, 1, 2];

export const toBase64 = (bytes: string) => Buffer.from(bytes, 'latin1').toString('base64');
export const fromBase64 = (text: string) => Buffer.from(text, 'base64').toString('latin1');
export const toPathSegment = (text: string) => encodeURIComponent(text).replaceAll('%3A', ':');

const inJson = (text: string) => JSON.stringify(text).slice(1, -1);
const codeOf = (character: string) => character.charCodeAt(0).toString(16).padStart(4, '0');
const inHtml = (text: string) => text.replace(/[&<>"']/g, (found) => HTML_ENTITIES[found] ?? found);
/** Most languages escape all that RFC 3986 reserves, and JavaScript does not. */
const inStrictUrl = (text: string) =>
  encodeURIComponent(text).replace(/[!'()*]/g, (found) => `%${codeOf(found).slice(2).toUpperCase()}`);

/** Encoders differ in which characters they escape. */
const SPELLINGS: ((text: string) => string)[] = [
  (text) => text,
  encodeURIComponent,
  toPathSegment,
  inStrictUrl,
  (text) => inStrictUrl(text).replaceAll('%2F', '/'), // Python
  (text) => inStrictUrl(text).replaceAll('%20', '+'), // A query in Go or Python
  (text) => encodeURIComponent(text).replace(/%../g, (escaped) => escaped.toLowerCase()), // .NET
  (text) => new URLSearchParams({ '': text }).toString().slice(1), // A form
  inJson,
  (text) => inJson(text).replaceAll('/', '\\/'), // PHP
  (text) => inJson(text).replace(/[<>&]/g, (found) => `\\u${codeOf(found)}`), // Go
  (text) => inJson(text).replace(/[<>&=']/g, (found) => `\\u${codeOf(found)}`), // Gson
  (text) => inJson(text).replace(/[<>&+'`]/g, (found) => `\\u${codeOf(found).toUpperCase()}`), // .NET
  inHtml,
  (text) => inHtml(text).replaceAll('&#39;', '&#x27;'), // Python
  (text) => inHtml(text).replaceAll('&quot;', '&#34;'), // Go, Jinja
];

/** The base64 characters that stand for these bytes alone, where `offset` other bytes come before them. */
function base64Core(bytes: string, offset: number, alphabet: 'base64' | 'base64url'): string {
  const encoded = Buffer.from('\0'.repeat(offset) + bytes, 'latin1').toString(alphabet);
  return encoded.slice(Math.ceil((offset * 4) / 3), Math.floor(((offset + bytes.length) * 4) / 3));
}

/** Any base64 that holds the value holds one of these. */
export function base64CoresOf(value: string): string[] {
  return BASE64_OFFSETS.map((offset) => base64Core(value, offset, 'base64'));
}

/** Each distinct spelling of the value, with the same spelling of the placeholder. */
export function echoesOf(value: string, placeholder: string): [string, string][] {
  const spell = (write: (text: string) => string): [string, string] => [write(value), write(placeholder)];
  const cores = (['base64url', 'base64'] as const)
    .flatMap((alphabet) => BASE64_OFFSETS.map((offset) => spell((text) => base64Core(text, offset, alphabet))))
    .filter(([core]) => core.length >= LEAST_ENCODED_CHARACTERS);
  // Where several spellings of the value are the same, the last stands, so the plain one comes last.
  const plain = SPELLINGS.toReversed().map(spell);
  return [...new Map([...cores, ...plain])];
}
