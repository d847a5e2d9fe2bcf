// Every question that the API answers. This runs in the query thread, never on the proxy's.
import { LRUCache } from 'lru-cache';
import { describeEvidence } from '../../../attribution/evidence.ts';
import { UsageError } from '../../../core/errors.ts';
import { publicEvent } from '../../../core/public-event.ts';
import { printableJson } from '../../../core/text/printable.ts';
import { diffRuns } from '../../../report/diff/diff.ts';
import { renderHtml } from '../../../report/formats/html.ts';
import { buildReport, judgeRun } from '../../../report/report.ts';
import { adviseOn } from '../../../report/suggest/advice.ts';
import { runInfoOf } from '../../../report/summary/run-info.ts';
import { summarize } from '../../../report/summary/summary.ts';
import type { RunReader } from '../../../store/reader.ts';
import { NoSuchRun, Store } from '../../../store/store.ts';
import type { EventDetail, EventPage, RunList } from '../../api.ts';
import { eventsAsCsv } from './event-csv.ts';
import { overviewOfRun } from './overview.ts';
import {
  DIFF_PARAMETERS,
  EVENT_PAGE_PARAMETERS,
  FILTER_PARAMETERS,
  NO_PARAMETERS,
  RUN_LIST_PARAMETERS,
  readParameters,
} from './parameters.ts';
import type { Query, QueryContext, QueryResult, Topic } from './query.ts';

/** Each is a file to open, and an open page asks every second. */
const MAX_RUNS_LISTED = 200;
const TRIED_NEXT = 6;
/** Few enough that other questions get their turn during an export. */
const EVENTS_PER_EXPORT_PIECE = 2000;
const CACHE_CHARACTERS = 16_000_000;

export class NoSuchEvent extends UsageError {}

type AboutRun = (reader: RunReader, question: Query) => QueryResult;

const describeRun = (reader: RunReader) => runInfoOf(reader.run());
const json = (value: unknown): QueryResult => ({ text: printableJson(value) });

export class QueryHandler {
  readonly #context: QueryContext;
  readonly #store: Store;
  readonly #cache = new LRUCache<string, QueryResult>({
    maxSize: CACHE_CHARACTERS,
    sizeCalculation: ({ text }) => text.length + 1,
  });

  constructor(context: QueryContext) {
    this.#context = context;
    this.#store = new Store(context.dataDir);
  }

  to(question: Query): QueryResult {
    const { topic, run = 'latest', query } = question;
    if (topic === 'runs') return json(this.#runs(readParameters(RUN_LIST_PARAMETERS, query).include));
    return this.#store.read(run, (reader) => {
      if (topic === 'csv' || topic === 'jsonl') return exportPiece(reader, question);
      if (topic !== 'diff') return this.#cached([question, reader.revision()], () => TOPICS[topic](reader, question));
      return this.#store.read(readParameters(DIFF_PARAMETERS, query).base, (base) =>
        this.#cached([topic, base.revision(), reader.revision()], () => json(diffRuns(base, reader))),
      );
    });
  }

  #runs(include: string | undefined): RunList {
    const { runs, unreadable } = this.#store.list(describeRun, MAX_RUNS_LISTED);
    if (include && runs.length + unreadable.length === MAX_RUNS_LISTED) {
      try {
        const older = this.#store.read(include, describeRun);
        if (!runs.some(({ id }) => id === older.id)) runs.push(older);
      } catch (error) {
        if (!(error instanceof NoSuchRun)) throw error;
      }
    }
    return { runs, unreadable, liveRun: this.#context.liveRun ?? null, proxyUrl: this.#context.proxyUrl ?? null };
  }

  #cached(key: unknown, work: () => QueryResult): QueryResult {
    const text = JSON.stringify(key);
    const answer = this.#cache.get(text) ?? work();
    this.#cache.set(text, answer);
    return answer;
  }
}

function ofWholeRun(answer: (reader: RunReader) => QueryResult): AboutRun {
  return (reader, { query }) => {
    readParameters(NO_PARAMETERS, query);
    return answer(reader);
  };
}

// None of these is given a criteria file, so none runs a command.
const TOPICS: Record<Exclude<Topic, 'runs' | 'diff' | 'csv' | 'jsonl'>, AboutRun> = {
  report: ofWholeRun((reader) => json(buildReport(reader))),
  html: ofWholeRun((reader) => ({ text: renderHtml(buildReport(reader)) })),
  overview: ofWholeRun((reader) => json(overviewOfRun(reader))),
  verdict: ofWholeRun((reader) => json(judgeRun(reader))),
  summary: (reader, { query }) => json(summarize(reader, readParameters(FILTER_PARAMETERS, query))),
  events: (reader, { query }) => json(eventPage(reader, query)),
  event: (reader, { event = '' }) => json(eventDetail(reader, event)),
};

function eventPage(reader: RunReader, query: unknown): EventPage {
  const { before, after, order, limit, ...filter } = readParameters(EVENT_PAGE_PARAMETERS, query);
  const events = reader.events({ filter, beforeId: before, afterId: after, order, limit: limit + 1 });
  return { events: events.slice(0, limit).map(publicEvent), more: events.length > limit };
}

function eventDetail(reader: RunReader, id: string): EventDetail {
  const event = /^\d{1,15}$/.test(id) ? reader.event(Number(id)) : undefined;
  if (!event) throw new NoSuchEvent('This run has no such event. Retention may have removed it.');
  const { origin, client } = event;
  const next = event.process
    ? reader.triedNext(event, TRIED_NEXT)
    : reader.events({ filter: { origin, client }, afterId: event.id, limit: TRIED_NEXT });
  return {
    event: publicEvent(event),
    evidence: describeEvidence(event.evidence),
    advice: event.verdict === 'allow' ? null : adviseOn(event, reader.findings()),
    next: next.map(publicEvent),
  };
}

/** The first piece fixes the run and its last event, so that the export of a live run ends. */
function exportPiece(reader: RunReader, question: Query): QueryResult {
  const { topic, query, remaining } = question;
  const { afterId, beforeId } = remaining ?? { afterId: 0, beforeId: reader.lastEventId() + 1 };
  const filter = readParameters(FILTER_PARAMETERS, query);
  const events = reader.events({ filter, afterId, beforeId, limit: EVENTS_PER_EXPORT_PIECE }).map(publicEvent);
  const last = events[EVENTS_PER_EXPORT_PIECE - 1];
  return {
    text:
      topic === 'csv' ? eventsAsCsv(events, !remaining) : events.map((event) => `${printableJson(event)}\n`).join(''),
    next: last && { ...question, run: reader.file.id, remaining: { afterId: last.id, beforeId } },
  };
}
