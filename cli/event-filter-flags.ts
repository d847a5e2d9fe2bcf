import type { Option } from 'commander';
import { UsageError } from '../core/errors.ts';
import { printable } from '../core/text/printable.ts';
import { parseQuantity } from '../core/text/quantity.ts';
import { CATEGORIES, CHANNELS, ORIGINS, REASONS, VERDICTS } from '../core/vocabulary.ts';
import { parseAuthority, parseHost } from '../policy/host.ts';
import type { Filter } from '../store/filter.ts';
import { flag, listFlag } from './flags.ts';

const CHOICES = { verdict: VERDICTS, origin: ORIGINS, reason: REASONS, category: CATEGORIES, channel: CHANNELS };

export type EventFilterFlags = Partial<
  Record<keyof typeof CHOICES | 'host' | 'client', string[]> &
    Record<'search' | 'since' | 'until', string> & { failed: boolean }
>;

export function eventFilterFlags(): Option[] {
  return [
    ...Object.entries(CHOICES).map(([name, values]) => listFlag(`--${name} <${name}>`, values.join(', '))),
    listFlag('--host <host>', 'a name or address; *.name for its subdomains, .name for both'),
    listFlag('--client <name>', 'a client that the policy names'),
    flag('--search <text>', 'text in the host, path, rule, evidence or any command'),
    flag('--failed', 'only allowed attempts that failed upstream'),
    flag('--since <time>', 'an ISO 8601 time, or how long ago, such as 10m'),
    flag('--until <time>', 'the same, for the end'),
  ];
}

export function filterOf(flags: EventFilterFlags): Filter {
  return {
    verdict: choices('verdict', flags.verdict, VERDICTS),
    origin: choices('origin', flags.origin, ORIGINS),
    reason: choices('reason', flags.reason, REASONS),
    category: choices('category', flags.category, CATEGORIES),
    channel: choices('channel', flags.channel, CHANNELS),
    ...destinations(flags.host ?? []),
    client: flags.client,
    search: flags.search,
    failed: flags.failed,
    from: flags.since === undefined ? undefined : parseTime(flags.since),
    to: flags.until === undefined ? undefined : parseTime(flags.until),
  };
}

/** A misspelt value would match nothing, which reads as "nothing happened". */
function choices<Value extends string>(
  name: string,
  given: string[] | undefined,
  values: readonly Value[],
): Value[] | undefined {
  return given?.map((text) => {
    const value = values.find((known) => known === text.toLowerCase());
    if (!value) throw new UsageError(`--${name} cannot be "${printable(text)}". Write one of: ${values.join(', ')}.`);
    return value;
  });
}

function destinations(given: string[]): Pick<Filter, 'host' | 'port'> {
  const parsed = given.map((text) => {
    const [, wildcard = '', rest = ''] = /^(?:https?:\/\/)?(\*?\.)?(.*?)\/?$/is.exec(text) ?? [];
    const bare = parseHost(rest);
    const { host, port } = bare ? { host: bare, port: undefined } : (parseAuthority(rest) ?? {});
    if (!host) throw new UsageError(`--host "${printable(text)}" is not a name or address. --search takes any text.`);
    return { host: wildcard + host.text, port };
  });
  const port = parsed[0]?.port;
  if (parsed.some((other) => other.port !== port)) throw new UsageError('Give every --host the same port, or none.');
  return { host: parsed.length > 0 ? parsed.map(({ host }) => host) : undefined, port };
}

function parseTime(text: string): number {
  const time = /^\d{4}-\d\d-\d\d/.test(text) ? timeAt(text) : Date.now() - ageOf(text);
  if (Number.isNaN(time))
    throw new UsageError(`"${printable(text)}" is not a time. Write 2026-03-01T12:00:00Z, or an age such as 10m.`);
  return time;
}

function timeAt(text: string): number {
  const date = text.slice(0, 10);
  // Date.parse alone would take February 30 for a day in March, and a bare date as UTC but a date and time as local.
  if (!new Date(date).toJSON()?.startsWith(date)) return Number.NaN;
  return Date.parse(text.includes(':') ? text : `${text}T00:00`);
}

function ageOf(text: string): number {
  try {
    return parseQuantity(text, 'ms');
  } catch {
    return Number.NaN;
  }
}
