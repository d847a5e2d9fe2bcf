import { parentPort, workerData } from 'node:worker_threads';
import { errorMessage, UsageError } from '../../../core/errors.ts';
import { UnreadableRun } from '../../../store/reader.ts';
import { NoSuchRun } from '../../../store/store.ts';
import { NotFound } from './parameters.ts';
import type { Query, QueryContext, QueryError, QueryResult } from './query.ts';
import { QueryHandler } from './query-handler.ts';

const handler = new QueryHandler(workerData as QueryContext);

function statusOf(error: unknown): number {
  if (error instanceof NoSuchRun || error instanceof NotFound) return 404;
  return error instanceof UsageError && !(error instanceof UnreadableRun) ? 400 : 500;
}

function reply(query: Query): QueryResult | QueryError {
  try {
    return handler.handle(query);
  } catch (error) {
    return { status: statusOf(error), error: errorMessage(error) };
  }
}

parentPort?.on('message', (query: Query) => parentPort?.postMessage(reply(query)));
