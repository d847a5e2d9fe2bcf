import { useState } from 'preact/hooks';
import type { Finding, FindingKind } from '../../../core/finding.ts';
import { capitalized, formatCount, plural } from '../../../core/text/format.ts';
import { MAX_LISTED } from '../../../findings/event-group.ts';
import { FINDING_TEXT, groupFindings } from '../../../report/wording.ts';
import { route } from '../state/route.ts';
import { Card, Empty } from '../ui/card.tsx';
import { Link } from '../ui/link.tsx';
import { Badge, OriginMark, SeverityMark } from '../ui/marks.tsx';
import { Prose } from '../ui/text.tsx';

const SHOWN_AT_FIRST = 6;

/** Findings of these kinds often concern a host that has allowed traffic too, and count none of that. */
const BESIDE_ALLOWED_TRAFFIC: FindingKind[] = ['sni-mismatch', 'fallback-address', 'outside-resolver', 'retry-storm'];

/** The narrowest filter that keeps every event of a finding. */
function eventsBehind({ kind, origin, hosts, paths = [], passed }: Finding) {
  const allHosts = hosts.length < MAX_LISTED ? hosts.join(',') : undefined;
  return {
    origin,
    search: paths.length === 1 ? paths[0]?.path.replace(/\/?\*.*/, '') : undefined,
    // A tunnel's finding names the parent, under which each event has a name of its own.
    host: kind === 'dns-tunnel' ? `*.${hosts[0]}` : allHosts,
    verdict: passed === 0 && BESIDE_ALLOWED_TRAFFIC.includes(kind) ? 'deny' : undefined,
  };
}

const titleOf = ({ kind }: Finding) => capitalized(FINDING_TEXT[kind]);

export function FindingsCard({ findings, isNarrowed }: { findings: Finding[]; isNarrowed: boolean }) {
  const [showsAll, setShowsAll] = useState(false);
  const groups = groupFindings(findings);
  const shown = showsAll ? groups : groups.slice(0, SHOWN_AT_FIRST);
  return (
    <Card
      title="Findings"
      count={findings.length}
      hint={isNarrowed ? 'of the whole run, not only the chosen period' : groups.length > 1 ? 'worst first' : undefined}
      class="findings"
    >
      {groups.length === 0 && (
        <Empty icon="allowed" tone="good" title="No findings">
          No install, encrypted DNS, tunnelling, telemetry or retry storm was seen.
        </Empty>
      )}
      {shown.map((group) => (
        <FindingItem key={group.findings[0]?.key} {...group} />
      ))}
      {shown.length < groups.length && (
        <footer>
          <button type="button" class="button" onClick={() => setShowsAll(true)}>
            Show {formatCount(groups.length - shown.length)} more
          </button>
        </footer>
      )}
    </Card>
  );
}

/** Shows one finding, or several that describe one behaviour. */
export function FindingItem({ story, findings, run }: ReturnType<typeof groupFindings>[number] & { run?: string }) {
  const params = route.value;
  const [worst] = findings;
  if (!worst) return null;
  const total = (field: 'count' | 'passed') => findings.reduce((sum, finding) => sum + finding[field], 0);
  const eventsLink = (finding: Finding) => (
    <Link class="events-link" to={{ view: 'events', run: run ?? params.run, ...eventsBehind(finding) }}>
      {plural(finding.count, 'event')}
    </Link>
  );
  return (
    <article class="finding">
      <header>
        <SeverityMark severity={worst.severity} />
        <h3>{story ? capitalized(story.title) : titleOf(worst)}</h3>
        <OriginMark origin={worst.origin} />
        {total('passed') > 0 && <Badge tone="warn">{formatCount(total('passed'))} let through</Badge>}
        {findings.length === 1 && eventsLink(worst)}
      </header>
      <p>
        <Prose text={story?.summary ?? worst.summary} />
      </p>
      {findings.length > 1 && (
        <ul class="parts">
          {findings.map((finding) => (
            <li key={finding.key}>
              {titleOf(finding)} {eventsLink(finding)}
            </li>
          ))}
        </ul>
      )}
      {[...new Set(findings.map(({ fix }) => fix))].map((fix) => (
        <p key={fix} class="fix">
          <b>Fix</b>
          <span>
            <Prose text={fix} />
          </span>
        </p>
      ))}
    </article>
  );
}
