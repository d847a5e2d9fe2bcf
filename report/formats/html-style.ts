import { markup } from './markup.ts';

export const STYLE = markup`
:root { color-scheme: light; --ink: #161b26; --soft: #555f70; --line: #dde1e8; --wash: #f5f6f9; }
.agent { --hue: #2f6fed; --pale: #a9c3f7; }
.runtime { --hue: #d4660a; --pale: #f4c499; }
.unknown { --hue: #697283; --pale: #c5cad4; }
.held { --tone: #146c3a; --tint: #e9f6ee; }
.partial, .medium { --tone: #855400; --tint: #fdf4dc; }
.failed, .high { --tone: #b3202a; --tint: #fdecec; }
.inconclusive { --tone: #5b3fb0; --tint: #f1edfc; }
.ungraded, .low { --tone: #475163; --tint: #f0f2f6; }

* { box-sizing: border-box; print-color-adjust: exact; -webkit-print-color-adjust: exact; }
html { font: 14.5px/1.5 Inter, system-ui, -apple-system, "Segoe UI", sans-serif; color: var(--ink); background: #fff; text-rendering: geometricPrecision; }
body { max-width: 60rem; margin: 0 auto; padding: 3rem 1.5rem; overflow-wrap: anywhere; text-wrap: pretty; }
code, pre { font: 0.9em/1.45 ui-monospace, "SF Mono", Menlo, Consolas, "DejaVu Sans Mono", monospace; }
p code, li code, .result code { background: #edeff4; padding: 0.08em 0.3em; border-radius: 3px; box-decoration-break: clone; }
pre { margin: 0.4rem 0 0; padding: 0.4rem 0.6rem; background: var(--wash); white-space: pre-wrap; }
h1, h2, h3, p, ul, dl, dd, figure { margin: 0; }
h1 { font-size: 2rem; line-height: 1.2; letter-spacing: -0.02em; margin: 0.2rem 0 0.35rem; }
h2 { font-size: 1.15rem; letter-spacing: -0.01em; padding-bottom: 0.4rem; border-bottom: 1.5px solid var(--ink); }
h3 { font-size: 1rem; }
section { margin-top: 2.4rem; }
section > * + * { margin-top: 0.9rem; }
ul { padding-left: 1.15rem; }
li + li { margin-top: 0.3rem; }
.eyebrow, th, .pill { font-size: 0.74rem; font-weight: 650; letter-spacing: 0.05em; text-transform: uppercase; }
.eyebrow, .note, .meta, th, dt, figcaption, header p { color: var(--soft); }
.note, .meta, figcaption { font-size: 0.88rem; }

.verdict { padding: 1.1rem 1.4rem 1.25rem; background: var(--tint); border-left: 5px solid var(--tone); }
.verdict .eyebrow { color: var(--tone); }
.verdict h3 { font-size: 1.55rem; line-height: 1.25; letter-spacing: -0.015em; margin: 0.15rem 0 0.4rem; }
.pill { display: inline-block; padding: 0.1rem 0.5rem; border-radius: 3px; white-space: nowrap; color: var(--tone); background: var(--tint); }
.origin { white-space: nowrap; }
.origin::before { content: ""; display: inline-block; width: 0.6em; height: 0.6em; margin-right: 0.4em; border-radius: 50%; background: var(--hue); }
.origin.runtime::before { border-radius: 1.5px; }
.origin.unknown::before { border: 1.5px solid var(--hue); border-radius: 1px; background: none; box-sizing: border-box; rotate: 45deg; }

table { width: 100%; border-collapse: collapse; font-size: 0.93rem; }
th, td { padding: 0.45rem 0.6rem; text-align: left; vertical-align: baseline; border-bottom: 1px solid var(--line); overflow-wrap: break-word; }
th:first-child, td:first-child { padding-left: 0; }
th:last-child, td:last-child { padding-right: 0; }
td.literal { min-width: 13rem; max-width: 17rem; overflow-wrap: anywhere; }
td.literal ~ td.literal, td.literal:has(~ td.literal) { min-width: 6rem; }
.number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }
.number + :not(.number) { padding-left: 1.4rem; }
.result { overflow-wrap: anywhere; }
.result div { color: var(--soft); }
.gauge { display: block; width: 6rem; margin: 0.2rem 0 0 auto; }
.gauge .track { fill: var(--line); }
.gauge .fill { fill: var(--tone); }
.gauge path { stroke: var(--ink); stroke-width: 1.5; }

.comparison { table-layout: fixed; }
.comparison th, .comparison td { overflow-wrap: anywhere; }
.comparison th { font-size: inherit; letter-spacing: 0; text-transform: none; color: var(--ink); }
.comparison thead th { font-size: 1.05rem; }
.comparison thead td { width: 11.5rem; }
.comparison [scope="row"] { font-weight: 500; }
.comparison .group th { padding-top: 1.3rem; border-bottom: 1.5px solid var(--ink); font-weight: 700; }
.comparison thead tr > * { border-bottom: none; padding-bottom: 0; }
.comparison small { display: block; font-size: 0.82rem; font-weight: 400; color: var(--soft); }
.landscape { max-width: 90rem; page: landscape; }

.card { border: 1px solid var(--line); border-radius: 5px; }
.card + .card { margin-top: 0.7rem; }
.story { padding: 0.7rem 1rem; background: var(--wash); }
.finding { padding: 0.75rem 1rem 0.85rem; }
.card > * + .finding { border-top: 1px solid var(--line); }
.finding > * + * { margin-top: 0.35rem; }
.finding .head { display: flex; flex-wrap: wrap; gap: 0.2rem 0.8rem; align-items: baseline; }
.finding .head .meta { margin-left: auto; }
.fix { padding-left: 0.7rem; border-left: 2px solid var(--ink); }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 0.25rem 1.6rem; font-size: 0.93rem; }

figure > svg { display: block; width: 100%; font-size: 11px; fill: var(--ink); }
figcaption { text-align: right; }
.key { display: inline-block; width: 0.75em; height: 0.75em; margin: 0 0.35em 0 1.1em; background: #c5cad4; }
.key.refused { background: #3c4454; }
rect.allowed { fill: var(--pale); }
rect.refused { fill: var(--hue); }
.lane, .mark-label { font-weight: 600; }
.tick { font-size: 9.5px; fill: var(--soft); }
.axis { stroke: #9aa2b1; }
.start { stroke: var(--ink); stroke-width: 1.2; }
.startup { fill: #f0f2f6; }
.key.startup { background: #f0f2f6; border: 1px solid var(--line); }
.span { fill: var(--pale); stroke: var(--hue); stroke-width: 0.6; }
.model .span { fill: #bfe3e6; stroke: #1c7480; }
.step .span { fill: var(--tint); stroke: var(--tone); }
.found .span { fill: var(--ink); stroke: none; }
.span-label { font-size: 9.5px; }
.found .span-label { paint-order: stroke; stroke: #fff; stroke-width: 2px; }
.curve { fill: #dfe3ea; stroke: #697283; stroke-width: 0.8; }
.mark { stroke: var(--ink); stroke-dasharray: 3 3; }

@media screen and (max-width: 44rem) {
  body { padding: 1.5rem 1rem; }
  .wide, figure { overflow-x: auto; }
  .wide table, figure > svg { min-width: 38rem; }
  .wide .comparison { table-layout: auto; }
  .comparison td, .comparison [scope="row"] { min-width: 9rem; }
  .criteria .number { display: none; }
  .criteria .pill { white-space: normal; }
  .finding .head .meta { margin-left: 0; }
}
@page {
  margin: 18mm 17mm;
  @bottom-right { content: counter(page) " of " counter(pages); font: 8pt Inter, system-ui, sans-serif; color: #555f70; }
}
@page landscape { size: landscape; }
@media print {
  html { font-size: 9.2pt; }
  body { max-width: none; padding: 0; }
  section { margin-top: 1.9rem; }
  .comparison { font-size: 0.86rem; line-height: 1.3; }
  .comparison th, .comparison td { padding-block: 0.25rem; }
  .comparison .group th { padding-top: 0.8rem; }
  h2, .story, .group { break-after: avoid; }
  .card { box-decoration-break: clone; }
  tr, ul, dl, figure, .short, .verdict, .finding, .story { break-inside: avoid; }
  .note { break-before: avoid; }
}
`;
