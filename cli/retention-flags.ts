import { InvalidArgumentError, type Option } from 'commander';
import { parseQuantity } from '../core/text/quantity.ts';
import type { RetentionLimits } from '../store/write/retention.ts';
import { flag } from './flags.ts';

const LIMITS = {
  ms: { byDefault: '30d', least: '1s', examples: '90d, 12h or 30min' },
  bytes: { byDefault: '1GB', least: '1MB', examples: '2GB or 500MiB' },
};

export interface RetentionFlags {
  keepFor?: number;
  keepSize?: number;
}

export function retentionFlags(): Option[] {
  return [
    limitFlag('--keep-for <duration>', 'how long the store keeps events, or "unlimited"', 'ms'),
    limitFlag('--keep-size <size>', 'how large the store may grow, or "unlimited"', 'bytes'),
  ];
}

export function retentionOf({ keepFor, keepSize }: RetentionFlags): RetentionLimits {
  return { maxAgeMs: keepFor, maxBytes: keepSize };
}

/** A wrong guess deletes runs. So zero is refused, which may mean "keep nothing" or "no limit", and so is `6m`. */
function limitFlag(syntax: string, description: string, kind: keyof typeof LIMITS): Option {
  const { byDefault, least, examples } = LIMITS[kind];
  const refusal = (cause: string) => new InvalidArgumentError(`${cause} Write ${examples}, or "unlimited".`);
  const read = (text: string): number => {
    try {
      return parseQuantity(text, kind);
    } catch {
      throw refusal('It needs a number and a unit that has one meaning.');
    }
  };
  const parse = (text: string): number => {
    if (text.trim().toLowerCase() === 'unlimited') return Number.MAX_SAFE_INTEGER;
    if (kind === 'ms' && /^[\d.,\s]+m\s*$/i.test(text)) throw refusal('"m" may be minutes or months.');
    const limit = read(text);
    if (limit < read(least)) throw refusal(`The least is ${least}.`);
    return limit;
  };
  const help = `${description} (default: ${byDefault}, which spares runs with a name or criteria)`;
  return flag(syntax, help).argParser(parse);
}
