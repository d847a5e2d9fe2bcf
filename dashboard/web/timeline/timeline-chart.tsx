import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type UPlot from 'uplot';
import { formatCount } from '../../../core/text/format.ts';
import type { Timeline } from '../../../report/model/traffic.ts';
import { theme } from '../state/theme.ts';
import { OriginMark } from '../ui/marks.tsx';
import { formatTime } from '../ui/text.tsx';
import { lanesOf } from './lanes.ts';
import { createPlot, plotData } from './plot.ts';
import type { Range } from './range.ts';

export function TimelineChart({ timeline, onNarrow }: { timeline: Timeline; onNarrow(range: Range): void }) {
  const host = useRef<HTMLDivElement>(null);
  const plot = useRef<UPlot>(null);
  const narrow = useRef(onNarrow);
  narrow.current = onNarrow;
  const [hovered, setHovered] = useState<number>();

  useLayoutEffect(() => {
    const element = host.current;
    if (!element) return undefined;
    const made = createPlot(element, timeline, { onNarrow: (range) => narrow.current(range), onHover: setHovered });
    plot.current = made;
    const resizes = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height: made.height }));
    resizes.observe(element);
    return () => {
      resizes.disconnect();
      made.destroy();
    };
  }, []);
  useEffect(() => plot.current?.setData(plotData(timeline)), [timeline, theme.value]);

  const { from, bucketMs, buckets, firstModelCallAt } = timeline;
  const start = Date.parse(from);
  const pointed = hovered !== undefined && hovered < buckets.length ? hovered : undefined;
  const modelCall = firstModelCallAt ? (Date.parse(firstModelCallAt) - start) / (buckets.length * bucketMs) : -1;
  return (
    <div class="lanes">
      <p class="pointed-time">
        {pointed !== undefined && formatTime(start + pointed * bucketMs, bucketMs < 1000 ? 'exact' : 'day')}
      </p>
      <ul>
        {lanesOf(timeline).map(({ name, counts }) => (
          <li key={name}>
            {name === 'allowed' ? <span class="origin allowed">Allowed</span> : <OriginMark origin={name} />}
            <span>
              {formatCount(pointed === undefined ? counts.reduce((a, b) => a + b, 0) : (counts[pointed] ?? 0))}
            </span>
          </li>
        ))}
      </ul>
      <div class="plot-frame">
        <div ref={host} role="img" aria-label="Refusals over time, in one lane for each origin" />
        {modelCall >= 0 && modelCall <= 1 && (
          <p class={`model-call ${modelCall > 0.5 ? 'late' : ''}`} style={{ left: `${100 * modelCall}%` }}>
            <span>First model call</span>
          </p>
        )}
      </div>
    </div>
  );
}
