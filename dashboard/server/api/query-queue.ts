import { Worker } from 'node:worker_threads';
import { errorMessage } from '../../../core/errors.ts';
import { packageFile } from '../../../core/package-file.ts';
import type { Query, QueryContext, QueryError, QueryResult } from './query.ts';

/** An open page asks every second. Once none does, the thread's memory is given back. */
const IDLE_MS = 30_000;
/** A page has at most a dozen questions open. */
const MAX_WAITING = 200;
/** A query that needs more ends its thread, and not the process that enforces the policy. */
const MAX_HEAP_MB = 512;

const BUSY: QueryError = { status: 503, error: 'The dashboard has too many questions waiting. Ask again shortly.' };

interface Job {
  question: Query;
  isWanted(): boolean;
  settle(reply: QueryResult | QueryError): void;
}

/** Puts questions to a thread of their own, one at a time, so that no query ever stalls the proxy. */
export class QueryQueue {
  readonly #context: QueryContext;
  readonly #waiting: Job[] = [];
  #current: Job | undefined;
  #thread: Worker | undefined;
  #idleTimer: NodeJS.Timeout | undefined;

  constructor({ dataDir, liveRun, proxyUrl }: QueryContext) {
    this.#context = { dataDir, liveRun, proxyUrl };
  }

  /** A question that is no longer wanted when its turn comes is skipped. */
  ask(question: Query, isWanted: () => boolean): Promise<QueryResult | QueryError> {
    if (this.#waiting.length >= MAX_WAITING) return Promise.resolve(BUSY);
    return new Promise((settle) => {
      this.#waiting.push({ question, isWanted, settle });
      if (!this.#current) this.#advance();
    });
  }

  /** Loads the thread while the browser is still loading the page. */
  warmUp(): void {
    this.#thread ??= this.#startThread();
    if (!this.#current) this.#advance();
  }

  async close(): Promise<void> {
    clearTimeout(this.#idleTimer);
    const thread = this.#thread;
    this.#thread = undefined;
    for (const job of [this.#current, ...this.#waiting.splice(0)]) job?.settle(BUSY);
    this.#current = undefined;
    await thread?.terminate();
  }

  #advance(): void {
    clearTimeout(this.#idleTimer);
    while (this.#waiting[0]?.isWanted() === false) this.#waiting.shift()?.settle(BUSY);
    this.#current = this.#waiting.shift();
    if (this.#current) {
      this.#thread ??= this.#startThread();
      this.#thread.postMessage(this.#current.question);
    } else {
      this.#idleTimer = setTimeout(() => void this.close(), IDLE_MS).unref();
    }
  }

  #startThread(): Worker {
    const thread = new Worker(packageFile('dist/dashboard/server/api/query-worker.js'), {
      workerData: this.#context,
      resourceLimits: { maxOldGenerationSizeMb: MAX_HEAP_MB },
    });
    const finish = (reply: QueryResult | QueryError, survives: boolean) => {
      if (thread !== this.#thread) return;
      if (!survives) this.#thread = undefined;
      this.#current?.settle(reply);
      this.#advance();
    };
    thread.on('message', (reply) => finish(reply, true));
    thread.on('error', (error) => finish({ status: 500, error: `The query failed: ${errorMessage(error)}` }, false));
    return thread;
  }
}
