import { resolve } from 'node:path';
import type { Command } from 'commander';
import { printable } from '../../core/text/printable.ts';
import { answerPending } from '../../gate/approvals/client.ts';
import { dataFlag } from '../flags.ts';

export function define(command: Command): void {
  command
    .argument('<id>', 'the question, as `outgate pending` lists it')
    .addOption(dataFlag())
    .action(async (id: string, { data }: { data: string }) => {
      console.log(printable(await answerPending(resolve(data), id, 'refuse')));
    });
}
