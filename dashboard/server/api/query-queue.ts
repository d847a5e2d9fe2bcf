import type { Worker } from 'node:worker_threads';
import { errorMessage } from '../../../core/errors.ts';
import { startThread, stopThread } from '../../../store/sqlite-thread.ts';
import type { Query, QueryContext, QueryError, QueryResult } from './query.ts';

/** An open page polls every second. Once none does, the worker ends and frees its memory. */
const IDLE_MS = 30_000;
/** A page has at most a dozen queries open. */
const MAX_WAITING = 200;
/** A query that needs more ends its thread, and not the process that enforces the policy. */
const MAX_HEAP_MB = 512;

const BUSY: QueryError = { status: 503, error: 'The dashboard has too many queries waiting. Try again shortly.' };

interface Job {
  query: Query;
  isWanted(): boolean;
  settle(reply: QueryResult | QueryError): void;
}

/** Runs queries on a worker thread, one at a time, so that no query ever stalls the proxy. */
export class QueryQueue {
  readonly #context: QueryContext;
  readonly #waiting: Job[] = [];
  #current: Job | undefined;
  #worker: Worker | undefined;
  #idleTimer: NodeJS.Timeout | undefined;

  constructor({ dataDir, liveRun, proxyUrl }: QueryContext) {
    this.#context = { dataDir, liveRun, proxyUrl };
  }

  /** A query that is no longer wanted when its turn comes is skipped. */
  run(query: Query, isWanted: () => boolean): Promise<QueryResult | QueryError> {
    if (this.#waiting.length >= MAX_WAITING) return Promise.resolve(BUSY);
    return new Promise((settle) => {
      this.#waiting.push({ query, isWanted, settle });
      if (!this.#current) this.#advance();
    });
  }

  /** Starts the worker ahead of the first query. */
  warmUp(): void {
    this.#worker ??= this.#startWorker();
    if (!this.#current) this.#advance();
  }

  async close(): Promise<void> {
    clearTimeout(this.#idleTimer);
    const worker = this.#worker;
    this.#worker = undefined;
    for (const job of [this.#current, ...this.#waiting.splice(0)]) job?.settle(BUSY);
    this.#current = undefined;
    if (worker) await stopThread(worker);
  }

  #advance(): void {
    clearTimeout(this.#idleTimer);
    while (this.#waiting[0]?.isWanted() === false) this.#waiting.shift()?.settle(BUSY);
    this.#current = this.#waiting.shift();
    if (this.#current) {
      this.#worker ??= this.#startWorker();
      this.#worker.postMessage(this.#current.query);
    } else {
      this.#idleTimer = setTimeout(() => void this.close(), IDLE_MS).unref();
    }
  }

  #startWorker(): Worker {
    const worker = startThread('dist/dashboard/server/api/query-worker.js', this.#context, {
      resourceLimits: { maxOldGenerationSizeMb: MAX_HEAP_MB },
    });
    const finish = (reply: QueryResult | QueryError, survives: boolean) => {
      if (worker !== this.#worker) return;
      if (!survives) this.#worker = undefined;
      this.#current?.settle(reply);
      this.#advance();
    };
    worker.on('message', (reply) => finish(reply, true));
    worker.on('error', (error) => finish({ status: 500, error: `The query failed: ${errorMessage(error)}` }, false));
    return worker;
  }
}
