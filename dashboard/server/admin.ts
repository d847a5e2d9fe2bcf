import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { FastifyInstance } from 'fastify';
import { bindFailure } from '../../core/bind-failure.ts';
import { type Endpoint, formatAuthority, isLoopback, localUrl } from '../../core/endpoint.ts';
import { errorCode, UsageError } from '../../core/errors.ts';
import type { QueryContext } from './api/query.ts';

/** Requests here are a head and nothing more, so a client that takes longer is only holding a socket. */
const REQUEST_TIMEOUT_MS = 10_000;
/** Far above a few browsers and scrapers, and far below what would starve the proxy of file descriptors. */
const MAX_CONNECTIONS = 256;
/** The routes load this long after the port opens, unless a request comes first: the agent's first request does not wait. */
const LOAD_DELAY_MS = 500;

export interface AdminAccess {
  listen: Endpoint;
  token?: string;
  /** Names under which the dashboard is reached, besides `localhost`. */
  hosts?: readonly string[];
}

export interface AdminOptions extends AdminAccess, QueryContext {
  metrics?: { contentType: string; render(): string | Promise<string> };
  isReady?(): boolean;
}

export interface AdminServer {
  endpoint: Endpoint;
  /** Where a browser on this machine finds the dashboard. */
  url: string;
  close(): Promise<void>;
}

export async function startAdmin(options: AdminOptions): Promise<AdminServer> {
  const { listen } = options;
  const token = options.token?.trim() || undefined;
  if (!isLoopback(listen.address) && token === undefined) {
    throw new UsageError(
      `the admin server on ${formatAuthority(listen.address, listen.port)} would show every run to the network. ` +
        'Set OUTGATE_ADMIN_TOKEN (or --admin-token), or listen on 127.0.0.1.',
    );
  }

  let app: Promise<FastifyInstance> | undefined;
  const load = (): Promise<FastifyInstance> => {
    app ??= import('./app.ts').then(({ buildApp }) => buildApp(options, token));
    // A shortage of file descriptors passes, and must not end the proxy meanwhile.
    app.catch(() => {
      app = undefined;
    });
    return app;
  };
  const server = createServer({ requestTimeout: REQUEST_TIMEOUT_MS }, (request, response) =>
    load().then(
      (loaded) => loaded.routing(request, response),
      (error) =>
        response.writeHead(503).end(`The dashboard could not be loaded: ${errorCode(error) ?? 'internal error'}\n`),
    ),
  );
  server.maxConnections = MAX_CONNECTIONS;
  const endpoint = await bind(server, listen);
  const loading = setTimeout(load, LOAD_DELAY_MS);

  async function close(): Promise<void> {
    clearTimeout(loading);
    server.close().closeAllConnections();
    await (await app?.catch(() => undefined))?.close();
  }
  return { endpoint, url: `${localUrl(endpoint)}/`, close };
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
