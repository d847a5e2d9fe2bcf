import { formatBytes, formatCount, formatList } from '../../../core/text/format.ts';
import { type Mode, ORIGINS, type Origin, type Verdict } from '../../../core/vocabulary.ts';
import { attempts, formatDestination, refused } from '../../../report/wording.ts';
import type { Overview } from '../../api.ts';
import { inView } from '../state/route.ts';
import { Link } from '../ui/link.tsx';
import { OriginMark } from '../ui/marks.tsx';

const HOSTS_NAMED = 2;

const MEANINGS: Record<Origin, string> = {
  agent: 'tool calls that the model chose',
  runtime: 'what the product does by itself',
  unknown: 'the evidence does not say',
};

export function OriginCards({ overview, mode }: { overview: Overview; mode: Mode }) {
  const showsWouldDeny = mode === 'observe' || ORIGINS.some((origin) => overview.totals[origin].wouldDeny > 0);
  return (
    <div class="origin-cards">
      {ORIGINS.map((origin) => (
        <OriginCard key={origin} origin={origin} overview={overview} showsWouldDeny={showsWouldDeny} />
      ))}
    </div>
  );
}

function OriginCard({
  origin,
  overview,
  showsWouldDeny,
}: {
  origin: Origin;
  overview: Overview;
  showsWouldDeny: boolean;
}) {
  const totals = overview.totals[origin];
  // The counts leave these out, so the rows that they link to must as well.
  const searchTry = overview.searchSuffixTries > 0 ? 'false' : undefined;
  const inStep = overview.stepEvents > 0 ? 'false' : undefined;
  const count = (verdict: Verdict, value: number, label: string) => (
    <Link
      class={`figure ${verdict} ${value === 0 ? 'zero' : ''}`}
      to={inView('events', { origin, verdict, searchTry, inStep })}
    >
      <strong>{formatCount(value)}</strong> {label}
    </Link>
  );
  const share = (value: number, colour: string) =>
    value > 0 && <span style={{ flexGrow: value, background: `var(--${colour})` }} />;
  return (
    <section class="card origin-card" aria-label={origin}>
      <header>
        <h2>
          <OriginMark origin={origin} />
        </h2>
        <p class="hint">{MEANINGS[origin]}</p>
      </header>
      <div class="figures">
        {count('deny', totals.denied, 'refused')}
        {showsWouldDeny && count('would-deny', totals.wouldDeny, 'would refuse')}
        {count('allow', totals.allowed, 'allowed')}
      </div>
      <div class="share" aria-hidden="true">
        {share(refused(totals), origin)}
        {share(totals.allowed, 'allowed')}
      </div>
      <div class="card-foot">
        <p>{refusedHosts(overview, origin)}</p>
        <Link to={inView('allowed', { origin })}>{formatBytes(totals.bytesSent)} sent</Link>
      </div>
    </section>
  );
}

function refusedHosts({ totals, refusals, refusalCounts }: Overview, origin: Origin): string {
  if (attempts(totals[origin]) === 0) return 'Nothing seen';
  if (refused(totals[origin]) === 0) return 'Nothing refused';
  const hosts = new Set(refusals.filter((refusal) => refusal.origin === origin).map(formatDestination));
  const named = [...hosts].slice(0, HOSTS_NAMED);
  const others = refusalCounts.hosts[origin] - named.length;
  return formatList(others > 0 ? [...named, `${formatCount(others)} more`] : named);
}
