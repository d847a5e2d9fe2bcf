import type { Worker } from 'node:worker_threads';
import { errorMessage } from '../../core/errors.ts';
import { startThread, stopThread } from '../sqlite-thread.ts';
import type { WriterOrder, WriterReply, WriterSetup } from './writer-thread.ts';

/** The thread's objects are short-lived, and V8's default young generation alone would take a third of the memory budget. */
const NURSERY_MB = 4;

/** The main thread's end of the writer thread. One order at a time; a thread that has died is started again. */
export class WriterLink {
  readonly #setup: () => WriterSetup;
  readonly #onNotice: (message: string) => void;
  #worker: Worker | undefined;
  #answer: ((reply: WriterReply) => void) | undefined;

  constructor(setup: () => WriterSetup, onNotice: (message: string) => void) {
    this.#setup = setup;
    this.#onNotice = onNotice;
  }

  /** Never rejects. */
  send(order: WriterOrder): Promise<WriterReply> {
    return new Promise((resolve) => {
      this.#answer = resolve;
      try {
        this.#worker ??= this.#start();
        this.#worker.postMessage(order);
      } catch (error) {
        resolve({ kind: 'failed', message: errorMessage(error) });
      }
    });
  }

  /** An order that is under way is finished, but its reply is ignored, so that no further order follows it. */
  stop(): void {
    if (this.#worker) void stopThread(this.#worker);
    this.#answer = undefined;
    this.#worker = undefined;
  }

  #start(): Worker {
    const worker = startThread('dist/store/write/writer-thread.js', this.#setup(), {
      resourceLimits: { maxYoungGenerationSizeMb: NURSERY_MB },
      execArgv: [],
      // Left to itself, a worker pipes into the process's streams, which opens them and can change their modes.
      stdout: true,
      stderr: true,
    });
    worker.on('message', (reply: WriterReply) => {
      if (reply.kind === 'notice') this.#onNotice(reply.message);
      else this.#answer?.(reply);
    });
    worker.on('error', (error) => {
      this.#worker = undefined;
      this.#answer?.({ kind: 'failed', message: errorMessage(error) });
    });
    worker.unref();
    return worker;
  }
}
