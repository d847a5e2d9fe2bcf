import { resolve } from 'node:path';
import type { Command } from 'commander';
import { printable } from '../../core/text/printable.ts';
import { answerPending } from '../../gate/approvals/client.ts';
import { dataFlag } from '../flags.ts';

export function define(command: Command): void {
  command
    .argument('<id>', 'the question, as `outgate pending` lists it')
    .option('--always', 'also add the rule to the policy file')
    .addOption(dataFlag())
    .action(async (id: string, { data, always }: { data: string; always?: boolean }) => {
      console.log(printable(await answerPending(resolve(data), id, always ? 'always' : 'approve')));
    });
}
