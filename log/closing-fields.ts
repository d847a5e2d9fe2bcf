import type { DecisionEvent, Outcome } from '../core/event.ts';

/** How a connection ended, and enough of its decision to find that again. It has no `verdict`, so no query counts it twice. */
export function closingFields(event: DecisionEvent, outcome: Outcome) {
  const { run, channel, host, port, method, path, origin, category, client, process } = event;
  return { run, channel, host, port, method, path, origin, category, client, pid: process?.pid, ...outcome };
}
