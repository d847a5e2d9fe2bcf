import type { Command } from 'commander';
import { plural } from '../../core/text/format.ts';
import { printable } from '../../core/text/printable.ts';
import { AlteredRun, recordOf, signRecord } from '../../evidence/export.ts';
import { sealCaveats } from '../../evidence/record.ts';
import { runName } from '../../report/wording.ts';
import { fingerprintOf, publicKeyPath, signingKey } from '../../store/signing.ts';
import { dataFlag, flag, runFlag } from '../flags.ts';
import { criteriaFlag, type GradedRunFlags, readGraded } from '../graded-run.ts';
import { writeOutput } from '../output-file.ts';

interface Flags extends GradedRunFlags {
  output: string;
}

export function define(command: Command): void {
  command
    .addOption(dataFlag())
    .addOption(runFlag())
    .addOption(flag('-o, --output <file>', 'the file to write').makeOptionMandatory())
    .addOption(criteriaFlag())
    .addHelpText('after', '\nExits 1, and writes nothing, if the run was altered in the store.')
    .action((flags: Flags) =>
      exportRun(flags).catch((error) => {
        if (!(error instanceof AlteredRun)) throw error;
        console.error(`outgate: ${printable(error.message)}`);
        process.exitCode = 1;
      }),
    );
}

async function exportRun(flags: Flags): Promise<void> {
  const { data, output } = flags;
  const record = await readGraded(flags, recordOf);
  const key = signingKey(data);
  writeOutput(output, signRecord(record, key));

  const decisions = record.events.reduce((sum, { count }) => sum + count, record.run.eventsTrimmed);
  const lines = [
    `Wrote ${output}: run ${runName(record.run)}, ${plural(decisions, 'decision')}, ${record.verdict.status ?? 'no criteria'}.`,
    `Signed by the key ${fingerprintOf(key)}`,
    `Give that fingerprint, or ${publicKeyPath(data)}, to the reader by another route than the file.`,
    ...sealCaveats(record.seal, fingerprintOf(key)),
  ];
  console.log(lines.map(printable).join('\n'));
}
