import { extname } from 'node:path';
import type { Command } from 'commander';
import { printableJson } from '../../core/text/printable.ts';
import { supplyCriteria } from '../../report/criteria/judge.ts';
import type { Screen } from '../../report/formats/terminal.ts';
import type { Report } from '../../report/model.ts';
import { buildReport } from '../../report/report.ts';
import { Store } from '../../store/store.ts';
import { dataFlag, flag, runFlag } from '../flags.ts';
import { writeOutput } from '../output-file.ts';

const FORMATS = {
  text: async (report: Report, screen?: Screen) =>
    (await import('../../report/formats/text.ts')).renderText(report, screen),
  json: async (report: Report) => `${printableJson(report, 2)}\n`,
  markdown: async (report: Report) => (await import('../../report/formats/markdown.ts')).renderMarkdown(report),
  html: async (report: Report) => (await import('../../report/formats/html.ts')).renderHtml(report),
};

type Format = keyof typeof FORMATS;

const FORMAT_OF_EXTENSION: Record<string, Format> = {
  '.json': 'json',
  '.md': 'markdown',
  '.html': 'html',
  '.htm': 'html',
};

interface Flags {
  data: string;
  run: string;
  format?: Format;
  criteria?: string;
  output?: string;
}

export function define(command: Command): void {
  command
    .addOption(dataFlag())
    .addOption(runFlag())
    .addOption(
      flag('--format <format>', "how to write it (default: by the output's extension, or text)").choices(
        Object.keys(FORMATS),
      ),
    )
    .addOption(flag('--criteria <file>', 'grade by this file and run its commands (default: those fixed for the run)'))
    .addOption(flag('-o, --output <file>', 'write to a file, not to standard output'))
    .action(report);
}

async function report({ data, run, format, criteria, output }: Flags): Promise<void> {
  const store = new Store(data);
  // Found first, so that a wrong name runs no command, and a command that makes a run does not change `latest`.
  const id = store.read(run, (reader) => reader.run().id);
  const supplied = criteria === undefined ? undefined : await supplyCriteria(criteria);
  const built = store.read(id, (reader) => buildReport(reader, supplied));
  const render = FORMATS[format ?? FORMAT_OF_EXTENSION[extname(output ?? '').toLowerCase()] ?? 'text'];
  if (output === undefined) process.stdout.write(await render(built, process.stdout));
  else writeOutput(output, await render(built));
}
