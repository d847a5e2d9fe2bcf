import type { Finding } from '../../core/finding.ts';
import { capitalized, formatDuration } from '../../core/text/format.ts';
import type { Report } from '../model/report.ts';
import type { CriterionResult } from '../model/verdict.ts';
import { FINDING_TEXT, formatInstant, formatQuantity, groupFindings, splitCode } from '../wording.ts';
import { gauge, originChart } from './charts.ts';
import { STYLE } from './html-style.ts';
import { lines, type Markup, markup } from './markup.ts';
import { countFinding, describeEvidenceOf, type Format, outline } from './outline.ts';
import { runPicture } from './run-picture.ts';
import { type ColumnKind, originTable, type Table } from './tables.ts';

/** A second guard behind the escaping: the file runs no script and fetches nothing, wherever it is opened. */
const CONTENT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'";

/** A table of no more rows is kept on one printed page. */
const SHORT_TABLE_ROWS = 8;

const code = (text: string): Markup => markup`<code>${text}</code>`;
const originLabel = (origin: string): Markup => markup`<span class="origin ${origin}">${origin}</span>`;
const prose = (sentence: string): Markup =>
  markup`${splitCode(sentence).map(({ text, isCode }) => (isCode ? code(text) : text))}`;

export const htmlList = (items: string[]): Markup =>
  markup`<ul>${items.map((item) => markup`<li>${prose(item)}</li>`)}</ul>`;

function table({ columns, rows }: Table): Markup {
  const cell = (text: string, kind: ColumnKind = 'text'): Markup =>
    kind === 'origin'
      ? markup`<td>${originLabel(text)}</td>`
      : markup`<td class="${kind}">${kind === 'literal' ? code(text) : text}</td>`;
  const head = columns.map(
    ({ title, kind }) => markup`<th${kind === 'number' && markup` class="number"`}>${title}</th>`,
  );
  return markup`<div class="wide${rows.length <= SHORT_TABLE_ROWS && ' short'}"><table>
<thead><tr>${head}</tr></thead>
<tbody>${rows.map((row) => markup`<tr>${row.map((text, index) => cell(text, columns[index]?.kind))}</tr>\n`)}</tbody>
</table></div>`;
}

function criterionRow(criterion: CriterionResult): Markup {
  const { name, status, narrow, explanation, output, measured, bound, threshold, unit } = criterion;
  return markup`<tr class="${status}">
<td><span class="pill">${status}${narrow && ', narrow'}</span></td>
<td class="result"><strong>${name}</strong><div>${prose(explanation)}</div>${status !== 'held' && output && markup`<pre>${lines(output)}</pre>`}</td>
<td class="number">${measured === null ? 'not taken' : formatQuantity(measured, unit)}${measured !== null && threshold > 0 && gauge(measured, threshold)}</td>
<td class="number">${bound === 'min' && 'at least '}${formatQuantity(threshold, unit)}</td>
</tr>\n`;
}

/** A fix that the parts of a story share is given once, after the last of them. */
function findingCard(finding: Finding, next: Finding | undefined, startedAt: string): Markup {
  const [first, last] = [finding.firstAt, finding.lastAt].map((at) =>
    formatDuration(Date.parse(at) - Date.parse(startedAt)),
  );
  return markup`<div class="finding">
<div class="head"><span class="pill ${finding.severity}">${finding.severity}</span><strong>${capitalized(FINDING_TEXT[finding.kind])}</strong>${originLabel(finding.origin)}
<span class="meta">${countFinding(finding)} · ${first === last ? `at ${first}` : `from ${first} to ${last}`} into the run</span></div>
<p>${prose(finding.summary)}</p>
<p class="meta">${prose(describeEvidenceOf(finding))}</p>
${next?.fix !== finding.fix && markup`<p class="fix"><strong>Fix:</strong> ${prose(finding.fix)}</p>`}
</div>`;
}

function htmlFormat({ run }: Report): Format<Markup> {
  return {
    verdict: ({ status, headline, summary }) => markup`<div class="verdict ${status ?? 'ungraded'}">
<p class="eyebrow">${status ?? 'not graded'}</p><h3>${headline}</h3><p>${prose(summary)}</p></div>`,
    criteria: (criteria) => markup`<table class="criteria">
<thead><tr><th>Status</th><th>Criterion</th><th class="number">Measured</th><th class="number">Limit</th></tr></thead>
<tbody>${criteria.map(criterionRow)}</tbody></table>`,
    findings: (findings) =>
      markup`${groupFindings(findings).map(
        ({ story, findings: parts }) => markup`<div class="card">
${story && markup`<div class="story"><h3>${story.title}</h3><p>${prose(story.summary)}</p></div>`}
${parts.map((finding, index) => findingCard(finding, parts[index + 1], run.startedAt))}</div>`,
      )}`,
    origins: (totals) => markup`${originChart(totals)}${table(originTable(totals))}`,
    timeline: runPicture,
    table,
    facts: (facts) =>
      markup`<dl>${facts.map(([label, value, literal]) => markup`<dt>${label}</dt><dd>${literal ? code(value) : value}</dd>`)}</dl>`,
    list: htmlList,
    note: (text) => markup`<p class="note">${prose(text)}</p>`,
  };
}

interface Page {
  kind: string;
  title: string;
  subtitle: string;
  isLandscape?: boolean;
  main: Markup;
}

/** One file that needs nothing else. */
export function htmlPage({ kind, title, subtitle, isLandscape, main }: Page): string {
  return markup`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${CONTENT_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${kind}: ${title}</title>
<style>${STYLE}</style>
</head>
<body${isLandscape && markup` class="landscape"`}>
<header>
<p class="eyebrow">${kind}</p>
<h1>${title}</h1>
<p>${subtitle}</p>
</header>
<main>
${main}</main>
</body>
</html>
`.source;
}

export function renderHtml(report: Report): string {
  const { run } = report;
  const sections = outline(report, htmlFormat(report));
  return htmlPage({
    kind: 'Egress report',
    title: run.name ?? `Run ${run.id}`,
    subtitle: `Recorded by outgate on ${formatInstant(run.startedAt)}, in ${run.mode} mode, ${run.isolated ? 'isolated' : 'not isolated'}`,
    main: markup`${sections.map(({ title, blocks }) => markup`<section>\n<h2>${title}</h2>\n${blocks}\n</section>\n`)}`,
  });
}
