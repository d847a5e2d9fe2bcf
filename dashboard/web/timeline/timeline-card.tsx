import { formatDuration } from '../../../core/text/format.ts';
import type { Timeline } from '../../../report/model/traffic.ts';
import type { RunInfo } from '../../../report/model/verdict.ts';
import { navigate, route, withParams } from '../state/route.ts';
import { Card } from '../ui/card.tsx';
import { IconButton } from '../ui/icon.tsx';
import { Link } from '../ui/link.tsx';
import { adjusted, type Range, rangeOf, roundedEnds } from './range.ts';
import { TimelineChart } from './timeline-chart.tsx';

export function TimelineCard({ run, timeline, whole }: { run: RunInfo; timeline: Timeline; whole: Timeline }) {
  const params = route.value;
  const isNarrowed = Boolean(params.from || params.to);
  const wholeRange = rangeOf(whole);
  const wholeRun = withParams({ from: undefined, to: undefined });
  const narrow = ({ from, to }: Range) => {
    if (from <= wholeRange.from && to >= wholeRange.to) return navigate(wholeRun);
    const [start, end] = roundedEnds({ from, to }).map((at) => new Date(at).toISOString());
    navigate(withParams({ run: run.id, from: start, to: end }));
  };
  // The buttons give keyboards and touch screens what dragging gives a mouse.
  const adjust = (change: Parameters<typeof adjusted>[2]) => () =>
    narrow(adjusted(rangeOf(timeline), wholeRange, change));
  const actions = (
    <>
      {isNarrowed && (
        <Link class="button" to={wholeRun}>
          Whole run
        </Link>
      )}
      <div class="button-group">
        <IconButton icon="left" label="Earlier" disabled={!isNarrowed} onClick={adjust({ shift: -0.5 })} />
        <IconButton icon="minus" label="Zoom out" disabled={!isNarrowed} onClick={adjust({ scale: 2 })} />
        <IconButton icon="plus" label="Zoom in" onClick={adjust({ scale: 0.5 })} />
        <IconButton icon="right" label="Later" disabled={!isNarrowed} onClick={adjust({ shift: 0.5 })} />
      </div>
    </>
  );
  const hint = `${formatDuration(timeline.bucketMs)} a bar · drag to narrow`;
  return (
    <Card title="Refusals over time" hint={hint} actions={actions} class="timeline">
      <TimelineChart timeline={timeline} onNarrow={narrow} />
    </Card>
  );
}
