// Thresholds as people type them. Whatever has one meaning is accepted; whatever has two is refused with a fix.
import { UsageError } from '../errors.ts';

export type QuantityKind = 'count' | 'bytes' | 'ms' | 'percent';

const SIZE_UNITS = [...'kmgt'].flatMap((prefix, index): [string, number][] => [
  [`${prefix}b|${['kilo', 'mega', 'giga', 'tera'][index]}bytes?`, 1000 ** (index + 1)],
  [`${prefix}ib?`, 1024 ** (index + 1)],
]);

/** The spellings of each unit, and its worth. */
const UNITS: Record<QuantityKind, [spellings: string, worth: number][]> = {
  count: [],
  bytes: [['b|bytes?', 1], ...SIZE_UNITS],
  ms: [
    ['ms|msecs?|milliseconds?', 1],
    ['s|secs?|seconds?', 1000],
    ['m|mins?|minutes?', 60_000],
    ['h|hrs?|hours?', 3_600_000],
    ['d|days?', 86_400_000],
    ['w|weeks?', 604_800_000],
  ],
  percent: [
    ['%|percent', 1],
    ['cores?', 100],
  ],
};

const EXAMPLES: Record<QuantityKind, (amount?: string) => string> = {
  count: () => 'a whole number, such as 0',
  bytes: (amount = '200') => `${amount}MB or ${amount}MiB`,
  ms: (amount = '15') => `${amount}s, ${amount}ms or ${amount}min`,
  percent: (amount = '250') => `${amount}%, where 100% is one core`,
};

const TERM = /(\d[\d.,]*|\.\d+)\s*([a-z%]*)\s*/gy;
const THOUSANDS = /^[1-9]\d{0,2}(?:,\d{3})+$/;

function readNumber(digits: string, kind: QuantityKind): number {
  if (!THOUSANDS.test(digits)) return Number(digits.replace(',', '.'));
  const whole = digits.replaceAll(',', '');
  if (kind === 'count' || digits.split(',').length > 2) return Number(whole);
  throw new UsageError(`${digits} can be read in two ways. Write ${whole} or ${digits.replace(',', '.')}.`);
}

/** In bytes, milliseconds or percent. A number without a unit is a count or zero, unless `bareWorth` gives it one. */
export function parseQuantity(
  written: string,
  kind: QuantityKind,
  bareWorth = kind === 'count' ? 1 : undefined,
): number {
  const text = written.normalize('NFKC').trim().toLowerCase();
  const terms = [...text.matchAll(TERM)];
  const wrong = (cause: string, amount?: string) =>
    new UsageError(`"${written}" ${cause}. Write ${EXAMPLES[kind](amount)}.`);
  const noun = { count: 'a count', bytes: 'a size', ms: 'a duration', percent: 'a share of CPU' }[kind];
  const isWhole = text !== '' && terms.map(([term]) => term).join('') === text;
  // Only a duration comes in parts, as in 1m30s.
  if (!isWhole || (terms.length > 1 && kind !== 'ms')) throw wrong(`is not ${noun}`);

  let sum = 0;
  for (const [, digits = '', unit = ''] of terms) {
    const amount = readNumber(digits, kind);
    const named = UNITS[kind].find(([spellings]) => new RegExp(`^(?:${spellings})$`).test(unit))?.[1];
    const worth = unit === '' ? (amount === 0 ? 1 : bareWorth) : named;
    if (Number.isNaN(amount) || (kind === 'count' && (!Number.isInteger(amount) || /\.\d{3}/.test(digits))))
      throw wrong(`is not ${noun}`);
    if (worth === undefined)
      throw wrong(unit === '' ? 'has no unit' : `has a unit that is unknown or ambiguous for ${noun}`, digits);
    sum += amount * worth;
  }
  // 1.1 times 1000 is not quite 1100, and a measure that meets its limit exactly must pass.
  return Number(sum.toPrecision(15));
}
