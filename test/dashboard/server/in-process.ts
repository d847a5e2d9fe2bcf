import { QueryHandler } from '../../../dashboard/server/api/query-handler.ts';
import { buildApp } from '../../../dashboard/server/app.ts';

/** The admin server's routes with no socket and no query worker, which would take longer to start than most tests. */
export async function api(context: { dataDir: string; liveRun?: string }) {
  const handler = new QueryHandler(context);
  const queue = { run: async (query) => handler.handle(query) };
  const app = await buildApp({ listen: { address: '127.0.0.1', port: 0 }, ...context }, queue);
  return { ask: (path: string) => app.inject(path), json: async (path: string) => (await app.inject(path)).json() };
}
