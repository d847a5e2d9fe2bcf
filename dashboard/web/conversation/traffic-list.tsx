import { useState } from 'preact/hooks';
import { formatCount } from '../../../core/text/format.ts';
import type { TrafficLine } from '../../api.ts';
import { withParams } from '../state/route.ts';
import { Link } from '../ui/link.tsx';
import { OriginMark, VerdictMark } from '../ui/marks.tsx';
import { Destination } from '../ui/text.tsx';

const LINES_AT_FIRST = 8;
const LINES_AT_A_TIME = 100;

export function TrafficList({ lines, showsOrigin }: { lines: TrafficLine[]; showsOrigin?: boolean }) {
  const [limit, setLimit] = useState(LINES_AT_FIRST);
  if (lines.length === 0) return null;
  return (
    <>
      <ol class="traffic-list">
        {lines.slice(0, limit).map((line, index) => (
          <li key={index}>
            <Link to={withParams({ event: String(line.event) })}>
              <VerdictMark verdict={line.verdict} />
              <span class="target">
                {line.method} <Destination {...line} />
                {line.path} {line.port === null && 'DNS'} {line.category !== 'other' && line.category}{' '}
                {(line.failure ?? line.status) && `→ ${line.failure ?? line.status}`}
              </span>
              {line.count > 1 && <span class="counter">×{formatCount(line.count)}</span>}
              {showsOrigin && <OriginMark origin={line.origin} />}
            </Link>
          </li>
        ))}
      </ol>
      {lines.length > limit && (
        <button type="button" class="text-button" onClick={() => setLimit(limit + LINES_AT_A_TIME)}>
          Show more ({formatCount(limit)} of {formatCount(lines.length)})
        </button>
      )}
    </>
  );
}
