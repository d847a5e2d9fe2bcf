import { now } from '../core/clock.ts';
import type { DecisionEvent, Outcome } from '../core/event.ts';
import type { Finding } from '../core/finding.ts';
import { withOutcome } from '../core/public-event.ts';
import { printable } from '../core/text/printable.ts';
import { UPSTREAM_FAILURES } from '../core/vocabulary.ts';
import { clockTime, eventText, paint } from './event-text.ts';
import type { LineFormat } from './line-format.ts';

/** The format for a terminal. It shows refusals, upstream failures and findings, and leaves out what worked. */
export const TEXT_FORMAT: LineFormat = {
  decision: (event: DecisionEvent) => (event.verdict === 'allow' ? undefined : `${eventText(event)}\n`),

  closed: (event: DecisionEvent, outcome: Outcome) =>
    UPSTREAM_FAILURES.some((failure) => failure === outcome.ended)
      ? `${eventText(withOutcome(event, outcome))}\n`
      : undefined,

  finding: ({ summary, fix }: Finding) =>
    `${timeOfDay()}  ${paint('yellow', 'found')}  ${printable(summary)} ${printable(fix)}\n`,

  notice: (level, text) =>
    `${timeOfDay()}  ${level === 'warn' ? paint('yellow', 'warn ') : 'note '}  ${printableLines(text)}\n`,
};

export function printableLines(text: string): string {
  return text.split('\n').map(printable).join('\n  ');
}

function timeOfDay(): string {
  return paint('dim', clockTime(now()));
}
