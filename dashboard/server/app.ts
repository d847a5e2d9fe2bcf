import Fastify, { type FastifyInstance } from 'fastify';
import { type Endpoint, isLoopback } from '../../core/endpoint.ts';
import type { QueryContext } from './api/query.ts';
import type { QueryQueue } from './api/query-queue.ts';
import { addApiRoutes } from './api/routes.ts';
import { addApprovalRoutes } from './approval-routes.ts';
import { hostGuard, SECURITY_HEADERS, tokenGuard } from './guards.ts';
import { addPageRoutes } from './page-routes.ts';

export interface AppOptions extends QueryContext {
  listen: Endpoint;
  token?: string;
  /** Names under which the dashboard is reached, besides `localhost`. */
  hosts?: readonly string[];
  metrics?: { contentType: string; render(): string | Promise<string> };
}

function noCompiler(): never {
  throw new Error('routes check their input with zod, and have no JSON schemas');
}
/** Fastify's own compilers take longer to load than the rest of it. */
const NO_SCHEMAS = { compilersFactory: { buildValidator: noCompiler, buildSerializer: noCompiler } };

/** Builds the admin server's routes. The app opens no socket: `startAdmin` passes requests to it. */
export async function buildApp(options: AppOptions, queue: QueryQueue): Promise<FastifyInstance> {
  const { listen, token, hosts = [], metrics } = options;
  const app = Fastify({ schemaController: NO_SCHEMAS });
  app.addHook('onRequest', (_request, reply, done) => {
    reply.headers(SECURITY_HEADERS);
    done();
  });

  // Scrapers reach the server by any name, so this route does not check Host.
  app.get('/metrics', { onRequest: tokenGuard(token) }, async (_request, reply) => {
    if (!metrics) return reply.code(404).send({ error: 'Only serve and run have metrics.' });
    return reply.type(metrics.contentType).send(await metrics.render());
  });

  app.register(async (guarded) => {
    guarded.addHook('onRequest', hostGuard(hosts, isLoopback(listen.address)));
    guarded.addHook('onRequest', tokenGuard(token));
    addPageRoutes(guarded, () => queue.warmUp());
    addApiRoutes(guarded, queue);
    addApprovalRoutes(guarded, options.dataDir);
    guarded.setNotFoundHandler((_request, reply) => reply.code(404).send({ error: 'There is no such page.' }));
  });

  await app.ready();
  return app;
}
