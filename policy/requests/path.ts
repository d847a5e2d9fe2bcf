// Path rules. A request is forwarded byte for byte, and servers disagree on what `%2f`, `;x`, `//` or `\` mean. So a
// path is expanded into every reading that a server might give it. An allow rule must cover all of the readings, and a
// deny rule needs only one.
import { UsageError } from '../../core/errors.ts';
import { matchesGlob, matchesSequence } from '../glob.ts';

/** One character per byte, with the literal reading first. */
export type PathReadings = readonly [literal: string, ...others: string[]];

export interface PathPattern {
  readonly text: string;
  /** The segments of each reading, since a pattern may hold `%2f` or `;` as a path does. */
  readonly readings: readonly (readonly string[])[];
  /** The same in lower case and without a final slash, which many servers ignore. */
  readonly looseReadings: readonly (readonly string[])[];
}

/** Bounds on the work that one request can cause. A path past them counts as ambiguous. */
const MAX_READINGS = 32;
const MAX_UNUSUAL_LENGTH = 8192;

/** Most paths hold nothing that servers read differently. */
const PLAIN = /^(?!.*(?:\/\/|\.\/|\.$))\/[\w.~!$&'()+,=:@/-]*$/;
/** `..`, control bytes, `%uXXXX` and overlong UTF-8 can lead anywhere, and no ordinary client sends them. */
const AMBIGUOUS = /\/\.[. ]+(?:\/|$)|\/\.$|[^ -~\x80-\xff]|%u[\da-f]{4}|[\xc0\xc1]|\xe0[\x80-\x9f]|\xf0[\x80-\x8f]/i;
/** `/`, `\`, `;`, `?`, `#` and `%` change a path's structure when they are decoded. `*` would become a wildcard. */
const STRUCTURAL_ESCAPE = /%(?:2f|5c|3b|3f|23|25|2a)/i;
const ESCAPE = /%[\da-f]{2}/gi;
/** npm escapes the slash of a scoped name, and every registry reads it as a slash. */
const NPM_SCOPE = /(\/@[\w.~-]+)%2f/;

const toBytes = (text: string) => Buffer.from(text).toString('latin1');
const fromBytes = (bytes: string) => Buffer.from(bytes, 'latin1').toString();
const decodeEscape = (code: string) => String.fromCharCode(Number.parseInt(code.slice(1), 16));

/** What one server or another does to a path, in any order and any number of times. */
const REWRITES: ((path: string) => string)[] = [
  (path) => path.replace(ESCAPE, (code) => (/%2a/i.test(code) ? code : decodeEscape(code))),
  (path) => path.replace(/;[^/]*/g, ''), // Servlet containers drop path parameters.
  (path) => path.replace(/[;?#].*/, ''), // A proxy may decode the path before the origin parses it.
  (path) => path.replaceAll('\\', '/'),
  (path) => path.replace(/\/{2,}/g, '/'),
  (path) => path.replace(/\/\.(?=\/)/g, ''), // apt sends `/./` to a flat repository.
  (path) => path.replace(/^\/\/+[^/]*\/?/, '/'), // A URL parser takes `//name` for a host.
  (path) => path.replace(/(?<![. ])[. ]+(?=\/|$)/g, ''), // Windows drops final dots and spaces.
  (path) => toBytes(fromBytes(path).normalize('NFKC')),
  // At a malformed escape, lenient decoders such as Node's keep only each character's low byte: U+202E becomes a dot.
  (path) => (/%(?![0-7][\da-f])/i.test(path) ? Buffer.from(fromBytes(path), 'latin1').toString('latin1') : path),
];

/** The readings of a request target's path, or nothing if it is ambiguous: a server could take it for any path. */
export function readingsOf(target: string): PathReadings | undefined {
  const query = target.indexOf('?');
  const path = query < 0 ? target : target.slice(0, query);
  if (PLAIN.test(path)) return [path];
  return expand((/[\u0100-\uffff]/.test(path) ? toBytes(path) : path).replaceAll('*', '%2a'));
}

function expand(path: string): PathReadings | undefined {
  if (!path.startsWith('/') || path.length > MAX_UNUSUAL_LENGTH) return undefined;
  const literal = path
    .replace(ESCAPE, (code) => (STRUCTURAL_ESCAPE.test(code) ? code.toLowerCase() : decodeEscape(code)))
    .replace(NPM_SCOPE, '$1/');
  const readings = new Set([literal]);
  for (const reading of readings) {
    if (AMBIGUOUS.test(reading) || readings.size > MAX_READINGS || reading.length > MAX_UNUSUAL_LENGTH)
      return undefined;
    for (const rewrite of REWRITES) readings.add(rewrite(reading));
  }
  return [literal, ...[...readings].slice(1)];
}

/** Throws a `UsageError` that names the cause and the fix. */
export function parsePathPattern(written: string): PathPattern {
  const text = written.trim();
  // A query or a URL's credentials may be secrets, so these two messages do not repeat the text.
  if (/[?#]/.test(text)) throw new UsageError('A path cannot hold "?" or "#": the query is no part of it.');
  if (/^\w+:\/\//.test(text))
    throw new UsageError('A path cannot be a URL. Write what follows the host, such as /v1/**.');
  if (!/^\/(?!\/)/.test(text)) {
    throw new UsageError(`The path "${text}" must start with one slash. Write /${text.replace(/^[\^/]+/, '')}.`);
  }
  if (/[^/]\*\*|\*\*[^/]/.test(text)) {
    throw new UsageError(`In "${text}", ** must be a whole segment. Write * for part of one, or /** for any depth.`);
  }
  if (/[{}]|[,\s]\s*\//.test(text)) {
    throw new UsageError(`"${text}" is not one path. Write * for a segment that varies, and list each path by itself.`);
  }
  const readings = expand(toBytes(text));
  if (!readings)
    throw new UsageError(`The path "${text}" holds "..", a final "." or a control character, so nothing fits it.`);
  return { text, readings: readings.map(segmentsOf), looseReadings: readings.map(looseSegmentsOf) };
}

/** For allow rules: whether the path stays within the patterns, however a server reads it. */
export function staysWithin(patterns: readonly PathPattern[], readings: PathReadings | undefined): boolean {
  if (!readings) return false;
  const literal = segmentsOf(readings[0]);
  const fitting = patterns.filter(({ readings: [pattern = []] }) => matches(pattern, literal));
  if (fitting.length === 0) return false;
  const others = readings.slice(1).map(segmentsOf);
  return others.every((other) => fitting.some(({ readings }) => readings.some((pattern) => matches(pattern, other))));
}

/** For deny rules: whether some server might read the path as one of the patterns. */
export function mayReach(patterns: readonly PathPattern[], readings: PathReadings | undefined): boolean {
  if (!readings) return true;
  return readings
    .map(looseSegmentsOf)
    .some((path) => patterns.some(({ looseReadings }) => looseReadings.some((pattern) => matches(pattern, path))));
}

/** Whether every path that fits `narrow` fits `wide`, as far as a comparison of their segments shows. */
export function includesPattern(wide: PathPattern, narrow: PathPattern): boolean {
  const fits = (part: string, segment: string) => segment !== '**' && fitsSegment(part, segment);
  return matchesSequence(wide.readings[0] ?? [], narrow.readings[0] ?? [], '**', fits);
}

function segmentsOf(path: string): string[] {
  return path.split('/').slice(1);
}

function looseSegmentsOf(path: string): string[] {
  return segmentsOf(path.toLowerCase().replace(/\/$/, ''));
}

function matches(pattern: readonly string[], path: readonly string[]): boolean {
  return matchesSequence(pattern, path, '**', fitsSegment);
}

/** `/items/*` stands for an item, and not for the listing at `/items/`. */
function fitsSegment(part: string, segment: string): boolean {
  return segment ? matchesGlob(part, segment) : !part;
}
