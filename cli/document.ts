// The flags and the output of the commands that write one document in a choice of formats.
import { extname } from 'node:path';
import type { Option } from 'commander';
import { printableJson } from '../core/text/printable.ts';
import type { Screen } from '../report/formats/terminal.ts';
import { flag } from './flags.ts';
import { writeOutput } from './output-file.ts';

const FORMATS = ['text', 'json', 'markdown', 'html'] as const;
type FormatName = (typeof FORMATS)[number];

const FORMAT_OF_EXTENSION: Record<string, FormatName> = {
  '.json': 'json',
  '.md': 'markdown',
  '.html': 'html',
  '.htm': 'html',
};

export interface DocumentFlags {
  format?: FormatName;
  output?: string;
}

export function documentFlags(): Option[] {
  return [
    flag('--format <format>', "how to write it (default: by the output's extension, or text)").choices(FORMATS),
    flag('-o, --output <file>', 'write to a file, not to standard output'),
  ];
}

export function writeDocument<Content>(
  content: Content,
  renderers: Record<Exclude<FormatName, 'json'>, (content: Content, screen?: Screen) => string>,
  { format, output }: DocumentFlags,
): void {
  const chosen = format ?? FORMAT_OF_EXTENSION[extname(output ?? '').toLowerCase()] ?? 'text';
  const render = chosen === 'json' ? () => `${printableJson(content, 2)}\n` : renderers[chosen];
  if (output === undefined) process.stdout.write(render(content, process.stdout));
  else writeOutput(output, render(content));
}
