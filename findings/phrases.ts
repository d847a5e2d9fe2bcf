// The parts that the sentences of all findings share.
import type { Severity } from '../core/finding.ts';
import { formatList } from '../core/text/format.ts';
import type { Origin } from '../core/vocabulary.ts';
import type { EventGroup } from './event-group.ts';

const NAMED_IN_A_SENTENCE = 3;

export const SUBJECT: Record<Origin, string> = {
  runtime: 'The runtime, not the agent,',
  agent: 'The agent',
  unknown: 'Something of unknown origin',
};

const WHEN = { startup: ' at start-up', both: ' at start-up and later', later: '' };
const WHEN_REPEATED = { startup: ' at every start', both: ' at every start and later', later: ' after every start' };

export function when({ phase, isAtEveryStart, origin }: EventGroup): string {
  if (isAtEveryStart && origin !== 'agent') return WHEN_REPEATED[phase ?? 'later'];
  return phase ? WHEN[phase] : '';
}

/** "The agent tried to `action` at start-up, and was let through." That it then worked, outgate cannot see. */
export function tried(group: EventGroup, action: string, because?: string): string {
  const outcome = group.passed === 0 ? '' : `, and was ${group.passedAll ? '' : 'partly '}let through`;
  return `${SUBJECT[group.origin]} tried to ${action}${when(group)}${outcome}${because ? `: ${because}` : ''}.`;
}

export function listSome(items: Iterable<string>, most = NAMED_IN_A_SENTENCE): string {
  const all = [...items];
  // "and 1 more" is no shorter than the name it hides.
  return formatList(all, all.length === most + 1 ? all.length : most);
}

/** What got through matters more than what was stopped. */
export function raisedIfPassed({ passed }: EventGroup, severity: 'low' | 'medium'): Severity {
  if (passed === 0) return severity;
  return severity === 'low' ? 'medium' : 'high';
}
