// The comparison table as text, Markdown and HTML.
import { formatList } from '../../core/text/format.ts';
import { printable } from '../../core/text/printable.ts';
import { htmlList, htmlPage } from '../formats/html.ts';
import { markdownProse, markdownRow } from '../formats/markdown.ts';
import { type Markup, markup } from '../formats/markup.ts';
import { padding, type Screen, STATUS_STYLE, Terminal, widthOf, wrap } from '../formats/terminal.ts';
import type { Comparison } from '../model/comparison.ts';
import { type ComparisonCell, comparisonTable } from './table.ts';

const WIDEST_LABEL = 32;
const COLUMN_WIDTH = { least: 24, most: 48 };
const GUTTER = 2;
/** More runs than this need a page on its side. */
const PORTRAIT_COLUMNS = 3;

export function comparisonText(comparison: Comparison, screen: Screen = {}): string {
  const { columns, groups, notes } = comparisonTable(comparison);
  const terminal = new Terminal(screen);
  const labelWidth = Math.min(
    WIDEST_LABEL,
    Math.max(...groups.flatMap(({ rows }) => rows.map(({ label }) => widthOf(label)))),
  );
  const room = Math.floor(((screen.columns || Infinity) - labelWidth - GUTTER) / columns.length) - GUTTER;
  const cellWidth = Math.max(COLUMN_WIDTH.least, Math.min(COLUMN_WIDTH.most, room));

  type Line = { text: string; style?: Parameters<Terminal['styled']>[0] };
  const linesOf = (text: string | undefined, width: number, style?: Line['style']): Line[] =>
    wrap(printable(text ?? ''), width).map((line) => ({ text: line, style }));
  const cellLines = ({ status, text, detail }: ComparisonCell): Line[] => [
    ...linesOf(status ? `${status}: ${text}` : text, cellWidth, status && STATUS_STYLE[status]),
    ...linesOf(detail, cellWidth, 'dim'),
  ];
  const head = [
    [],
    ...columns.map(({ title, detail }) => [...linesOf(title, cellWidth, 'bold'), ...linesOf(detail, cellWidth, 'dim')]),
  ];
  const body = groups.map(({ rows }) =>
    rows.map(({ label, cells }) => [linesOf(label, labelWidth), ...cells.map(cellLines)]),
  );
  const widths = head.map((_, column) =>
    Math.max(...[head, ...body.flat()].flatMap((row) => row[column] ?? []).map(({ text }) => widthOf(text))),
  );
  const draw = (row: Line[][]): string[] =>
    Array.from({ length: Math.max(...row.map((cell) => cell.length)) }, (_, index) =>
      row
        .map((cell, column) => {
          const { text = '', style } = cell[index] ?? {};
          const spaces = padding(text, widths[column] ?? 0);
          return ' '.repeat(GUTTER) + (style ? terminal.styled(style, text) : text) + spaces;
        })
        .join('')
        .trimEnd(),
    );
  const lines = [
    ...draw(head),
    ...groups.flatMap(({ title }, index) => [terminal.styled('bold', title), ...(body[index] ?? []).flatMap(draw), '']),
    ...terminal.list(notes),
  ];
  return `${lines.join('\n').trimEnd()}\n`;
}

export function comparisonMarkdown(comparison: Comparison): string {
  const { columns, groups, notes } = comparisonTable(comparison);
  const cell = ({ status, text, detail }: ComparisonCell): string =>
    (status ? `**${status}**: ` : '') + markdownProse(detail ? `${text} (${detail})` : text);
  const table = [
    markdownRow(['', ...columns.map(({ title, detail }) => cell({ text: title, detail }))]),
    markdownRow(['---', ...columns.map(() => '---')]),
    ...groups.flatMap(({ title, rows }) => [
      markdownRow([`**${title}**`, ...columns.map(() => '')]),
      ...rows.map(({ label, cells }) => markdownRow([markdownProse(label), ...cells.map(cell)])),
    ]),
  ];
  const blocks = ['# Runs compared', table.join('\n'), notes.map((note) => `- ${markdownProse(note)}`).join('\n')];
  return `${blocks.filter(Boolean).join('\n\n')}\n`;
}

export function comparisonHtml(comparison: Comparison): string {
  const { columns, groups, notes } = comparisonTable(comparison);
  const quiet = (detail?: string): Markup => markup`${detail && markup`<small>${detail}</small>`}`;
  const cell = ({ status, text, detail }: ComparisonCell): Markup =>
    markup`<td class="${status}">${status && markup`<span class="pill">${status}</span> `}${text}${quiet(detail)}</td>`;
  const bodies = groups.map(
    ({ title, rows }) => markup`<tbody>
<tr class="group"><th scope="rowgroup" colspan="${columns.length + 1}">${title}</th></tr>
${rows.map(({ label, cells }) => markup`<tr><th scope="row">${label}</th>${cells.map(cell)}</tr>\n`)}</tbody>`,
  );
  return htmlPage({
    kind: 'Runs compared',
    title: formatList(columns.map(({ title }) => title)),
    subtitle: 'Recorded and graded by outgate',
    isLandscape: columns.length > PORTRAIT_COLUMNS,
    main: markup`<section><div class="wide" role="region" aria-label="Comparison" tabindex="0"><table class="comparison">
<thead><tr><td></td>${columns.map(({ title, detail }) => markup`<th scope="col">${title}${quiet(detail)}</th>`)}</tr></thead>
${bodies}</table></div></section>
${notes.length > 0 && markup`<section><h2>Read with the table</h2>${htmlList(notes)}</section>`}`,
  });
}
