// The path matcher against plain models of it, and of the servers that it has to agree with.
import { posix } from 'node:path';
import { unescape as decode } from 'node:querystring';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { matchesGlob } from '../../../policy/glob.ts';
import { mayReach, parsePathPattern, readingsOf, staysWithin } from '../../../policy/requests/path.ts';

const SEEDED = { seed: 3986, numRuns: 3000 };

const pathOf = (...segments) =>
  fc.array(fc.constantFrom(...segments), { minLength: 1, maxLength: 4 }).map((parts) => `/${parts.join('/')}`);
const pattern = pathOf('a', 'b', 'a*', '*b', '*', '**');

function plainlyMatches(pattern, path) {
  const part = (segment) => ({ '**': '(?:/[^/]*)*', '*': '/[^/]+' })[segment] ?? `/${segment.replaceAll('*', '[^/]*')}`;
  return new RegExp(`^${pattern.split('/').slice(1).map(part).join('')}$`).test(path);
}

test('an ordinary path is matched as the pattern reads, by allow and deny rules alike', () => {
  fc.assert(
    fc.property(pattern, pathOf('a', 'b', 'ab', 'c'), (text, path) => {
      const [patterns, readings] = [[parsePathPattern(text)], readingsOf(`${path}?x=/a`)];
      const expected = plainlyMatches(text, path);
      expect([staysWithin(patterns, readings), mayReach(patterns, readings)]).toEqual([expected, expected]);
    }),
    SEEDED,
  );
});

const SERVERS = [
  (path) => posix.normalize(decode(path)),
  (path) => posix.normalize(decode(decode(path))),
  (path) => posix.normalize(decode(path.replace(/;[^/]*/g, ''))),
  (path) => posix.normalize(decode(path).replaceAll('\\', '/')),
  (path) => URL.canParse(path, 'http://a.test') && decode(new URL(path, 'http://a.test').pathname),
];
const PIECES = ['a', 'b', 'a', 'b', '/', '/', '/', '.', '%2e', '%2f', '%5c', '\\', ';', '%3b', '%25', '2e', '%61', '#'];
const trickPath = fc.array(fc.constantFrom(...PIECES), { maxLength: 8 }).map((pieces) => `/${pieces.join('')}`);

test('no server serves an allowed path outside its rule, or a path that was not denied inside a deny rule', () => {
  const seen = { allowed: 0, notDenied: 0 };
  fc.assert(
    fc.property(pattern, trickPath, (text, path) => {
      const [patterns, readings] = [[parsePathPattern(text)], readingsOf(path)];
      const served = SERVERS.flatMap((serve) => serve(path) || []).map((served) => plainlyMatches(text, served));
      if (staysWithin(patterns, readings)) {
        seen.allowed++;
        expect(served).not.toContain(false);
      }
      if (!mayReach(patterns, readings)) {
        seen.notDenied++;
        expect(served).not.toContain(true);
      }
    }),
    { ...SEEDED, numRuns: 10_000 },
  );
  expect(Math.min(seen.allowed, seen.notDenied)).toBeGreaterThan(300);
});

test('a glob matches as its regular expression does', () => {
  const text = (...units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 8 });
  fc.assert(
    fc.property(text('a', 'b', '*'), text('a', 'b', '*'), (glob, text) => {
      expect(matchesGlob(glob, text)).toBe(new RegExp(`^${glob.replaceAll('*', '.*')}$`).test(text));
    }),
    SEEDED,
  );
});

test('a path that would make a regular expression backtrack for hours is decided', () => {
  const patterns = [parsePathPattern(`${'/**/a'.repeat(8)}/${'*a'.repeat(8)}b`)];
  expect(staysWithin(patterns, readingsOf(`${'/a'.repeat(2000)}/${'a'.repeat(2000)}`))).toBe(false);
});
