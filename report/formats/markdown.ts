import type { Finding } from '../../core/finding.ts';
import { printable } from '../../core/text/printable.ts';
import type { Report } from '../model/report.ts';
import type { CriterionResult } from '../model/verdict.ts';
import { groupFindings, splitCode } from '../wording.ts';
import { describeFinding, type Format, outline } from './outline.ts';
import { sparklines } from './sparklines.ts';
import { originTable, type Table } from './tables.ts';

/** Renderers turn these into links, mentions or references even when escaped. Only a code span stops them. */
const LINKABLE = /@|:\/\/|www\.|#\d/i;
const INLINE_SYNTAX = /[\\`*[\]<>&~$!#{}]|(?<![a-z\d])_|_(?![a-z\d])/gi;
/** What would open a list or underline a heading. */
const BLOCK_SYNTAX = /^[-+=]|(?<=^\d+)[.)](?= |$)/;

/** A code span that its content cannot close. */
function code(text: string): string {
  if (text === '') return '';
  const content = printable(text);
  const longestRun = (content.match(/`+/g) ?? []).reduce((longest, run) => Math.max(longest, run.length), 0);
  const fence = '`'.repeat(longestRun + 1);
  return longestRun === 0 ? fence + content + fence : `${fence} ${content} ${fence}`;
}

/** Escapes a sentence word by word. Two code spans that would touch get a space, or their fences would merge. */
function prose(text: string): string {
  const word = (letters: string): string =>
    LINKABLE.test(letters) ? code(letters) : letters.replace(INLINE_SYNTAX, '\\$&');
  return splitCode(printable(text).trim())
    .map((part) => (part.isCode ? code(part.text) : part.text.replace(/\S+/g, word)))
    .reduce((line, part) => line + (line.endsWith('`') && part.startsWith('`') ? ' ' : '') + part, '')
    .replace(BLOCK_SYNTAX, '\\$&');
}

/** A table is cut into cells before code spans are read, so a pipe needs its escape in those too. */
function row(cells: string[]): string {
  return `| ${cells.map((cell) => cell.replaceAll('\\|', '\\ |').replaceAll('|', '\\|')).join(' | ')} |`;
}

function table({ columns, rows }: Table): string {
  return [
    row(columns.map(({ title }) => title)),
    row(columns.map(({ kind }) => (kind === 'number' ? '--:' : '---'))),
    ...rows.map((cells) => row(cells.map((cell, index) => (columns[index]?.kind === 'literal' ? code : prose)(cell)))),
  ].join('\n');
}

function criterionRow({ name, status, narrow, explanation, output }: CriterionResult): string {
  const printed = status !== 'held' && output ? ` It printed: ${code(output.replaceAll('\n', ' '))}` : '';
  return row([`**${status}**${narrow ? ', narrow' : ''}`, prose(name), prose(explanation) + printed]);
}

function findingItem(finding: Finding): string[] {
  return [
    `- ${code(finding.kind)}: ${prose(finding.summary)}`,
    `  - **Fix:** ${prose(finding.fix)}`,
    `  - ${prose(describeFinding(finding))}`,
  ];
}

const MARKDOWN: Format<string> = {
  verdict: ({ status, headline, summary }) =>
    `**${status ? `${status.toUpperCase()}: ` : ''}${prose(headline)}**\n\n${prose(summary)}`,
  criteria: (criteria) =>
    ['| Status | Criterion | Result |', '| --- | --- | --- |', ...criteria.map(criterionRow)].join('\n'),
  findings: (findings) =>
    groupFindings(findings)
      .flatMap(({ story, findings: parts }) => {
        const items = parts.flatMap(findingItem);
        return story
          ? [`- **${prose(story.title)}.** ${prose(story.summary)}`, ...items.map((line) => `  ${line}`)]
          : items;
      })
      .join('\n'),
  origins: (totals) => table(originTable(totals)),
  timeline: (report) => ['```text', ...sparklines(report), '```'].join('\n'),
  table,
  facts: (facts) => facts.map(([label, value, literal]) => `- ${label}: ${(literal ? code : prose)(value)}`).join('\n'),
  list: (items) => items.map((item) => `- ${prose(item)}`).join('\n'),
  note: prose,
};

export { prose as markdownProse, row as markdownRow };

export function renderMarkdown(report: Report): string {
  const sections = outline(report, MARKDOWN).flatMap(({ title, blocks }) => [`## ${title}`, ...blocks]);
  return `${[`# Egress report: ${prose(report.run.name ?? report.run.id)}`, ...sections].join('\n\n')}\n`;
}
