import { describeEvidence } from '../../../attribution/evidence.ts';
import { publicEvent } from '../../../core/public-event.ts';
import type { RunReader } from '../../../store/reader.ts';
import type { EventDetail, EventPage } from '../../api.ts';
import { NotFound, type ParametersOf } from './parameters.ts';
import { offerRule } from './rule-offer.ts';

const TRIED_NEXT = 6;

export function eventPage(reader: RunReader, parameters: ParametersOf<'events'>): EventPage {
  const { before, after, order, limit, ...filter } = parameters;
  const events = reader.events({ filter, beforeId: before, afterId: after, order, limit: limit + 1 });
  return { events: events.slice(0, limit).map(publicEvent), more: events.length > limit };
}

export function eventDetail(reader: RunReader, id: string, choices: ParametersOf<'event'>): EventDetail {
  const event = /^\d{1,15}$/.test(id) ? reader.event(Number(id)) : undefined;
  if (!event) throw new NotFound('This run has no such event. Retention may have removed it.');
  const { origin, client } = event;
  const next = event.process
    ? reader.triedNext(event, TRIED_NEXT + 1)
    : reader.events({ filter: { origin, client }, afterId: event.id, limit: TRIED_NEXT + 1 });
  return {
    event: publicEvent(event),
    evidence: describeEvidence(event.evidence),
    advice: offerRule(reader, event, choices),
    next: next.slice(0, TRIED_NEXT).map(publicEvent),
    moreNext: next.length > TRIED_NEXT,
  };
}
