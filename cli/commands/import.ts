import type { Command } from 'commander';
import { formatProblem } from '../../policy/files/problem.ts';
import { FORMATS, type ImportFormat } from '../../policy/import/formats.ts';
import { importPolicy } from '../../policy/import/import.ts';
import { flag } from '../flags.ts';

export function define(command: Command): void {
  command
    .argument('<file>', "another tool's settings, ACL or list of domains")
    .addOption(flag('--from <tool>', 'whose file it is, for a bare list of domains').choices(Object.keys(FORMATS)))
    .action(printPolicy);
}

function printPolicy(file: string, { from }: { from?: ImportFormat }): void {
  const { text, notes } = importPolicy(file, from);
  process.stdout.write(text);
  // The policy is usually redirected to a file, so its notes are said on standard error too.
  for (const { change, place, message } of notes)
    console.error(formatProblem({ ...place, message: `${change}: ${message}` }));
}
