import { parentPort, workerData } from 'node:worker_threads';
import { errorMessage, UsageError } from '../../../core/errors.ts';
import { UnreadableRun } from '../../../store/reader.ts';
import { NoSuchRun } from '../../../store/store.ts';
import type { Query, QueryContext, QueryError, QueryResult } from './query.ts';
import { NoSuchEvent, QueryHandler } from './query-handler.ts';

const answers = new QueryHandler(workerData as QueryContext);

function statusOf(error: unknown): number {
  if (error instanceof NoSuchRun || error instanceof NoSuchEvent) return 404;
  return error instanceof UsageError && !(error instanceof UnreadableRun) ? 400 : 500;
}

function reply(question: Query): QueryResult | QueryError {
  try {
    return answers.to(question);
  } catch (error) {
    return { status: statusOf(error), error: errorMessage(error) };
  }
}

parentPort?.on('message', (question: Query) => parentPort?.postMessage(reply(question)));
