// SVG charts. Allowed is a pale bar and refused a solid one, so they also read in a black-and-white print.
import { scaleLinear, scaleSqrt } from 'd3-scale';
import { formatCount, formatDuration } from '../../core/text/format.ts';
import { ORIGINS, type Origin } from '../../core/vocabulary.ts';
import type { Summary, Timeline, VerdictCounts } from '../model.ts';
import { attempts, refused } from '../wording.ts';
import { type Markup, markup } from './markup.ts';

const WIDTH = 760;
const LEFT = 112;
/** So that one refusal among a million requests still shows. */
const SMALLEST_MARK = 2.5;

const px = (value: number): string => value.toFixed(1);
const inWords = ({ allowed, denied, wouldDeny }: VerdictCounts): string =>
  `${formatCount(denied)} refused, ${wouldDeny > 0 ? `${formatCount(wouldDeny)} would be, ` : ''}${formatCount(allowed)} allowed`;

function figure(description: string, height: number, content: Markup): Markup {
  return markup`<figure>
<svg viewBox="0 0 ${WIDTH} ${height}" role="img" aria-label="${description}">${content}</svg>
<figcaption><span class="key refused"></span>solid: outside the policy<span class="key allowed"></span>pale: allowed</figcaption>
</figure>`;
}

/** The lengths of a bar's refused and allowed parts. */
function split(counts: VerdictCounts, scale: (count: number) => number): [refused: number, allowed: number] {
  const whole = attempts(counts);
  const part = (count: number): number => (count === 0 ? 0 : Math.max(SMALLEST_MARK, (scale(whole) * count) / whole));
  return [part(refused(counts)), part(counts.allowed)];
}

export function originChart(totals: Summary['totals']): Markup {
  const [rowHeight, barHeight, labelRoom] = [30, 18, 280];
  const highest = Math.max(1, ...ORIGINS.map((origin) => attempts(totals[origin])));
  const length = scaleLinear([0, highest], [0, WIDTH - LEFT - labelRoom]);
  const bars = ORIGINS.map((origin, index) => {
    const counts = totals[origin];
    const [stopped, allowed] = split(counts, length);
    return markup`<g class="${origin}" transform="translate(0 ${index * rowHeight + 4})">
<text class="lane" y="13.5">${origin}</text>
<rect class="refused" x="${LEFT}" width="${px(stopped)}" height="${barHeight}"/>
<rect class="allowed" x="${px(LEFT + stopped)}" width="${px(allowed)}" height="${barHeight}"/>
<text x="${px(LEFT + stopped + allowed + (attempts(counts) > 0 ? 8 : 0))}" y="13.5">${attempts(counts) > 0 ? inWords(counts) : 'no traffic'}</text>
</g>`;
  });
  const description = ORIGINS.map((origin) => `${origin}: ${inWords(totals[origin])}`).join('; ');
  return figure(description, ORIGINS.length * rowHeight, markup`${bars}`);
}

/** Round numbers of the unit in which such a span is spoken of. */
function timeTicks(spanMs: number): number[] {
  const unit = [3_600_000, 60_000].find((candidate) => spanMs >= 4 * candidate) ?? 1;
  const ticks = scaleLinear([0, spanMs / unit], [0, 1]).ticks(6);
  return ticks.map((tick) => tick * unit);
}

/** One lane for each origin, all on one scale, whose root keeps a burst from flattening the rest. */
export function timelineChart({ from, bucketMs, buckets, firstModelCallAt }: Timeline): Markup {
  const [top, laneHeight, barRoom, axisRoom] = [16, 72, 54, 24];
  const lanes = ORIGINS.filter(
    (origin) => origin !== 'unknown' || buckets.some(({ unknown }) => attempts(unknown) > 0),
  );
  const bottom = top + lanes.length * laneHeight;
  const spanMs = buckets.length * bucketMs;
  const x = scaleLinear([0, spanMs], [LEFT, WIDTH - 24]);
  const barWidth = (x(bucketMs) - LEFT) * 0.82;
  const highest = Math.max(1, ...buckets.flatMap((bucket) => ORIGINS.map((origin) => attempts(bucket[origin]))));
  const length = scaleSqrt([0, highest], [0, barRoom]);

  const bar = (counts: VerdictCounts, index: number): Markup | false => {
    const [stopped, allowed] = split(counts, length);
    const column = markup`x="${px(x(index * bucketMs))}" width="${px(barWidth)}"`;
    return (
      attempts(counts) > 0 &&
      markup`<g><title>${formatDuration(index * bucketMs)}: ${inWords(counts)}</title>
<rect class="refused" ${column} y="${px(-stopped)}" height="${px(stopped)}"/>
<rect class="allowed" ${column} y="${px(-stopped - allowed)}" height="${px(allowed)}"/></g>`
    );
  };
  const lane = (origin: Origin, index: number): Markup =>
    markup`<g class="${origin}" transform="translate(0 ${top + (index + 1) * laneHeight})">
<text class="lane" y="${-barRoom / 2 + 4}">${origin}</text>
<path class="grid" d="M${LEFT} ${-barRoom}H${x(spanMs)}"/>
<text class="tick" x="${LEFT - 6}" y="${-barRoom + 4}" text-anchor="end">${formatCount(highest)}</text>
<text class="tick" x="${LEFT - 6}" y="3" text-anchor="end">0</text>
${buckets.map((bucket, step) => bar(bucket[origin], step))}
<path class="axis" d="M${LEFT} 0H${x(spanMs)}"/>
</g>`;
  const tick = (ms: number): Markup =>
    markup`<path class="axis" d="M${px(x(ms))} ${bottom}v4"/>
<text class="tick" x="${px(x(ms))}" y="${bottom + 17}" text-anchor="middle">${ms === 0 ? 0 : formatDuration(ms)}</text>`;
  const mark = (ms: number): Markup => {
    const [anchor, gap] = ms > spanMs / 2 ? ['end', -6] : ['start', 6];
    return markup`<path class="mark" d="M${px(x(ms))} 4V${bottom}"/>
<text class="mark-label" x="${px(x(ms) + gap)}" y="15" text-anchor="${anchor}">First model call, ${formatDuration(ms)}</text>`;
  };

  const firstCall = firstModelCallAt && mark(Date.parse(firstModelCallAt) - Date.parse(from));
  const content = markup`${lanes.map(lane)}${timeTicks(spanMs).map(tick)}${firstCall}`;
  return figure('Allowed and refused attempts over time, by origin', bottom + axisRoom, content);
}

/** A measure against its limit, which is the upright stroke. */
export function gauge(measured: number, threshold: number): Markup {
  const x = scaleLinear([0, Math.max(measured, threshold)], [0, 94]);
  return markup`<svg class="gauge" viewBox="0 0 96 10" aria-hidden="true">
<rect class="track" y="2" width="${px(x(threshold))}" height="6"/><rect class="fill" y="2" width="${px(x(measured))}" height="6"/>
<path d="M${px(x(threshold) + 1)} 0v10"/></svg>`;
}
