import { lazy } from '../../core/lazy.ts';
import type { Client } from '../client.ts';
import { serveHttp1 } from '../http1/server.ts';
import type { Services } from '../services.ts';
import type { RequestSource } from './source.ts';

const loadHttp2 = lazy(() => import('../http2/server.ts'));

/** Serves the requests on a client's connection to a server. HTTP/2 is loaded on first use. */
export async function serveHttp(
  services: Services,
  client: Client,
  source: RequestSource,
  version: 'http1' | 'http2',
): Promise<void> {
  if (version === 'http1') await serveHttp1(services, client, source);
  else (await loadHttp2()).serveHttp2(services, client, source);
}
