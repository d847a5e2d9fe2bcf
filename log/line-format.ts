import type { DecisionEvent, Outcome } from '../core/event.ts';
import type { Finding } from '../core/finding.ts';

/** Each method gives whole lines with their newlines, or nothing for what this format leaves out. */
export interface LineFormat {
  decision(event: DecisionEvent): string | undefined;
  closed(event: DecisionEvent, outcome: Outcome): string | undefined;
  finding(finding: Finding): string;
  notice(level: 'info' | 'warn', text: string): string;
}

/** How a connection ended, and enough of its decision to find that again. It has no `verdict`, so no query counts it twice. */
export function closingFields(event: DecisionEvent, outcome: Outcome) {
  const { run, channel, host, port, method, path, origin, category, client, process } = event;
  return { run, channel, host, port, method, path, origin, category, client, pid: process?.pid, ...outcome };
}
