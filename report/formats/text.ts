import type { Report } from '../model/report.ts';
import { describeFinding, type Format, outline } from './outline.ts';
import { sparklines } from './sparklines.ts';
import { originTable } from './tables.ts';
import { type Screen, Terminal } from './terminal.ts';

const FACT_LABEL_WIDTH = 19;

export function renderText(report: Report, screen?: Screen): string {
  const terminal = new Terminal(screen);
  const format: Format<string[]> = {
    verdict: (verdict) => [`  ${terminal.headline(verdict)}`, ...terminal.paragraph(verdict.summary)],
    criteria: (criteria) => terminal.criteria(criteria),
    findings: (findings) => terminal.findings(findings, describeFinding),
    origins: (totals) => terminal.table(originTable(totals)),
    timeline: (report) => sparklines(report).map((line) => `  ${line}`),
    table: (table) => terminal.table(table),
    facts: (facts) =>
      facts.flatMap(([label, value]) => terminal.paragraph(value, `  ${label}`.padEnd(FACT_LABEL_WIDTH), 'dim')),
    list: (items) => terminal.list(items),
    note: (text) => terminal.paragraph(text),
  };
  const sections = outline(report, format).map(
    ({ title, blocks }) =>
      `${terminal.styled('bold', title)}\n${blocks.map((block) => block.join('\n')).join('\n\n')}\n`,
  );
  return sections.join('\n');
}
