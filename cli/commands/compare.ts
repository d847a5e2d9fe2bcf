import type { Command } from 'commander';
import { UsageError } from '../../core/errors.ts';
import { comparedRun } from '../../report/compare/compare.ts';
import { comparisonHtml, comparisonMarkdown, comparisonText } from '../../report/compare/formats.ts';
import { loadCriteria } from '../../report/criteria/load.ts';
import { Store } from '../../store/store.ts';
import { type DocumentFlags, documentFlags, writeDocument } from '../document.ts';
import { dataFlag, flag } from '../flags.ts';

interface Flags extends DocumentFlags {
  data: string;
  criteria?: string;
}

export function define(command: Command): void {
  const criteriaFlag = flag('--criteria <file>', 'grade every run by this file, and run no command (default: its own)');
  for (const option of [dataFlag(), criteriaFlag, ...documentFlags()]) command.addOption(option);
  command.argument('<runs...>', 'the id or name of each run, in the order of the columns').action(compare);
}

function compare(references: string[], flags: Flags): void {
  const store = new Store(flags.data);
  const criteria = flags.criteria === undefined ? undefined : loadCriteria(flags.criteria);
  const runs = references.map((reference) => store.read(reference, (reader) => comparedRun(reader, criteria)));
  const ids = runs.map(({ run }) => run.id);
  for (const [index, id] of ids.entries()) {
    const first = ids.indexOf(id);
    if (first === index) continue;
    throw new UsageError(`"${references[first]}" and "${references[index]}" are the same run, ${id}.`);
  }
  writeDocument({ runs }, { text: comparisonText, markdown: comparisonMarkdown, html: comparisonHtml }, flags);
}
