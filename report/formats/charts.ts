// SVG charts. Allowed is a pale bar and refused a solid one, so they also read in a black-and-white print.
import { scaleLinear } from 'd3-scale';
import { formatCount } from '../../core/text/format.ts';
import { ORIGINS } from '../../core/vocabulary.ts';
import type { Summary, VerdictCounts } from '../model/traffic.ts';
import { attempts, refused } from '../wording.ts';
import { type Markup, markup } from './markup.ts';

export const WIDTH = 760;
export const LEFT = 112;
/** A bar has a minimum length, so that one refusal among a million requests still shows. */
const SMALLEST_MARK = 2.5;

export const px = (value: number): string => value.toFixed(1);
export const inWords = ({ allowed, denied, wouldDeny }: VerdictCounts): string =>
  `${formatCount(denied)} refused, ${wouldDeny > 0 ? `${formatCount(wouldDeny)} would be, ` : ''}${formatCount(allowed)} allowed`;

export function figure(description: string, height: number, content: Markup, key?: Markup): Markup {
  return markup`<figure>
<svg viewBox="0 0 ${WIDTH} ${height}" role="img" aria-label="${description}">${content}</svg>
<figcaption>${key}<span class="key refused"></span>solid: outside the policy<span class="key allowed"></span>pale: allowed</figcaption>
</figure>`;
}

/** The lengths of a bar's refused and allowed parts. */
export function splitBar(counts: VerdictCounts, scale: (count: number) => number): [refused: number, allowed: number] {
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
    const [stopped, allowed] = splitBar(counts, length);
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

/** A measure against its limit, which is the upright stroke. */
export function gauge(measured: number, threshold: number): Markup {
  const x = scaleLinear([0, Math.max(measured, threshold)], [0, 94]);
  return markup`<svg class="gauge" viewBox="0 0 96 10" aria-hidden="true">
<rect class="track" y="2" width="${px(x(threshold))}" height="6"/><rect class="fill" y="2" width="${px(x(measured))}" height="6"/>
<path d="M${px(x(threshold) + 1)} 0v10"/></svg>`;
}
