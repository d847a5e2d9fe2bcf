import type { Command } from 'commander';
import { UsageError } from '../../core/errors.ts';
import { printableJson } from '../../core/text/printable.ts';
import { diffRuns } from '../../report/diff/diff.ts';
import { renderDiff } from '../../report/formats/diff-text.ts';
import { Store } from '../../store/store.ts';
import { dataFlag, flag } from '../flags.ts';

export function define(command: Command): void {
  command
    .argument('<before>', 'the id or name of the earlier run')
    .argument('<after>', 'that of the later run, or "latest"')
    .addOption(dataFlag())
    .addOption(flag('--json', 'print one JSON object'))
    .addHelpText('after', '\nExits 1 if anything changed for the worse, or if the later run is not wholly on record.')
    .action((before: string, after: string, { data, json }: { data: string; json?: boolean }) => {
      const store = new Store(data);
      store.requireNewestKnown(after);
      const diff = store.read(before, (earlier) => store.read(after, (later) => diffRuns(earlier, later)));
      // Where the later run never started, "latest" is still the earlier one, and a build must not pass on that.
      if (diff.before.id === diff.after.id) {
        throw new UsageError(
          `"${before}" and "${after}" are the same run, ${diff.after.id}. \`outgate runs\` lists them.`,
        );
      }
      if (diff.foundNew) process.exitCode = 1;
      process.stdout.write(json ? `${printableJson(diff)}\n` : renderDiff(diff, process.stdout));
    });
}
