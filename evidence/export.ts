import type { KeyObject } from 'node:crypto';
import { UsageError } from '../core/errors.ts';
import { publicEvent } from '../core/public-event.ts';
import type { Run } from '../core/run.ts';
import { formatBytes, formatList } from '../core/text/format.ts';
import { VERSION } from '../core/version.ts';
import { type SuppliedCriteria, storedForm } from '../report/criteria/criterion.ts';
import { parseStoredCriteria } from '../report/criteria/load.ts';
import { storedCommand } from '../report/criteria/masking.ts';
import { judgeRun } from '../report/report.ts';
import type { RunReader } from '../store/reader.ts';
import { trimmedTallies } from '../store/replay.ts';
import { signEnvelope } from '../store/signing.ts';
import { gradeAgain, MOST_PAYLOAD_BYTES, PAYLOAD_TYPE, type SignedRecord } from './record.ts';

/** A signature on an edited run would make the edit look genuine. */
export class AlteredRun extends Error {
  constructor(id: string, detail: string | undefined) {
    super(`Run ${id} was altered: ${detail}. It is not exported.`);
  }
}

/** Release 0.1.0 stored criteria and their commands as they were written. */
function withCriteriaMasked(run: Run): Run {
  return {
    ...run,
    criteria: run.criteria && storedForm(parseStoredCriteria(run.criteria)),
    commandResults: run.commandResults?.map((result) => ({ ...result, command: storedCommand(result.command) })),
  };
}

export function recordOf(reader: RunReader, supplied?: SuppliedCriteria, mostBytes = MOST_PAYLOAD_BYTES): SignedRecord {
  const { id } = reader.file;
  const seal = reader.seal();
  if (seal.state === 'altered') throw new AlteredRun(id, seal.detail);
  if (!reader.isOver()) throw new UsageError(`Run ${id} is still recording. Export it when it has ended.`);
  const { verdict, criteria } = judgeRun(reader, supplied);
  const record: SignedRecord = {
    outgate: VERSION,
    exportedAt: new Date().toISOString(),
    run: withCriteriaMasked(reader.run()),
    seal,
    verdict,
    criteria,
    policy: reader.policyText(),
    suppliedCriteria: supplied && { ...storedForm(supplied), commandResults: supplied.commandResults },
    findings: reader.findings(),
    modelCalls: reader.modelCalls(),
    toolCalls: reader.toolCalls(),
    trimmed: trimmedTallies(reader),
    events: [],
  };
  let bytes = sizeOf(record);
  for (const stored of reader.eachEvent()) {
    const event = publicEvent(stored);
    bytes += sizeOf(event) + 1;
    if (bytes > mostBytes) {
      throw new UsageError(
        `Run ${id} is over the ${formatBytes(mostBytes)} that an export holds. Hand over its sealed file, ${reader.file.path}.`,
      );
    }
    record.events.push(event);
  }
  // In a run with no seal, this is the only sign of an edit.
  const { differences } = gradeAgain(record);
  if (differences.length > 0)
    throw new AlteredRun(id, `by its events and against its totals, ${formatList(differences)}`);
  return record;
}

export function signRecord(record: SignedRecord, key: KeyObject): string {
  return signEnvelope(PAYLOAD_TYPE, Buffer.from(JSON.stringify(record)), key);
}

function sizeOf(value: object): number {
  return Buffer.byteLength(JSON.stringify(value));
}
