import type { Command } from 'commander';
import { renderHtml } from '../../report/formats/html.ts';
import { renderMarkdown } from '../../report/formats/markdown.ts';
import { renderText } from '../../report/formats/text.ts';
import { buildReport } from '../../report/report.ts';
import { type DocumentFlags, documentFlags, writeDocument } from '../document.ts';
import { dataFlag, runFlag } from '../flags.ts';
import { criteriaFlag, type GradedRunFlags, readGraded } from '../graded-run.ts';

export function define(command: Command): void {
  for (const option of [dataFlag(), runFlag(), criteriaFlag(), ...documentFlags()]) command.addOption(option);
  command.action(async (flags: GradedRunFlags & DocumentFlags) => {
    const report = await readGraded(flags, buildReport);
    writeDocument(report, { text: renderText, markdown: renderMarkdown, html: renderHtml }, flags);
  });
}
