import { once } from 'node:events';
import { get } from 'node:http';
import { text } from 'node:stream/consumers';
import { afterAll } from 'vitest';
import { type AdminOptions, type AdminServer, startAdmin } from '../../dashboard/server/admin.ts';
import { scratch } from '../support/scratch.ts';

const started: AdminServer[] = [];
afterAll(() => Promise.all(started.map((server) => server.close())));

/** An admin server on a free loopback port, closed when the test file ends. */
export async function admin(options: Partial<AdminOptions> = {}) {
  const server = await startAdmin({ listen: { address: '127.0.0.1', port: 0 }, dataDir: scratch(), ...options });
  started.push(server);
  // fetch would neither send a Host of our choosing nor leave the path as it is.
  const ask = async (path: string, headers = {}) => {
    const [response] = await once(get(server.url, { path, headers }), 'response');
    return { status: response.statusCode, headers: response.headers, body: await text(response) };
  };
  return { ...server, ask, json: async (path: string) => JSON.parse((await ask(path)).body) };
}
