import { formatBytes, formatCount } from '../../../core/text/format.ts';
import { ORIGINS } from '../../../core/vocabulary.ts';
import type { OriginTotals, RunDiff, RunInfo, Summary } from '../../../report/model.ts';
import { refused } from '../../../report/wording.ts';
import { runPath, useResource } from '../state/resource.ts';
import { Icon } from '../ui/icon.tsx';
import { OriginMark } from '../ui/marks.tsx';

const MEASURES: Record<string, (totals: OriginTotals) => string> = {
  Refused: (totals) => formatCount(refused(totals)),
  Allowed: ({ allowed }) => formatCount(allowed),
  Sent: ({ bytesSent }) => formatBytes(bytesSent),
};

function useTotals(run: RunInfo) {
  return useResource<Summary>(runPath(run.id, 'summary'), run.state === 'live').data?.totals;
}

export function TotalsCompared({ diff }: { diff: RunDiff }) {
  const before = useTotals(diff.before);
  const after = useTotals(diff.after);
  return (
    <div class="origin-cards">
      {ORIGINS.map((origin) => (
        <section key={origin} class="card origin-card" aria-label={origin}>
          <header>
            <h2>
              <OriginMark origin={origin} />
            </h2>
          </header>
          <dl class="compared">
            {Object.entries(MEASURES).map(([name, measure]) => (
              <div key={name}>
                <dt>{name}</dt>
                {before && after ? <Change from={measure(before[origin])} to={measure(after[origin])} /> : <dd>…</dd>}
              </div>
            ))}
          </dl>
        </section>
      ))}
    </div>
  );
}

function Change({ from, to }: { from: string; to: string }) {
  if (from === to) return <dd>{to}</dd>;
  return (
    <dd>
      {from}
      <Icon name="arrow" />
      <span class="visually-hidden"> to </span>
      <strong>{to}</strong>
    </dd>
  );
}
