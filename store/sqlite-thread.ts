// A worker thread that uses SQLite. If such a thread is terminated during a call into the addon, the whole process
// aborts. `process.exit` terminates threads too, so a thread is only ever ended between two messages.
import { parentPort, Worker, type WorkerOptions, workerData } from 'node:worker_threads';
import { packageFile } from '../core/package-file.ts';

/** A thread starts busy, because it first loads the addon. */
const [BUSY, IDLE, EXITING] = [0, 1, 2];
const STOP = 'stop';
/** A thread that dies while the process is exiting never turns idle, so the wait has a limit. */
const EXIT_WAIT_MS = 60_000;

interface ThreadData {
  setup: unknown;
  /** One number that both threads share. */
  state: Int32Array;
}

const running = new Set<ThreadData['state']>();

function waitForThreads(): void {
  for (const state of running) {
    while (Atomics.compareExchange(state, 0, IDLE, EXITING) === BUSY) {
      if (Atomics.wait(state, 0, BUSY, EXIT_WAIT_MS) === 'timed-out') break;
    }
  }
}

/** `file` is relative to the package, and must call `serveMessages`. */
export function startThread(file: string, setup: unknown, options: WorkerOptions): Worker {
  const state = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
  const worker = new Worker(packageFile(file), { ...options, workerData: { setup, state } satisfies ThreadData });
  // It goes first, because another listener may end the process with a signal.
  if (!process.listeners('exit').includes(waitForThreads)) process.prependListener('exit', waitForThreads);
  running.add(state);
  const forget = () => running.delete(state);
  return worker.once('error', forget).once('exit', forget);
}

/** Resolves when the thread has handled its earlier messages and ended. */
export function stopThread(worker: Worker): Promise<unknown> {
  return new Promise((resolve) => worker.once('exit', resolve).postMessage(STOP));
}

/** Within the thread, this is the `setup` that `startThread` was given. */
export function threadSetup<Setup>(): Setup {
  return (workerData as ThreadData).setup as Setup;
}

/** Within the thread, this answers each message with what `handle` returns. */
export function serveMessages<Message>(handle: (message: Message) => unknown): void {
  const { state } = workerData as ThreadData;
  const turnIdle = (): void => {
    Atomics.store(state, 0, IDLE);
    Atomics.notify(state, 0);
  };
  parentPort?.on('message', (message: Message | typeof STOP) => {
    if (message === STOP) process.exit();
    if (Atomics.compareExchange(state, 0, IDLE, BUSY) === EXITING) return;
    try {
      parentPort?.postMessage(handle(message));
    } finally {
      turnIdle();
    }
  });
  turnIdle();
}
