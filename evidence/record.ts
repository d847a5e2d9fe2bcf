// The signed record of a run that `outgate export` writes and `outgate verify` checks.
import type { ModelCall, ToolCallSpan } from '../core/conversation.ts';
import type { Finding } from '../core/finding.ts';
import type { PublicEvent } from '../core/public-event.ts';
import type { Run, StoredCriteria } from '../core/run.ts';
import type { SuppliedCriteria } from '../report/criteria/criterion.ts';
import { parseStoredCriteria } from '../report/criteria/load.ts';
import type { Judgement } from '../report/model/verdict.ts';
import { judgeRun } from '../report/report.ts';
import type { StoredEvent } from '../store/reader.ts';
import { withReplay } from '../store/replay.ts';
import type { Seal } from '../store/seal.ts';
import type { Tally } from '../store/tally.ts';

export const PAYLOAD_TYPE = 'application/vnd.outgate.run.v1+json';

/** Ed25519 signs a message whole, so the record has to fit in memory, where it takes ten times its size. */
export const MOST_PAYLOAD_BYTES = 100e6;

export interface SignedRecord extends Pick<Judgement, 'verdict' | 'criteria'> {
  /** The release of outgate that graded and exported the run. */
  outgate: string;
  exportedAt: string;
  /** With the text of the criteria that were fixed for it, and the results of their commands. */
  run: Run;
  seal: Seal;
  policy: string | undefined;
  /** Where `export` was given other criteria. */
  suppliedCriteria: (StoredCriteria & Pick<SuppliedCriteria, 'commandResults'>) | undefined;
  findings: Finding[];
  modelCalls: ModelCall[];
  toolCalls: ToolCallSpan[];
  /** The sums of the events that retention had removed. */
  trimmed: Tally[];
  events: PublicEvent<StoredEvent>[];
}

/** Grades the record from its events, and names each grade in the record that comes out otherwise. Runs no command. */
export function gradeAgain(record: SignedRecord): { judgement: Judgement; differences: string[] } {
  const { run, seal, findings, modelCalls, toolCalls, suppliedCriteria: given } = record;
  const supplied = given && { ...parseStoredCriteria(given), commandResults: given.commandResults };
  const events = record.events.map((event) => ({ ...event, time: Date.parse(event.time) }));
  const parts = { run: () => run, seal: () => seal, findings: () => findings };
  const calls = { modelCalls: () => modelCalls, toolCalls: () => toolCalls };
  const judgement = withReplay(record.trimmed, events, (tally) => judgeRun({ ...parts, ...calls, tally }, supplied));

  const [stated, found] = [gradesOf(record), gradesOf(judgement)];
  const differences = [...new Set([...stated.keys(), ...found.keys()])]
    .filter((subject) => stated.get(subject) !== found.get(subject))
    .map((subject) => `${subject} is ${found.get(subject) ?? 'absent'}, not ${stated.get(subject) ?? 'absent'}`);
  return { judgement, differences };
}

function gradesOf({ verdict, criteria }: Pick<Judgement, 'verdict' | 'criteria'>): Map<string, string | null> {
  const grades = criteria.map(
    ({ name, status, measured }) => [`"${name}"`, `${status}${measured === null ? '' : ` (${measured})`}`] as const,
  );
  return new Map<string, string | null>([['the verdict', verdict.status], ...grades]);
}

/** What a signature by `signer` does not show about the time between the run's end and its export. */
export function sealCaveats({ state, fingerprint, detail }: Seal, signer: string): string[] {
  if (state !== 'sealed') return [`The run is unsealed: ${detail}. An edit before the export would not show.`];
  return fingerprint === signer ? [] : [`The run was sealed by another key, ${fingerprint}`];
}
