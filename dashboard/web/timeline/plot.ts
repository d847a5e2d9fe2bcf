import UPlot from 'uplot';
import 'uplot/dist/uPlot.min.css';
import type { Timeline } from '../../../report/model/traffic.ts';
import { formatTime } from '../ui/text.tsx';
import { type Lane, lanesOf } from './lanes.ts';
import type { Range } from './range.ts';

/** These match the lane labels' layout in timeline.css. */
const LANE_PX = 28;
const AXIS_PX = 26;
const TICK_SPACING_PX = 80;
/** uPlot's steps go from 1 s to 5 s, which could leave a narrow chart with no tick at all. */
const WIDEST_STEP_RATIO = 5;
const SHORTEST_DRAG_PX = 4;
/** Shares of a lane's height. A single refusal must show beside a thousand. */
const LOWEST_BAR = 0.14;
const HIGHEST_BAR = 0.88;
const DAY_MS = 86_400_000;
/** uPlot's `BarsPathBuilderFacetUnit.ScaleValue`, a const enum that has no value at run time. */
const SCALE_VALUE = 1;

interface PlotListeners {
  onNarrow(range: Range): void;
  onHover(bucket: number | undefined): void;
}

/** The lanes as one chart whose y axis counts lanes from the bottom. */
export function createPlot(host: HTMLElement, timeline: Timeline, { onNarrow, onHover }: PlotListeners): UPlot {
  const lanes = lanesOf(timeline);
  const style = getComputedStyle(host);
  const colour = (name: string) => () => getComputedStyle(host).getPropertyValue(`--${name}`);
  const series = lanes.map(({ name }, index): UPlot.Series => {
    const floor = lanes.length - 1 - index;
    const y0 = { unit: SCALE_VALUE, values: (plot: UPlot) => Array.from(plot.data[0], () => floor) };
    const y1 = { unit: SCALE_VALUE, values: (plot: UPlot, at: number) => plot.data[at] as number[] };
    const paths = UPlot.paths.bars?.({ size: [0.8, 24, 2], align: 1, disp: { y0, y1 } });
    return { fill: colour(name), width: 0, points: { show: false }, paths };
  });
  const options: UPlot.Options = {
    width: host.clientWidth,
    height: lanes.length * LANE_PX + AXIS_PX,
    ms: 1,
    padding: [0, 0, 0, 0],
    legend: { show: false },
    series: [{}, ...series],
    scales: { y: { range: [0, lanes.length] } },
    axes: [
      {
        size: AXIS_PX,
        space: (_plot, _axis, _min, _max, width) =>
          Math.min(TICK_SPACING_PX, (width - TICK_SPACING_PX) / WIDEST_STEP_RATIO),
        gap: 3,
        font: `11px ${style.fontFamily}`,
        stroke: colour('text-faint'),
        grid: { show: false },
        ticks: { size: 4, width: 1, stroke: colour('line-strong') },
        values: tickLabels,
      },
      { size: 0, splits: lanes.map((_, floor) => floor), values: () => [], grid: { width: 1, stroke: colour('line') } },
    ],
    cursor: { y: false, points: { show: false }, drag: { x: true, y: false, setScale: false } },
    hooks: {
      setCursor: [(plot) => onHover(bucketUnderCursor(plot))],
      setSelect: [
        (plot) => {
          const { left, width } = plot.select;
          plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
          if (width < SHORTEST_DRAG_PX) return;
          onNarrow({ from: plot.posToVal(left, 'x'), to: plot.posToVal(left + width, 'x') });
        },
      ],
    },
  };
  return new UPlot(options, plotData(timeline), host);
}

/** One point for the start of each bucket, and an empty one for the end of the last. */
export function plotData(timeline: Timeline): UPlot.AlignedData {
  const start = Date.parse(timeline.from);
  const times = Array.from({ length: timeline.buckets.length + 1 }, (_, index) => start + index * timeline.bucketMs);
  const tops = ({ counts, peak }: Lane, index: number, lanes: Lane[]) => {
    const lowest = lanes.length - 1 - index + LOWEST_BAR;
    return [...counts, 0].map((count) => (count === 0 ? null : lowest + ((HIGHEST_BAR - LOWEST_BAR) * count) / peak));
  };
  return [times, ...lanesOf(timeline).map(tops)];
}

function bucketUnderCursor({ cursor: { left = -1 }, data, over }: UPlot): number | undefined {
  return left < 0 ? undefined : Math.floor((left / over.clientWidth) * (data[0].length - 1));
}

function tickLabels(plot: UPlot, ticks: number[], _axis: number, _space: number, stepMs: number): (string | null)[] {
  const spansDays = (ticks.at(-1) ?? 0) - (ticks[0] ?? 0) >= DAY_MS;
  const style = stepMs < 1000 ? 'exact' : spansDays ? 'day' : 'clock';
  const margin = TICK_SPACING_PX / 2;
  let firstFree = margin;
  return ticks.map((tick) => {
    const left = plot.valToPos(tick, 'x');
    if (left < firstFree || left > plot.width - margin) return null;
    firstFree = left + TICK_SPACING_PX;
    return formatTime(tick, style);
  });
}
