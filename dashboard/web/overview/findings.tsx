import { useState } from 'preact/hooks';
import type { Finding } from '../../../core/finding.ts';
import { capitalized, formatCount, plural } from '../../../core/text/format.ts';
import { FINDING_TEXT, groupFindings } from '../../../report/wording.ts';
import { usePlace } from '../state/route.ts';
import { Card, Empty } from '../ui/card.tsx';
import { Link } from '../ui/link.tsx';
import { Badge, OriginMark, SeverityMark } from '../ui/marks.tsx';
import { Prose } from '../ui/text.tsx';
import { eventsBehind } from './finding-events.ts';

const SHOWN_AT_FIRST = 6;

const titleOf = ({ kind }: Finding) => capitalized(FINDING_TEXT[kind]);

export function FindingsCard({ findings }: { findings: Finding[] }) {
  const [showsAll, setShowsAll] = useState(false);
  const groups = groupFindings(findings);
  const shown = showsAll ? groups : groups.slice(0, SHOWN_AT_FIRST);
  return (
    <Card
      title="Findings"
      count={findings.length}
      hint={groups.length > 1 ? 'worst first' : undefined}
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

/** One finding, or the several that tell one story. */
export function FindingItem({ story, findings, run }: ReturnType<typeof groupFindings>[number] & { run?: string }) {
  const place = usePlace();
  const [worst] = findings;
  if (!worst) return null;
  const total = (field: 'count' | 'passed') => findings.reduce((sum, finding) => sum + finding[field], 0);
  const eventsLink = (finding: Finding) => (
    <Link class="events-link" to={{ view: 'events', run: run ?? place.run, ...eventsBehind(finding) }}>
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
