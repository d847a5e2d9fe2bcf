import type { Run } from '../../core/run.ts';
import { formatCount, plural } from '../../core/text/format.ts';
import { ORIGINS } from '../../core/vocabulary.ts';
import type { BlindSpot, Report } from '../model/report.ts';
import { attempts } from '../wording.ts';

/** What is peculiar to this run comes first, and what holds for every run last. */
export function blindSpotsOf(run: Run, report: Omit<Report, 'blindSpots'>): BlindSpot[] {
  const { totals, destinations, eventsNotListed, timeline, turns, modelCalls, notInspected } = report;
  const all = ORIGINS.reduce((count, origin) => count + attempts(totals[origin]), 0);
  const unknown = attempts(totals.unknown);
  const unnamed = destinations.reduce(
    (count, row) => count + (row.host.startsWith('*') ? row.count : 0),
    eventsNotListed,
  );

  const spots: Record<string, string | false> = {
    'not-isolated':
      !run.isolated &&
      'Traffic that went around outgate. The run was not isolated, so a client that ignored the proxy left no trace.',
    'no-traffic': all === 0 && 'Any traffic at all. Either there was none, or none of it came through outgate.',
    'events-lost':
      run.eventsDropped > 0 && `${plural(run.eventsDropped, 'decision')} that the store lost. They are in no count.`,
    interrupted: run.state === 'interrupted' && 'The end of the run: outgate stopped without closing its record.',
    'events-trimmed':
      run.eventsTrimmed > 0 &&
      `The details of ${plural(run.eventsTrimmed, 'decision')} that retention removed. They are still counted.`,
    'too-many-hosts':
      unnamed > 0 &&
      `The hosts of ${plural(unnamed, 'decision')}: there were too many to list. They are still counted.`,
    'unknown-origin':
      unknown > 0 &&
      `The origin of ${formatCount(unknown)} of ${plural(all, 'attempt')}. None of them counts in the agent's favour.`,
    'no-process-lookup': run.processLookup === false && 'The processes behind connections: process lookup was off.',
    'no-model-call':
      all > 0 &&
      !timeline.firstModelCallAt &&
      "A model call, so timing proves no origin. Name a model host of your own in the policy's `catalog.model`.",
    'model-calls-lost':
      (run.callsDropped ?? 0) > 0 &&
      `${plural(run.callsDropped ?? 0, 'model or tool call')} past the most that a run keeps.`,
    'no-turns':
      all > 0 &&
      turns.length + modelCalls.length === 0 &&
      'Turns and tool calls: no conversation with a model was read, and no `outgate hook` named one.',
    'beyond-refusals':
      ORIGINS.some((origin) => totals[origin].denied > 0) &&
      'What a client would have gone on to reach, had it not been refused.',
    'not-enforced':
      run.mode === 'observe' &&
      'How the product behaves when it is refused: fallbacks and retries show only under enforcement.',
    content:
      notInspected.length > 0
        ? 'The requests inside the connections that were not inspected, such as telemetry to an allowed host.'
        : 'What was sent to allowed hosts. outgate records requests, and never their bodies.',
    'forged-origin':
      'A forged origin. An agent that sets out to pass for its runtime can; the totals are true either way.',
    'not-exercised': 'Traffic that this workload did not set off, such as that of a daily timer or another channel.',
  };
  return [
    ...run.notes.map((text) => ({ kind: 'note', text })),
    ...Object.entries(spots).flatMap(([kind, text]) => (text ? [{ kind, text }] : [])),
  ];
}
