import { formatDuration } from '../../core/text/format.ts';
import { ORIGINS } from '../../core/vocabulary.ts';
import type { Timeline, VerdictCounts } from '../model.ts';
import { refused } from '../wording.ts';

const BARS = '▁▂▃▄▅▆▇█';
const LABEL_WIDTH = 17;
const MARK = 'first model call';

const SERIES = { allowed: (counts: VerdictCounts) => counts.allowed, refused };

/** The timeline for a fixed-width font: one line for each origin and outcome that has any events, on one scale. */
export function sparklines({ from, bucketMs, buckets, firstModelCallAt }: Timeline): string[] {
  const rows = ORIGINS.flatMap((origin) =>
    Object.entries(SERIES).map(([outcome, count]) => ({
      label: `${origin} ${outcome}`,
      values: buckets.map((bucket) => count(bucket[origin])),
    })),
  ).filter(({ values }) => values.some(Boolean));
  const highest = Math.max(...rows.flatMap(({ values }) => values));
  const bar = (value: number): string =>
    value === 0 ? '·' : BARS.charAt(Math.ceil(Math.sqrt(value / highest) * BARS.length) - 1);

  const indent = ' '.repeat(LABEL_WIDTH);
  const drawn = rows.map(({ label, values }) => label.padEnd(LABEL_WIDTH) + values.map(bar).join(''));
  if (firstModelCallAt) {
    const step = Math.floor((Date.parse(firstModelCallAt) - Date.parse(from)) / bucketMs);
    drawn.unshift(indent + (step > MARK.length ? `${MARK} ▼`.padStart(step + 1) : `${' '.repeat(step)}▼ ${MARK}`));
  }
  return [...drawn, `${indent}0 ${formatDuration(buckets.length * bucketMs).padStart(buckets.length - 2)}`];
}
