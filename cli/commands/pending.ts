import { resolve } from 'node:path';
import { type Command, Option } from 'commander';
import { printable, printableJson } from '../../core/text/printable.ts';
import { listPending } from '../../gate/approvals/client.ts';
import { dataFlag } from '../flags.ts';
import { questionText } from '../question-text.ts';

export function define(command: Command): void {
  command.addOption(new Option('--json', 'one JSON object a line')).addOption(dataFlag());
  command.action(async ({ data, json }: { data: string; json?: boolean }) => {
    const questions = await listPending(resolve(data));
    for (const question of questions) {
      const left = Math.max(0, Math.round((Date.parse(question.expiresAt) - Date.now()) / 1000));
      const { id, host, port = null, origin, ...others } = question;
      const line = json
        ? printableJson({ id, host, port, origin, ...others })
        : `${printable(id)}  ${String(left).padStart(2)} s left  ${questionText(question)}`;
      console.log(line);
    }
    if (questions.length === 0 && !json) console.error('Nothing is waiting. `serve` and `run` ask only with --ask.');
  });
}
