// The picture of a run for a fixed-width font, one character for each bucket of its timeline.
import { formatBytes, formatDuration, formatPercent } from '../../core/text/format.ts';
import { ORIGINS } from '../../core/vocabulary.ts';
import type { Report } from '../model/report.ts';
import type { VerdictCounts } from '../model/traffic.ts';
import { refused } from '../wording.ts';

const BARS = '▁▂▃▄▅▆▇█';
const LABEL_WIDTH = 17;
const MARK = 'first model call';

const SERIES = { allowed: (counts: VerdictCounts) => counts.allowed, refused };

type Line = [label: string, drawing: string];

/** `share` runs from 0 to 1. */
const bar = (share: number): string => (share > 0 ? BARS.charAt(Math.ceil(share * BARS.length) - 1) : '·');

/** One line for each origin and outcome that has any events, on one scale. */
function trafficLines({ timeline: { buckets } }: Report): Line[] {
  const rows = ORIGINS.flatMap((origin) =>
    Object.entries(SERIES).map(([outcome, count]) => ({
      label: `${origin} ${outcome}`,
      values: buckets.map((bucket) => count(bucket[origin])),
    })),
  ).filter(({ values }) => values.some(Boolean));
  const highest = Math.max(...rows.flatMap(({ values }) => values));
  return rows.map(({ label, values }) => [label, values.map((value) => bar(Math.sqrt(value / highest))).join('')]);
}

function usageLines({ usage, timeline: { buckets, bucketMs } }: Report): Line[] {
  const line = (label: string, field: 'memoryBytes' | 'cpuPercent', format: (value: number) => string): Line => {
    const highest = Math.max(...usage.map((sample) => sample[field]));
    const values = buckets.map((_, index) => {
      const overlapping = usage.filter(
        ({ atMs }, place) => atMs > index * bucketMs && (usage[place - 1]?.atMs ?? 0) < (index + 1) * bucketMs,
      );
      return Math.max(0, ...overlapping.map((sample) => sample[field]));
    });
    return [`${label} ${format(highest)}`, values.map((value) => bar(value / highest)).join('')];
  };
  return usage.length > 0 ? [line('memory', 'memoryBytes', formatBytes), line('CPU', 'cpuPercent', formatPercent)] : [];
}

export function sparklines(report: Report): string[] {
  const { from, bucketMs, buckets, firstModelCallAt } = report.timeline;
  const bucketAt = (at: string, laterMs = 0) => Math.floor((Date.parse(at) + laterMs - Date.parse(from)) / bucketMs);
  const spanLine = (label: string, spans: { startedAt: string; durationMs?: number | null }[], mark = '━'): Line[] => {
    const ranges = spans.map(({ startedAt, durationMs }) => ({
      first: bucketAt(startedAt),
      last: bucketAt(startedAt, durationMs ?? 0),
    }));
    const drawing = buckets.map((_, index) =>
      ranges.some(({ first, last }) => first <= index && index <= last) ? mark : '·',
    );
    return spans.length > 0 ? [[label, drawing.join('')]] : [];
  };
  const firstCall = (step: number): Line => [
    '',
    step > MARK.length ? `${MARK} ▼`.padStart(step + 1) : `${' '.repeat(Math.max(0, step))}▼ ${MARK}`,
  ];
  const lines: Line[] = [
    ...(firstModelCallAt ? [firstCall(bucketAt(firstModelCallAt))] : []),
    ...spanLine('starts', report.starts.length > 1 ? report.starts.map((startedAt) => ({ startedAt })) : [], '▲'),
    ...spanLine('model calls', report.modelCalls),
    ...spanLine('tool calls', report.toolCalls),
    ...trafficLines(report),
    ...usageLines(report),
    ['', `0 ${formatDuration(buckets.length * bucketMs).padStart(buckets.length - 2)}`],
  ];
  return lines.map(([label, drawing]) => label.padEnd(LABEL_WIDTH) + drawing);
}
