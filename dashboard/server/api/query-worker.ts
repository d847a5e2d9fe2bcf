import { parentPort, workerData } from 'node:worker_threads';
import type { Query, QueryContext } from './query.ts';
import { QueryHandler } from './query-handler.ts';

const handler = new QueryHandler(workerData as QueryContext);
parentPort?.on('message', (query: Query | 'stop') => {
  if (query === 'stop') process.exit();
  parentPort?.postMessage(handler.handle(query));
});
