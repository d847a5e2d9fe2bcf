import Fastify, { type FastifyInstance } from 'fastify';
import { isLoopback } from '../../core/endpoint.ts';
import type { AdminOptions } from './admin.ts';
import { QueryQueue } from './api/query-queue.ts';
import { addApiRoutes } from './api/routes.ts';
import { hostGuard, SECURITY_HEADERS, tokenGuard } from './guards.ts';
import { addPageRoutes } from './page-routes.ts';

function noCompiler(): never {
  throw new Error('routes check their input with zod, and have no JSON schemas');
}
/** Fastify's own compilers take longer to load than the rest of it. */
const NO_SCHEMAS = { compilersFactory: { buildValidator: noCompiler, buildSerializer: noCompiler } };

/** The admin server's routes, ready for requests. It listens nowhere itself. */
export async function buildApp(options: AdminOptions, token: string | undefined): Promise<FastifyInstance> {
  const { listen, hosts = [], metrics, isReady = () => true } = options;
  const app = Fastify({ schemaController: NO_SCHEMAS });
  app.addHook('onRequest', (_request, reply, done) => {
    reply.headers(SECURITY_HEADERS);
    done();
  });

  // Probes and scrapers come by any name, so these two do not check Host.
  app.get('/healthz', (_request, reply) => (isReady() ? reply.send('ok\n') : reply.code(503).send('not ready\n')));
  app.get('/metrics', { onRequest: tokenGuard(token) }, async (_request, reply) => {
    if (!metrics) return reply.code(404).send({ error: 'Only serve and run have metrics.' });
    return reply.type(metrics.contentType).send(await metrics.render());
  });

  const queue = new QueryQueue(options);
  app.addHook('onClose', () => queue.close());
  app.register(async (guarded) => {
    guarded.addHook('onRequest', hostGuard(hosts, isLoopback(listen.address)));
    guarded.addHook('onRequest', tokenGuard(token));
    addPageRoutes(guarded, () => queue.warmUp());
    addApiRoutes(guarded, queue);
    guarded.setNotFoundHandler((_request, reply) => reply.code(404).send({ error: 'There is no such page.' }));
  });

  await app.ready();
  return app;
}
