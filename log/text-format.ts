import type { DecisionEvent, Outcome } from '../core/event.ts';
import type { Finding } from '../core/finding.ts';
import { withOutcome } from '../core/public-event.ts';
import { printable } from '../core/text/printable.ts';
import { UPSTREAM_FAILURES } from '../core/vocabulary.ts';
import { clockTime, eventText, paint } from './event-text.ts';
import type { LineFormat } from './line-format.ts';

/** For a person who watches: refusals, upstream failures and findings, and nothing of what simply worked. */
export const TEXT_FORMAT: LineFormat = {
  decision: (event: DecisionEvent) => (event.verdict === 'allow' ? undefined : `${eventText(event)}\n`),

  closed: (event: DecisionEvent, outcome: Outcome) =>
    UPSTREAM_FAILURES.some((failure) => failure === outcome.ended)
      ? `${eventText(withOutcome(event, outcome))}\n`
      : undefined,

  finding: ({ summary, fix }: Finding) =>
    `${now()}  ${paint('yellow', 'found')}  ${printable(summary)} ${printable(fix)}\n`,

  notice: (level, text) =>
    `${now()}  ${level === 'warn' ? paint('yellow', 'warn ') : 'note '}  ${printableLines(text)}\n`,
};

export function printableLines(text: string): string {
  return text.split('\n').map(printable).join('\n  ');
}

function now(): string {
  return paint('dim', clockTime(Date.now()));
}
