import { Readable } from 'node:stream';
import type { FastifyInstance } from 'fastify';
import type { Query, QueryError, QueryResult, Topic } from './query.ts';
import type { QueryQueue } from './query-queue.ts';

const JSON_TYPE = 'application/json';

const ROUTES: { path: string; topic: Topic; downloadAs?: string }[] = [
  { path: '', topic: 'runs' },
  { path: '/:run/report', topic: 'report' },
  { path: '/:run/overview', topic: 'overview' },
  { path: '/:run/verdict', topic: 'verdict' },
  { path: '/:run/summary', topic: 'summary' },
  { path: '/:run/diff', topic: 'diff' },
  { path: '/:run/events', topic: 'events' },
  { path: '/:run/events/:event', topic: 'event' },
  { path: '/:run/report.json', topic: 'report', downloadAs: JSON_TYPE },
  { path: '/:run/report.html', topic: 'html', downloadAs: 'text/html' },
  { path: '/:run/events.csv', topic: 'csv', downloadAs: 'text/csv' },
  { path: '/:run/events.jsonl', topic: 'jsonl', downloadAs: 'application/jsonl' },
];

type Ask = (question: Query) => Promise<QueryResult | QueryError>;

/** All of them only read. */
export function addApiRoutes(app: FastifyInstance, queue: QueryQueue): void {
  for (const { path, topic, downloadAs } of ROUTES) {
    app.get<{ Params: Pick<Query, 'run' | 'event'> }>(`/api/runs${path}`, async (request, reply) => {
      const ask: Ask = (question) => queue.ask(question, () => !request.socket.destroyed);
      const answer = await ask({ topic, ...request.params, query: request.query });
      if ('error' in answer) return reply.code(answer.status).send({ error: answer.error });
      if (downloadAs) {
        const name = `outgate-${request.params.run}-${path.split('/').at(-1)}`.replace(/[^\w.-]/g, '_');
        reply.header('content-disposition', `attachment; filename="${name}"`);
      }
      reply.type(`${downloadAs ?? JSON_TYPE}; charset=utf-8`);
      return reply.send(answer.next ? Readable.from(pieces(answer, ask), { objectMode: false }) : answer.text);
    });
  }
}

/** A failure half-way breaks the connection, so that a short export is never taken for a whole one. */
async function* pieces(first: QueryResult, ask: Ask): AsyncGenerator<string> {
  for (let piece: QueryResult | QueryError = first; ; piece = await ask(piece.next)) {
    if ('error' in piece) throw new Error(piece.error);
    yield piece.text;
    if (!piece.next) return;
  }
}
