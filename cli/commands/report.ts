import type { Command } from 'commander';
import { supplyCriteria } from '../../report/criteria/judge.ts';
import { renderHtml } from '../../report/formats/html.ts';
import { renderMarkdown } from '../../report/formats/markdown.ts';
import { renderText } from '../../report/formats/text.ts';
import { buildReport } from '../../report/report.ts';
import { Store } from '../../store/store.ts';
import { type DocumentFlags, documentFlags, writeDocument } from '../document.ts';
import { dataFlag, flag, runFlag } from '../flags.ts';

interface Flags extends DocumentFlags {
  data: string;
  run: string;
  criteria?: string;
}

export function define(command: Command): void {
  const criteriaFlag = flag(
    '--criteria <file>',
    'grade by this file and run its commands (default: those fixed for the run)',
  );
  for (const option of [dataFlag(), runFlag(), criteriaFlag, ...documentFlags()]) command.addOption(option);
  command.action(report);
}

async function report(flags: Flags): Promise<void> {
  const store = new Store(flags.data);
  // Found first, so that a wrong name runs no command, and a command that makes a run does not change `latest`.
  const id = store.read(flags.run, (reader) => reader.run().id);
  const supplied = flags.criteria === undefined ? undefined : await supplyCriteria(flags.criteria);
  const built = store.read(id, (reader) => buildReport(reader, supplied));
  writeDocument(built, { text: renderText, markdown: renderMarkdown, html: renderHtml }, flags);
}
