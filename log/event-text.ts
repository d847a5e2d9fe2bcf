import { styleText } from 'node:util';
import { formatAuthority } from '../core/endpoint.ts';
import type { SettledEvent } from '../core/public-event.ts';
import { clip } from '../core/text/format.ts';
import { printable } from '../core/text/printable.ts';
import { REFUSAL_TEXT } from '../core/text/refusal-text.ts';
import type { Verdict } from '../core/vocabulary.ts';

const COMMAND_CHARACTERS = 80;
const COLOURS = { allow: 'green', deny: 'red', 'would-deny': 'yellow' } as const satisfies Record<Verdict, string>;

/** In the local time zone, as a person at this terminal reads a clock. */
export function clockTime(time: number): string {
  return new Date(time).toTimeString().slice(0, 8);
}

export function localDate(time: number): string {
  return new Date(time - new Date(time).getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
}

/** One inert line for a terminal. Colour appears only where standard output takes it, and carries nothing alone. */
export function eventText(event: SettledEvent, traffic?: string): string {
  const { time, verdict, origin, channel, count, process, client, source } = event;
  const who = process ? `${clip(process.command, COMMAND_CHARACTERS)} (pid ${process.pid})` : (client ?? source);
  return [
    paint('dim', clockTime(time)),
    paint(COLOURS[verdict], verdict.padEnd(5)),
    origin.padEnd(7),
    channel.padEnd(7),
    paint('bold', printable(destinationOf(event))) + (count > 1 ? ` ×${count}` : ''),
    printable(explanationOf(event)),
    traffic,
    who && paint('dim', printable(who)),
  ]
    .filter(Boolean)
    .join('  ');
}

export function paint(style: 'dim' | 'bold' | 'red' | 'green' | 'yellow', text: string): string {
  return process.stdout.isTTY && process.stdout.hasColors() ? styleText(style, text) : text;
}

function destinationOf({ channel, host, port, queryType, method, path, protocol }: SettledEvent): string {
  if (host === '') return '(no host)';
  if (channel === 'dns') return queryType ? `${host} ${queryType}` : host;
  const authority = port === undefined ? host : formatAuthority(host, port);
  if (channel === 'packet') return protocol ? `${authority} ${protocol}` : authority;
  return method ? `${method} ${authority}${clip(path ?? '', COMMAND_CHARACTERS)}` : authority;
}

function explanationOf(event: SettledEvent): string {
  const { reason, rule, detail, sni, address, host, searchSuffix, ended, status, step } = event;
  if (searchSuffix !== undefined) return `an allowed name, tried under the search suffix ${searchSuffix}`;
  const needsCause = reason !== 'listed';
  const particulars = [
    detail,
    sni && `SNI ${sni}`,
    needsCause && address !== host && address,
    needsCause && rule,
  ].filter(Boolean);
  const cause = [needsCause && REFUSAL_TEXT[reason], particulars.join(', ')].filter(Boolean).join(': ');
  const wanted =
    event.package && [event.package.ecosystem, event.package.name, event.package.version].filter(Boolean).join(' ');
  return [
    status,
    cause,
    wanted,
    event.secret && `secret ${event.secret}`,
    step && `step ${step}`,
    ended !== 'closed' && ended,
  ]
    .filter(Boolean)
    .join('; ');
}
