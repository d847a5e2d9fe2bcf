import { serveMessages, threadSetup } from '../../../store/sqlite-thread.ts';
import type { Query, QueryContext } from './query.ts';
import { QueryHandler } from './query-handler.ts';

const handler = new QueryHandler(threadSetup<QueryContext>());
serveMessages((query: Query) => handler.handle(query));
