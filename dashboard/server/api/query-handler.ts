// Runs the API's queries against the store. This code runs in the query worker, never on the proxy's thread.
import { LRUCache } from 'lru-cache';
import { errorMessage, UsageError } from '../../../core/errors.ts';
import { printableJson } from '../../../core/text/printable.ts';
import { comparedRun } from '../../../report/compare/compare.ts';
import { diffRuns } from '../../../report/diff/diff.ts';
import { renderHtml } from '../../../report/formats/html.ts';
import { buildReport, judgeRun } from '../../../report/report.ts';
import { summarize } from '../../../report/summary/summary.ts';
import { type RunReader, UnreadableRun } from '../../../store/reader.ts';
import { NoSuchRun, Store } from '../../../store/store.ts';
import type { RunPair } from '../../api.ts';
import { conversationPage } from './conversation.ts';
import { eventDetail, eventPage } from './events.ts';
import { exportChunk } from './export.ts';
import { overviewOf, refusalDetail } from './overview.ts';
import { NotFound, PARAMETERS, readParameters } from './parameters.ts';
import type { Query, QueryContext, QueryError, QueryResult, RunQueryKind } from './query.ts';
import { RunIndex } from './runs.ts';
import { requestsPage, upstreamProblems } from './traffic.ts';

const CACHE_CHARACTERS = 16_000_000;

// None of these is given a criteria file, so none runs a command.
const RUN_QUERIES: Record<RunQueryKind, (reader: RunReader, query: Query) => object | string> = {
  report: withoutParameters(buildReport),
  html: withoutParameters((reader) => renderHtml(buildReport(reader))),
  // Unlike the overview, the verdict checks the whole seal, so that it is always the one that `check` gives.
  verdict: withoutParameters(judgeRun),
  overview: (reader, query) => overviewOf(reader, readParameters(PARAMETERS.overview, query)),
  summary: (reader, query) => summarize(reader, readParameters(PARAMETERS.filter, query)),
  refusal: (reader, query) => refusalDetail(reader, readParameters(PARAMETERS.refusal, query)),
  conversation: (reader, query) => conversationPage(reader, readParameters(PARAMETERS.conversation, query)),
  requests: (reader, query) => requestsPage(reader, readParameters(PARAMETERS.requests, query)),
  upstream: (reader, query) => upstreamProblems(reader, readParameters(PARAMETERS.period, query)),
  events: (reader, query) => eventPage(reader, readParameters(PARAMETERS.events, query)),
  event: (reader, query) => eventDetail(reader, query.event ?? '', readParameters(PARAMETERS.event, query)),
};

function withoutParameters(read: (reader: RunReader) => object | string) {
  return (reader: RunReader, query: Query) => {
    readParameters(PARAMETERS.none, query);
    return read(reader);
  };
}

const resultOf = (value: object | string): QueryResult => ({
  text: typeof value === 'string' ? value : printableJson(value),
});

function statusOf(error: unknown): number {
  if (error instanceof NoSuchRun || error instanceof NotFound) return 404;
  return error instanceof UsageError && !(error instanceof UnreadableRun) ? 400 : 500;
}

export class QueryHandler {
  readonly #store: Store;
  readonly #runs: RunIndex;
  readonly #cache = new LRUCache<string, QueryResult>({
    maxSize: CACHE_CHARACTERS,
    sizeCalculation: ({ text }) => text.length + 1,
  });

  constructor(context: QueryContext) {
    this.#store = new Store(context.dataDir);
    this.#runs = new RunIndex(context);
  }

  handle(query: Query): QueryResult | QueryError {
    try {
      return this.#run(query);
    } catch (error) {
      return { status: statusOf(error), error: errorMessage(error) };
    }
  }

  #run(query: Query): QueryResult {
    const { kind, run = 'latest' } = query;
    switch (kind) {
      case 'status':
        return resultOf(this.#runs.status(readParameters(PARAMETERS.status, query).run));
      case 'runs':
        return resultOf(this.#runs.list(readParameters(PARAMETERS.runs, query)));
      case 'diff':
        return this.#readPair(kind, [readParameters(PARAMETERS.pair, query).base, run], diffRuns);
      case 'compare':
        return this.#readPair(kind, this.#runs.inOrder(readParameters(PARAMETERS.pair, query).base, run), runPair);
      case 'csv':
      case 'jsonl':
        return this.#store.read(run, (reader) => exportChunk(reader, query));
      default:
        return this.#store.read(run, (reader) =>
          this.#cached([query, reader.revision()], () => RUN_QUERIES[kind](reader, query)),
        );
    }
  }

  #readPair(kind: string, runs: [string, string], read: (before: RunReader, after: RunReader) => object) {
    return this.#store.read(runs[0], (before) =>
      this.#store.read(runs[1], (after) =>
        this.#cached([kind, before.revision(), after.revision()], () => read(before, after)),
      ),
    );
  }

  #cached(key: unknown, read: () => object | string): QueryResult {
    const text = JSON.stringify(key);
    const result = this.#cache.get(text) ?? resultOf(read());
    this.#cache.set(text, result);
    return result;
  }
}

function runPair(before: RunReader, after: RunReader): RunPair {
  return { comparison: { runs: [comparedRun(before), comparedRun(after)] }, diff: diffRuns(before, after) };
}
