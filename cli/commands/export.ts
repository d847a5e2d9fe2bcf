import type { Command } from 'commander';
import { plural } from '../../core/text/format.ts';
import { printable } from '../../core/text/printable.ts';
import { AlteredRun, recordOf, signRecord } from '../../evidence/export.ts';
import { sealCaveats } from '../../evidence/record.ts';
import { supplyCriteria } from '../../report/criteria/judge.ts';
import { fingerprintOf, publicKeyPath, signingKey } from '../../store/signing.ts';
import { Store } from '../../store/store.ts';
import { dataFlag, flag, runFlag } from '../flags.ts';
import { writeOutput } from '../output-file.ts';

interface Flags {
  data: string;
  run: string;
  output: string;
  criteria?: string;
}

export function define(command: Command): void {
  command
    .addOption(dataFlag())
    .addOption(runFlag())
    .addOption(flag('-o, --output <file>', 'the file to write').makeOptionMandatory())
    .addOption(flag('--criteria <file>', 'grade by this file and run its commands (default: those fixed for the run)'))
    .addHelpText('after', '\nExits 1, and writes nothing, if the run was altered in the store.')
    .action((flags: Flags) =>
      exportRun(flags).catch((error) => {
        if (!(error instanceof AlteredRun)) throw error;
        console.error(`outgate: ${printable(error.message)}`);
        process.exitCode = 1;
      }),
    );
}

async function exportRun({ data, run, output, criteria }: Flags): Promise<void> {
  const store = new Store(data);
  // Found first, so that a wrong name runs no command, and a command that makes a run does not change `latest`.
  const id = store.read(run, (reader) => reader.file.id);
  const supplied = criteria === undefined ? undefined : await supplyCriteria(criteria);
  const record = store.read(id, (reader) => recordOf(reader, supplied));
  const key = signingKey(data);
  writeOutput(output, signRecord(record, key));

  const decisions = record.events.reduce((sum, { count }) => sum + count, record.run.eventsTrimmed);
  const name = record.run.name === undefined ? '' : ` (${record.run.name})`;
  const lines = [
    `Wrote ${output}: run ${id}${name}, ${plural(decisions, 'decision')}, ${record.verdict.status ?? 'no criteria'}.`,
    `Signed by the key ${fingerprintOf(key)}`,
    `Give that fingerprint, or ${publicKeyPath(data)}, to the reader by another route than the file.`,
    ...sealCaveats(record.seal, fingerprintOf(key)),
  ];
  console.log(lines.map(printable).join('\n'));
}
