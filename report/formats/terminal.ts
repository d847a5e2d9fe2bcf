// Blocks of text for a terminal. Whatever passes through here is made printable first.
import { styleText } from 'node:util';
import { eastAsianWidth } from 'get-east-asian-width';
import type { Finding } from '../../core/finding.ts';
import { printable } from '../../core/text/printable.ts';
import type { CriterionResult, CriterionStatus, Judgement, RunVerdict } from '../model/verdict.ts';
import { groupFindings, identifyRun } from '../wording.ts';
import type { Table } from './tables.ts';

/** Prose is hard to read in longer lines. */
const WIDEST = 110;
const NARROWEST = 60;
/** One very long name pushes only its own row out of line. */
const WIDEST_COLUMN = 48;

type Style = Parameters<typeof styleText>[0];

export const STATUS_STYLE: Record<CriterionStatus, Style> = {
  held: 'green',
  partial: 'yellow',
  failed: 'red',
  inconclusive: 'magenta',
};

/** The stream that the text is meant for. Without one, the text is plain. */
export type Screen = Partial<Pick<NodeJS.WriteStream, 'isTTY' | 'columns' | 'hasColors'>>;

/** The columns that text takes on a screen. A CJK character takes two, and a combining accent none. */
export function widthOf(text: string): number {
  const characters = text.normalize().match(/[^\p{Mn}\p{Me}]/gu) ?? [];
  return characters.reduce((width, character) => width + eastAsianWidth(character.codePointAt(0) ?? 0), 0);
}

/** The spaces that fill a cell to this many columns. */
export function padding(text: string, width: number): string {
  return ' '.repeat(Math.max(0, width - widthOf(text)));
}

/** Wraps between words, never inside `code`, which is there to be copied. */
export function wrap(text: string, width: number): string[] {
  const lines: string[][] = [];
  let room = 0;
  for (const word of text.match(/(?:`[^`]*`|\S)+/g) ?? []) {
    const needed = widthOf(word) + 1;
    if (needed > room) {
      lines.push([]);
      room = width + 1;
    }
    lines.at(-1)?.push(word);
    room -= needed;
  }
  return lines.map((words) => words.join(' '));
}

export class Terminal {
  readonly #width: number;
  readonly #coloured: boolean;

  constructor(screen: Screen = {}) {
    // In a pipe or a log a sentence stays on one line, where grep finds it.
    this.#width = screen.isTTY ? Math.max(NARROWEST, Math.min(WIDEST, screen.columns || WIDEST)) : Infinity;
    this.#coloured = Boolean(screen.isTTY && screen.hasColors?.());
  }

  styled(style: Style, text: string): string {
    return this.#coloured ? styleText(style, printable(text), { validateStream: false }) : printable(text);
  }

  /** Later lines hang under the first. */
  paragraph(text: string, lead = '  ', leadStyle?: Style): string[] {
    const wrapped = wrap(printable(text), this.#width - lead.length);
    const first = leadStyle ? this.styled(leadStyle, lead) : lead;
    return wrapped.map((line, index) => (index === 0 ? first : ' '.repeat(lead.length)) + line);
  }

  list(items: readonly string[]): string[] {
    return items.flatMap((item) => this.paragraph(item, '  - '));
  }

  table({ columns, rows }: Table): string[] {
    const cells = [columns.map(({ title }) => title), ...rows].map((row) => row.map(printable));
    const widths = columns.map(({ kind }, index) =>
      Math.min(
        kind === 'literal' ? WIDEST_COLUMN : Infinity,
        cells.reduce((width, row) => Math.max(width, widthOf(row[index] ?? '')), 0),
      ),
    );
    const pad = (cell: string, index: number): string => {
      const spaces = padding(cell, widths[index] ?? 0);
      return columns[index]?.kind === 'number' ? spaces + cell : cell + spaces;
    };
    const [head = '', ...body] = cells.map((row) => `  ${row.map(pad).join('  ')}`.trimEnd());
    return [this.styled('dim', head), ...body];
  }

  headline({ status, headline }: RunVerdict): string {
    const words = this.styled('bold', headline);
    return status ? `${this.styled(STATUS_STYLE[status], status.toUpperCase())}  ${words}` : words;
  }

  /** The verdict as `check` and the closing summary of `run` print it. */
  judgement({ run, verdict, criteria }: Judgement, qualifications: readonly string[]): string[] {
    return [
      this.headline(verdict),
      ...this.criteria(criteria),
      ...this.paragraph([identifyRun(run), ...qualifications].join(' '), ''),
    ];
  }

  criteria(criteria: readonly CriterionResult[]): string[] {
    const label = ({ status, narrow }: CriterionResult): string => (narrow ? `${status}, narrow` : status);
    const width = Math.max(...criteria.map((criterion) => label(criterion).length)) + 4;
    return criteria.flatMap((criterion) => {
      const { name, status, explanation, output } = criterion;
      const printed = status !== 'held' && output ? output.split('\n') : [];
      return [
        ...this.paragraph(
          `${name.replace(/[.:]$/, '')}. ${explanation}`,
          `  ${label(criterion)}`.padEnd(width),
          STATUS_STYLE[status],
        ),
        ...printed.map((line) => this.styled('dim', `${' '.repeat(width)}> ${line}`)),
      ];
    });
  }

  /** A fix that the parts of a story share is given once, after the last of them. */
  findings(findings: readonly Finding[], detail?: (finding: Finding) => string): string[] {
    return groupFindings(findings).flatMap(({ story, findings: parts }) => {
      const indent = story ? '    ' : '  ';
      const told = parts.flatMap((finding, index) => [
        ...this.paragraph(`[${finding.kind}] ${finding.summary}`, `${indent}- `),
        ...(detail ? this.paragraph(detail(finding), `${indent}  `) : []),
        ...(parts[index + 1]?.fix === finding.fix ? [] : this.paragraph(finding.fix, `${indent}  Fix: `, 'bold')),
      ]);
      return story ? [...this.paragraph(`${story.title}: ${story.summary}`, '  - '), ...told] : told;
    });
  }
}
