import { errorMessage } from '../core/errors.ts';
import { formatList } from '../core/text/format.ts';
import { VERSION } from '../core/version.ts';
import type { Judgement } from '../report/model/verdict.ts';
import { BadEnvelope, openEnvelope } from '../store/signing.ts';
import { gradeAgain, PAYLOAD_TYPE, type SignedRecord } from './record.ts';

/** `fault` is a clause about the file. Anyone can sign a record, so all text in either result is untrusted. */
export type Verification =
  | { isIntact: false; fault: string }
  | { isIntact: true; fingerprint: string; record: SignedRecord; judgement: Judgement };

/** Needs no store, reads no other file and runs no command. */
export function verifyExport(file: Buffer, expectedFingerprint?: string): Verification {
  const failure = (fault: string) => ({ isIntact: false, fault }) as const;
  try {
    // Latin-1 gives each byte a character of its own, so that no altered byte is lost in decoding.
    const { payload, fingerprint } = openEnvelope(PAYLOAD_TYPE, file.toString('latin1'));
    if (expectedFingerprint !== undefined && fingerprint !== expectedFingerprint) {
      return failure(`it is signed by the key ${fingerprint}, not by ${expectedFingerprint}`);
    }
    const record = JSON.parse(payload.toString()) as SignedRecord;
    if (record.seal.state === 'altered') return failure('it is the record of a run that was altered');
    const { judgement, differences } = gradeAgain(record);
    if (differences.length === 0) return { isIntact: true, fingerprint, record, judgement };
    const releases =
      record.outgate === VERSION ? '' : `. It was graded by outgate ${record.outgate}, and this is ${VERSION}`;
    return failure(
      `its signature holds, but its grades do not follow from its events: ${formatList(differences)}${releases}`,
    );
  } catch (error) {
    if (error instanceof BadEnvelope) return failure(error.message);
    return failure(`its signature holds, but what it signs is not the record of a run (${errorMessage(error)})`);
  }
}
