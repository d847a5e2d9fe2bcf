import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { FastifyInstance } from 'fastify';
import { bindFailure } from '../../core/bind-failure.ts';
import { type Endpoint, formatAuthority, isLoopback, localUrl } from '../../core/endpoint.ts';
import { errorCode, UsageError } from '../../core/errors.ts';
import { QueryQueue } from './api/query-queue.ts';
import type { AppOptions } from './app.ts';

/** No request here has a body, so a client that takes longer is only holding a socket. */
const REQUEST_TIMEOUT_MS = 10_000;
/** The limit is far above a few browsers and scrapers, and far below what would starve the proxy of descriptors. */
const MAX_CONNECTIONS = 256;

export interface AdminOptions extends AppOptions {
  isReady?(): boolean;
}

export type AdminAccess = Pick<AdminOptions, 'listen' | 'token' | 'hosts'>;

export interface AdminServer {
  endpoint: Endpoint;
  /** Where a browser on this machine finds the dashboard. */
  url: string;
  close(): Promise<void>;
}

/** Fastify loads with the first request that needs it, so neither the proxy's start nor a health probe waits for it. */
export async function startAdmin(options: AdminOptions): Promise<AdminServer> {
  const { listen, isReady = () => true } = options;
  const token = checkedToken(options);

  const queue = new QueryQueue(options);
  let app: Promise<FastifyInstance> | undefined;
  const server = createServer({ requestTimeout: REQUEST_TIMEOUT_MS }, async (request, response) => {
    const reply = (status: number, text: string) =>
      response.writeHead(status, { 'content-type': 'text/plain', 'cache-control': 'no-store' }).end(`${text}\n`);
    const path = request.url?.split('?')[0];
    if (path === '/healthz') return isReady() ? reply(200, 'ok') : reply(503, 'not ready');
    try {
      // The query worker loads on another core, while this thread loads Fastify and the browser loads the page.
      if (!app && path === '/') queue.warmUp();
      app ??= import('./app.ts').then(({ buildApp }) => buildApp({ ...options, token }, queue));
      return (await app).routing(request, response);
    } catch (error) {
      // A shortage of file descriptors passes, so the next request tries again.
      app = undefined;
      return reply(503, `The dashboard could not be loaded: ${errorCode(error) ?? 'internal error'}`);
    }
  });
  server.maxConnections = MAX_CONNECTIONS;
  const endpoint = await bind(server, listen);

  async function close(): Promise<void> {
    server.close().closeAllConnections();
    await (await app?.catch(() => undefined))?.close();
    await queue.close();
  }
  return { endpoint, url: `${localUrl(endpoint)}/`, close };
}

/** The address that opens the dashboard able to answer questions. It is for a terminal, never for a log. */
export function approvalLink(url: string, secret: string | undefined): string {
  return secret === undefined ? url : `${url}#secret=${secret}`;
}

function checkedToken({ listen, token }: AdminAccess): string | undefined {
  // An empty token is usually a variable that failed to expand, and whoever set it expects a closed dashboard.
  if (token?.trim() === '') {
    throw new UsageError(
      'the admin token is empty. Set OUTGATE_ADMIN_TOKEN to a secret, or unset it for a dashboard with no password.',
    );
  }
  if (token === undefined && !isLoopback(listen.address)) {
    throw new UsageError(
      `the admin server on ${formatAuthority(listen.address, listen.port)} would show every run to the network. ` +
        'Set OUTGATE_ADMIN_TOKEN (or --admin-token), or listen on 127.0.0.1.',
    );
  }
  return token?.trim();
}

async function bind(server: Server, { address, port }: Endpoint): Promise<Endpoint> {
  try {
    await once(server.listen(port, address), 'listening');
    // Accepting fails while descriptors are short, and works again afterwards.
    server.on('error', () => {});
    return { address, port: (server.address() as AddressInfo).port };
  } catch (error) {
    throw bindFailure('--admin', { address, port }, error);
  }
}
