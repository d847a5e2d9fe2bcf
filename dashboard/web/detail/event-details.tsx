import type { ComponentChildren } from 'preact';
import { capitalized, plural } from '../../../core/text/format.ts';
import type { Reason } from '../../../core/vocabulary.ts';
import type { Refusal } from '../../../report/model/traffic.ts';
import type { EventDetail } from '../../api.ts';
import { formatChannel } from '../events/event-table.tsx';
import { causeOf } from '../overview/refusals.tsx';
import { inView, withParams } from '../state/route.ts';
import { Link } from '../ui/link.tsx';
import { OriginMark, VerdictMark } from '../ui/marks.tsx';
import { Destination, Time } from '../ui/text.tsx';
import { EventFields } from './event-fields.tsx';
import { ProcessChain } from './process-chain.tsx';

const STRENGTHS = { direct: '(direct evidence).', inferred: '(inferred).', none: '(no evidence).' };

const WITHOUT_RULE: Partial<Record<Reason, string>> = {
  unlisted: 'No rule matches, and what no rule allows is refused.',
  request: 'No rule covers this method and path.',
  package: 'No rule covers this package.',
  approved: 'No rule matches, so outgate asked.',
  declined: 'No rule matches, so outgate asked.',
};

interface EventDetailsProps {
  detail: EventDetail;
  /** The group of refusals that the event stands for. */
  refusal: Refusal | undefined;
  /** What to do about it. */
  children: ComponentChildren;
}

export function EventDetails({ detail, refusal, children }: EventDetailsProps) {
  const { event, evidence } = detail;
  return (
    <>
      <header>
        <p>
          <VerdictMark verdict={event.verdict} /> <OriginMark origin={event.origin} />
          <Time at={refusal?.firstAt ?? event.time} as="day" />
        </p>
        <h2>{refusal ? <Destination host={refusal.host} /> : <Destination {...event} />}</h2>
        {refusal && <Tries refusal={refusal} />}
      </header>
      <section>
        <h3>Why</h3>
        <p>
          {causeOf(event.reason)}
          {event.detail && `: ${event.detail}`}.{' '}
          {event.verdict === 'would-deny' && 'It was let through, because the run only observes. '}
          {event.searchSuffix && `It is only an allowed name, tried under the search suffix ${event.searchSuffix}. `}
        </p>
        <p class="aside">
          {event.rule ? (
            <>
              Deciding rule: <code>{event.rule}</code>
            </>
          ) : (
            (WITHOUT_RULE[event.reason] ?? 'outgate checks this itself: no rule decided it.')
          )}
        </p>
      </section>
      <section>
        <h3>Who</h3>
        <p>
          <OriginMark origin={event.origin} /> <span class="aside">{STRENGTHS[evidence.strength]}</span>{' '}
          {evidence.sentence}
        </p>
        <ProcessChain event={event} />
      </section>
      {children}
      <TriedNext {...detail} />
      <section>
        <h3>{refusal ? 'The record of one try' : 'The record'}</h3>
        <EventFields event={event} />
      </section>
    </>
  );
}

function Tries({ refusal: { origin, verdict, hosts, steps, story, count, notListed } }: { refusal: Refusal }) {
  const reason = [...new Set(steps.map((step) => step.reason))].join(',');
  // A filter on only the listed hosts would leave some of the events out.
  const host = notListed.hosts === 0 ? hosts.join(',') : undefined;
  return (
    <p>
      {capitalized(story)}.
      <Link to={inView('events', { origin, verdict, host, reason })}>
        See {plural(count, 'event')}
        {host === undefined && ', among others with this cause'}
      </Link>
    </p>
  );
}

function TriedNext({ event, next, moreNext }: EventDetail) {
  const same = event.process ? { pid: String(event.process.pid) } : { origin: event.origin, client: event.client };
  return (
    <section>
      <h3>What this {event.process ? 'process' : 'origin'} tried next</h3>
      {next.length === 0 && <p class="aside">Nothing.</p>}
      <ol class="tried-next">
        {next.map((later) => (
          <li key={later.id}>
            <Link to={withParams({ event: String(later.id), refusal: undefined })}>
              <VerdictMark verdict={later.verdict} />
              <Destination {...later} />
              {later.origin === event.origin ? (
                <small>{formatChannel(later)}</small>
              ) : (
                <OriginMark origin={later.origin} />
              )}
              <Time at={later.time} as="exact" />
            </Link>
          </li>
        ))}
      </ol>
      {moreNext && (
        <Link to={inView('events', { ...same, from: event.time, to: undefined })}>See all that followed</Link>
      )}
    </section>
  );
}
