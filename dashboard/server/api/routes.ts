import { Readable } from 'node:stream';
import type { FastifyInstance } from 'fastify';
import type { Query, QueryError, QueryResult } from './query.ts';
import type { QueryQueue } from './query-queue.ts';

const JSON_TYPE = 'application/json';

const ROUTES: { path: string; kind: Query['kind']; downloadAs?: string }[] = [
  { path: '/status', kind: 'status' },
  { path: '/runs', kind: 'runs' },
  { path: '/runs/:run/report', kind: 'report' },
  { path: '/runs/:run/overview', kind: 'overview' },
  { path: '/runs/:run/verdict', kind: 'verdict' },
  { path: '/runs/:run/summary', kind: 'summary' },
  { path: '/runs/:run/diff', kind: 'diff' },
  { path: '/runs/:run/compare', kind: 'compare' },
  { path: '/runs/:run/refusal', kind: 'refusal' },
  { path: '/runs/:run/conversation', kind: 'conversation' },
  { path: '/runs/:run/requests', kind: 'requests' },
  { path: '/runs/:run/upstream', kind: 'upstream' },
  { path: '/runs/:run/events', kind: 'events' },
  { path: '/runs/:run/events/:event', kind: 'event' },
  { path: '/runs/:run/report.json', kind: 'report', downloadAs: JSON_TYPE },
  { path: '/runs/:run/report.html', kind: 'html', downloadAs: 'text/html' },
  { path: '/runs/:run/events.csv', kind: 'csv', downloadAs: 'text/csv' },
  { path: '/runs/:run/events.jsonl', kind: 'jsonl', downloadAs: 'application/jsonl' },
];

type RunQuery = (query: Query) => Promise<QueryResult | QueryError>;

/** Adds the routes that read the store. None of them changes anything. */
export function addApiRoutes(app: FastifyInstance, queue: QueryQueue): void {
  for (const { path, kind, downloadAs } of ROUTES) {
    app.get<{ Params: Pick<Query, 'run' | 'event'> }>(`/api${path}`, async (request, reply) => {
      const run: RunQuery = (query) => queue.run(query, () => !request.socket.destroyed);
      const result = await run({ kind, ...request.params, parameters: request.query });
      if ('error' in result) return reply.code(result.status).send({ error: result.error });
      if (downloadAs) {
        const name = `outgate-${request.params.run}-${path.split('/').at(-1)}`.replace(/[^\w.-]/g, '_');
        reply.header('content-disposition', `attachment; filename="${name}"`);
      }
      reply.type(`${downloadAs ?? JSON_TYPE}; charset=utf-8`);
      return reply.send(result.next ? Readable.from(chunks(result, run), { objectMode: false }) : result.text);
    });
  }
}

/** A failure half-way breaks the connection, so that a short export is never taken for a whole one. */
async function* chunks(first: QueryResult, run: RunQuery): AsyncGenerator<string> {
  for (let chunk: QueryResult | QueryError = first; ; chunk = await run(chunk.next)) {
    if ('error' in chunk) throw new Error(chunk.error);
    yield chunk.text;
    if (!chunk.next) return;
  }
}
