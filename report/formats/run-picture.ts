// The picture of a run, as SVG: its steps, model calls, tool calls, traffic, memory and CPU on one time axis.
import { type ScaleLinear, scaleLinear, scaleSqrt } from 'd3-scale';
import { clip, formatBytes, formatCount, formatDuration, formatPercent } from '../../core/text/format.ts';
import { ORIGINS, type Origin } from '../../core/vocabulary.ts';
import type { Report } from '../model/report.ts';
import type { VerdictCounts } from '../model/traffic.ts';
import { attempts, FINDING_TEXT } from '../wording.ts';
import { figure, inWords, LEFT, px, splitBar, WIDTH } from './charts.ts';
import { type Markup, markup } from './markup.ts';

const RIGHT = WIDTH - 12;
const [TOP, AXIS_ROOM, LANE_GAP] = [22, 24, 12];
const [TRACK_HEIGHT, BAR_ROOM, CURVE_ROOM] = [14, 34, 30];
/** Spans that overlap more deeply than this share the last track. */
const MOST_TRACKS = 5;
/** Label widths are estimated from this, since SVG cannot measure text before it is drawn. */
const CHARACTER_WIDTH = 5.4;
const LONGEST_LABEL = 28;

/** Maps milliseconds since the start of the run to an x coordinate. */
type TimeScale = ScaleLinear<number, number>;

interface Lane {
  title: string;
  height: number;
  /** Drawn with the lane's top at 0. */
  content: Markup;
}

interface LabelledSpan {
  from: number;
  to: number;
  label: string;
  tooltip: string;
  style: string;
}

/** Places each span, with its label, on the first track that has room. Where none has, the label is left to the tooltip. */
function drawSpans(spans: LabelledSpan[], x: TimeScale): Pick<Lane, 'height' | 'content'> {
  const tracks: [left: number, right: number][][] = [];
  const drawn = spans.map(({ from, to, label: whole, tooltip, style }) => {
    const label = clip(whole, LONGEST_LABEL);
    const [left, labelWidth] = [x(from), label === '' ? 0 : label.length * CHARACTER_WIDTH + 6];
    const right = Math.max(left + 2, x(to));
    const place = labelWidth <= right - left ? 'inside' : right + labelWidth <= RIGHT ? 'after' : 'before';
    // Unlabelled spans may touch: only their true lengths must not overlap.
    const extent: [number, number] = [
      left - (place === 'before' ? labelWidth : 0),
      x(to) + (place === 'after' ? labelWidth + 2 : 0),
    ];
    const free = tracks.findIndex((track) => track.every(([start, end]) => end <= extent[0] || start >= extent[1]));
    const hasRoom = free >= 0 || tracks.length < MOST_TRACKS;
    const index = free >= 0 ? free : hasRoom ? tracks.push([]) - 1 : MOST_TRACKS - 1;
    if (hasRoom) tracks[index]?.push(extent);
    const labelAt = { inside: left + 3, after: right + 3, before: left - 3 }[place];
    return markup`<g class="${style}" transform="translate(0 ${index * TRACK_HEIGHT})"><title>${tooltip}</title>
<rect class="span" x="${px(left)}" y="1" width="${px(right - left)}" height="${TRACK_HEIGHT - 2}" rx="1.5"/>
${hasRoom && label !== '' && markup`<text class="span-label" x="${px(labelAt)}" y="10.5" text-anchor="${place === 'before' ? 'end' : 'start'}">${label}</text>`}</g>`;
  });
  return { height: tracks.length * TRACK_HEIGHT, content: markup`${drawn}` };
}

function spanLanes(
  { steps, modelCalls, toolCalls, criteria }: Report,
  x: TimeScale,
  since: (at: string) => number,
): Lane[] {
  const span = (at: string, durationMs: number | null, style: string, name: string, label = name): LabelledSpan => {
    const tooltip = `${name}: ${durationMs === null ? 'no result' : formatDuration(durationMs)}`;
    return { from: since(at), to: since(at) + (durationMs ?? 0), label, tooltip, style };
  };
  const statusOf = (name: string) => criteria.find((criterion) => criterion.name === name)?.status ?? 'ungraded';
  const lanes = {
    steps: steps.map(({ name, startedAt, durationMs }) => span(startedAt, durationMs, `step ${statusOf(name)}`, name)),
    'model calls': modelCalls.map(({ startedAt, durationMs, succeeded, model, host }) =>
      span(
        startedAt,
        durationMs,
        succeeded ? 'model' : 'step failed',
        `${model ?? host}${succeeded ? '' : ', failed'}`,
        '',
      ),
    ),
    'tool calls': toolCalls.map(({ startedAt, durationMs, name }) => span(startedAt, durationMs, 'agent', name)),
  };
  return Object.entries(lanes).flatMap(([title, spans]) => (spans.length > 0 ? { title, ...drawSpans(spans, x) } : []));
}

const scaleLabel = (text: string, y: number): Markup =>
  markup`<text class="tick" x="${LEFT - 5}" y="${y}" text-anchor="end">${text}</text>`;
const baseline = (y: number): Markup => markup`<path class="axis" d="M${LEFT} ${y}H${RIGHT}"/>`;

/** One for each origin, with its findings above its bars. All share a root scale, so that a burst flattens nothing. */
function trafficLanes(
  { timeline: { bucketMs, buckets }, findings }: Report,
  x: TimeScale,
  since: (at: string) => number,
): Lane[] {
  const highest = Math.max(1, ...buckets.flatMap((bucket) => ORIGINS.map((origin) => attempts(bucket[origin]))));
  const length = scaleSqrt([0, highest], [0, BAR_ROOM]);
  const bar = (counts: VerdictCounts, index: number): Markup | false => {
    const [stopped, allowed] = splitBar(counts, length);
    const column = markup`x="${px(x(index * bucketMs))}" width="${px((x(bucketMs) - LEFT) * 0.82)}"`;
    return (
      attempts(counts) > 0 &&
      markup`<g><title>${formatDuration(index * bucketMs)}: ${inWords(counts)}</title>
<rect class="refused" ${column} y="${px(-stopped)}" height="${px(stopped)}"/>
<rect class="allowed" ${column} y="${px(-stopped - allowed)}" height="${px(allowed)}"/></g>`
    );
  };
  const lane = (origin: Origin): Lane => {
    const sightings = findings
      .filter((finding) => finding.origin === origin)
      .flatMap(({ kind, firstAt, lastAt, everyStart, summary }) =>
        (everyStart ? [firstAt, lastAt] : [firstAt]).map((at): LabelledSpan => {
          return { from: since(at), to: since(at), label: FINDING_TEXT[kind], tooltip: summary, style: 'found' };
        }),
      );
    const marks = drawSpans(
      sightings.sort((a, b) => a.from - b.from),
      x,
    );
    const height = marks.height + BAR_ROOM + 2;
    const content = markup`<g class="${origin}">${marks.content}${scaleLabel(formatCount(highest), marks.height + 9)}
<g transform="translate(0 ${height})">${buckets.map((bucket, index) => bar(bucket[origin], index))}</g>${baseline(height)}</g>`;
    return { title: origin, height, content };
  };
  return ORIGINS.filter((origin) => origin !== 'unknown' || buckets.some(({ unknown }) => attempts(unknown) > 0)).map(
    lane,
  );
}

function usageLanes({ usage, starts: [start] }: Report, x: TimeScale, since: (at: string) => number): Lane[] {
  const lane = (title: string, field: 'memoryBytes' | 'cpuPercent', format: (value: number) => string): Lane => {
    const highest = Math.max(1, ...usage.map((sample) => sample[field]));
    const y = scaleLinear([0, highest], [CURVE_ROOM, 0]);
    // A sample is the mean since the one before, so the curve is a stair.
    const stairs = usage.map((sample) => `V${px(y(sample[field]))}H${px(x(sample.atMs))}`).join('');
    const content = markup`<path class="curve" d="M${px(x(start ? since(start) : 0))} ${CURVE_ROOM}${stairs}V${CURVE_ROOM}"/>${scaleLabel(format(highest), 6)}${baseline(CURVE_ROOM)}`;
    return { title, height: CURVE_ROOM, content };
  };
  return usage.length > 0 ? [lane('memory', 'memoryBytes', formatBytes), lane('CPU', 'cpuPercent', formatPercent)] : [];
}

/** Marks each start of the command, and shades the time from it to the next model call, when no agent can act. */
function startMarks(
  { starts, timeline, modelCalls }: Report,
  x: TimeScale,
  since: (at: string) => number,
  bottom: number,
): Markup[] {
  const times = starts.length > 0 ? starts.map(since) : [0];
  const replies = modelCalls.filter(({ succeeded }) => succeeded).map(({ startedAt }) => since(startedAt));
  const firstCall = timeline.firstModelCallAt === null ? undefined : since(timeline.firstModelCallAt);
  return times.map((time, index) => {
    const next = times[index + 1] ?? Infinity;
    const call = [firstCall ?? -1, ...replies].find((at) => at >= time && at < next);
    const [left, right] = [x(time), x(call ?? time)];
    const title = index === 0 ? 'Start' : 'Restart';
    const wait = call === undefined ? '' : `. First model call, ${formatDuration(call - (index === 0 ? 0 : time))}`;
    const fits = (title + wait).length * CHARACTER_WIDTH + 8 < Math.min(x(next), RIGHT) - left;
    return markup`<rect class="startup" x="${px(left)}" y="${TOP - 4}" width="${px(right - left)}" height="${bottom - TOP + 4}"/>
<path class="start" d="M${px(left)} 2V${bottom}"/>
${call !== undefined && markup`<path class="mark" d="M${px(right)} ${TOP - 4}V${bottom}"/>`}
<text class="mark-label" x="${px(Math.min(left + 4, RIGHT - 36))}" y="12">${title}${fits && wait}</text>`;
  });
}

/** The ticks fall on round hours, minutes or milliseconds, depending on the run's length. */
function timeAxis(x: TimeScale, spanMs: number, y: number): Markup[] {
  const unit = [3_600_000, 60_000].find((candidate) => spanMs >= 4 * candidate) ?? 1;
  return scaleLinear([0, spanMs / unit], [0, 1])
    .ticks(6)
    .map((tick) => tick * unit)
    .map(
      (ms) => markup`<path class="axis" d="M${px(x(ms))} ${y}v4"/>
<text class="tick" x="${px(x(ms))}" y="${y + 16}" text-anchor="middle">${ms === 0 ? 0 : formatDuration(ms)}</text>`,
    );
}

export function runPicture(report: Report): Markup {
  const { from, bucketMs, buckets } = report.timeline;
  const since = (at: string): number => Date.parse(at) - Date.parse(from);
  const spanMs = buckets.length * bucketMs;
  const x = scaleLinear([0, spanMs], [LEFT, RIGHT]).clamp(true);

  let top = TOP;
  const lanes = [
    ...spanLanes(report, x, since),
    ...trafficLanes(report, x, since),
    ...usageLanes(report, x, since),
  ].map(({ title, height, content }) => {
    const lane = markup`<g transform="translate(0 ${top})"><text class="lane" y="${height / 2 + 4}">${title}</text>${content}</g>\n`;
    top += height + LANE_GAP;
    return lane;
  });
  const bottom = top - LANE_GAP;
  return figure(
    'The run over time: its starts, model calls, tool calls, traffic by origin, memory and CPU',
    bottom + AXIS_ROOM,
    markup`${startMarks(report, x, since, bottom)}${lanes}${timeAxis(x, spanMs, bottom)}`,
    markup`<span class="key startup"></span>shaded: before the model is called, so no agent yet`,
  );
}
