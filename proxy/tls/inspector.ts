import { type SecureContext, TLSSocket } from 'node:tls';
import { LRUCache } from 'lru-cache';
import { errorCode } from '../../core/errors.ts';
import type { Flow } from '../../gate/flow.ts';
import type { Connection } from '../../net/connection.ts';
import { fromSocket } from '../../net/sockets.ts';
import type { Host } from '../../policy/host.ts';
import { Client, ReadFailure, SILENT } from '../client.ts';
import { serveHttp } from '../http/server.ts';
import { Relay } from '../relay.ts';
import type { Services, TlsInspector, TlsTunnel, Uninspected } from '../services.ts';
import { awaitDial } from '../upstream/dialer.ts';
import type { Handshake } from '../upstream/pool.ts';
import type { UpstreamError } from '../upstream/upstream-error.ts';
import { parseOpening } from '../wire/opening.ts';

const HTTP_PROTOCOLS = ['h2', 'http/1.1', 'http/1.0'];
const HTTPS_PORT = 443;
/** Node and git check a certificate after the handshake, and then just close. A client that is merely idle stays longer. */
const SILENT_REJECTION_MS = 1000;
const MAX_CLIENT_HOSTS = 4096;
const REJECTED = "the client rejected outgate's certificate";
const NEEDS_CERTIFICATE = 'the server asks for a client certificate';
const REJECTING_ALERT = /UNKNOWN_CA|CERTIFICATE|DECRYPT|BAD_RECORD_MAC/;
/** With TLS 1.2, a server that needs a client certificate ends the handshake with one of these. */
const CERTIFICATE_DEMANDED = /ALERT_(HANDSHAKE_FAILURE|BAD_CERTIFICATE|CERTIFICATE_REQUIRED)/;

/** Terminates a client's TLS, but only once the server has proved that it is the host which the client asked for. */
export class Inspector implements TlsInspector {
  readonly #services: Services;
  /** By client and host. Clients open spare connections beside one that works, and close those unused. */
  readonly #activity = new LRUCache<string, { lastRequestAt: number }>({
    max: MAX_CLIENT_HOSTS,
    memoMethod: () => ({ lastRequestAt: 0 }),
  });

  constructor(services: Services) {
    this.#services = services;
  }

  async inspect(tunnel: TlsTunnel): Promise<Uninspected | undefined> {
    const { authority } = this.#services;
    const { hello, upstream, source } = tunnel;
    const { flow } = source;
    const offered = HTTP_PROTOCOLS.filter((protocol) => hello.protocols.includes(protocol));
    if (offered.length === 0 && hello.protocols.length > 0) return 'not-http';
    if (!authority || !upstream.serverName) return 'off';

    const server = flow.action === 'answer' ? undefined : await this.#verifyServer(tunnel);
    if (typeof server === 'string') return server;
    if (!flow.isOpen) return undefined;
    const context = authority.contextFor(upstream.serverName);
    if (context) await this.#terminate(tunnel, upstream.serverName, context, offered, server);
    else flow.refuse('limit', 'too many new certificates');
    return undefined;
  }

  /** Leaves a verified connection in the pool for the first request. */
  async #verifyServer({
    upstream,
    server,
    hello,
    source: { flow },
  }: TlsTunnel): Promise<Handshake | Uninspected | undefined> {
    const { pool } = this.#services;
    // With no ALPN from either side, only the port can tell HTTPS from a protocol such as IMAPS.
    const isHttp = (handshake: Handshake | undefined) =>
      hello.protocols.length > 0 || handshake?.speaksHttp || upstream.port === HTTPS_PORT || flow.action !== 'inspect';
    const known = server.connection ? undefined : pool.handshakeOf(upstream);
    if (known) return isHttp(known) ? known : 'not-http';
    try {
      const { client, connected, handshake } = await server.waitFor(pool.prepare(upstream, server.release()));
      if (connected) flow.connected(connected.address, connected.connectMs);
      if (isHttp(handshake)) return handshake;
      client.close();
      return 'not-http';
    } catch (error) {
      const { failure, detail = '' } = error as UpstreamError;
      const wasCut = failure !== 'tls-failed' || (flow.action === 'must-inspect' && /ECONNRESET|closed/.test(detail));
      if (wasCut) flow.abort(failure);
      else if (CERTIFICATE_DEMANDED.test(detail)) flow.refuse('not-inspected', NEEDS_CERTIFICATE);
      else return detail.includes('NO_APPLICATION_PROTOCOL') ? 'not-http' : 'unverified';
      return undefined;
    }
  }

  async #terminate(
    tunnel: TlsTunnel,
    serverName: Host,
    secureContext: SecureContext,
    offered: string[],
    server: Handshake | undefined,
  ): Promise<void> {
    const { limits, clients } = this.#services;
    const { flow, caller } = tunnel.source;
    const transport = tunnel.client.connection;
    if (transport.hasEnded || transport.isClosed) return flow.abort('client-reset');
    const startedAt = performance.now();
    const activity = this.#activity.memo(`${caller.source} ${caller.process?.info.pid} ${serverName.text}`);
    const closeUnused = (mayBeRejection: boolean): void => {
      if (mayBeRejection && activity.lastRequestAt < startedAt) failClosed(flow, REJECTED);
      flow.close('closed');
      transport.destroy();
    };

    // outgate asks for a client certificate where the server does, to learn whether the client has one to show.
    const requestCert = server?.asksForCertificate ?? false;
    const socket = new TLSSocket(transport.toSocket(), {
      isServer: true,
      secureContext,
      ALPNProtocols: offered.length > 0 ? offered : undefined,
      requestCert,
      rejectUnauthorized: false,
    });
    const result = await handshake(socket, limits.headMs);
    if (result === 'closed') return closeUnused(true);
    if (result === 'timeout') return void flow.refuse('limit', 'the TLS handshake took too long');
    if (result !== 'secure') {
      return failClosed(
        flow,
        REJECTING_ALERT.test(result.code) ? REJECTED : `the client's handshake failed with ${result.code}`,
      );
    }
    if (requestCert && socket.getPeerX509Certificate()) return failClosed(flow, NEEDS_CERTIFICATE);

    const securedAt = performance.now();
    const client = new Client(clients, fromSocket(socket, transport), () => caller);
    const opening = await client.read((bytes) => parseOpening(bytes, 0), { silenceMs: limits.idleMs });
    if (opening instanceof ReadFailure && (opening === SILENT || client.isOverLimit)) {
      return closeUnused(!client.isOverLimit && performance.now() - securedAt < SILENT_REJECTION_MS);
    }
    const kind = opening instanceof ReadFailure ? 'other' : opening.kind;
    const isHttp = kind === 'http1' || kind === 'http2' || offered.length > 0;
    if (!isHttp && flow.action === 'inspect') return this.#relayDecrypted(tunnel, serverName, client.connection);

    flow.outcome.inspection = 'inspected';
    transport.onceClosed(() => flow.close('closed'));
    const onRequest = (): void => {
      activity.lastRequestAt = performance.now();
    };
    const tls = { serverName, isNamed: tunnel.hello.serverName !== undefined, onRequest };
    await serveHttp(this.#services, client, { ...tunnel.source, tls }, kind === 'http2' ? 'http2' : 'http1');
  }

  /** A client on the HTTPS port that offered no ALPN has turned out not to speak HTTP. It trusts outgate, so it can go on. */
  async #relayDecrypted(tunnel: TlsTunnel, serverName: Host, client: Connection): Promise<void> {
    const { upstream, server } = tunnel;
    const { flow } = tunnel.source;
    const { dialer } = this.#services;
    flow.outcome.inspection = 'not-http';
    const failure = await server.connect(
      dialer.inSteps(async (onCancel) => {
        const connected = await awaitDial(dialer.connect(upstream, upstream.route), onCancel);
        const socket = await dialer.startTls(connected.connection, serverName, []);
        return { ...connected, connection: fromSocket(socket, connected.connection) };
      }),
    );
    tunnel.client.connection.attach({});
    if (failure) flow.abort(failure.failure);
    else if (flow.isOpen && server.connection) new Relay(client, server.connection, flow).start();
  }
}

/** A tunnel to a refused registry is on record as refused already. */
function failClosed(flow: Flow, cause: string): void {
  if (flow.action === 'answer') flow.abort('refused');
  else flow.refuse('not-inspected', cause);
}

function handshake(
  socket: TLSSocket,
  timeLimitMs: number,
): Promise<'secure' | 'closed' | 'timeout' | { code: string }> {
  let timer: NodeJS.Timeout;
  return new Promise<Awaited<ReturnType<typeof handshake>>>((resolve) => {
    timer = setTimeout(resolve, timeLimitMs, 'timeout');
    socket.once('secure', () => resolve('secure'));
    socket.once('end', () => resolve('closed')).once('close', () => resolve('closed'));
    socket.on('error', (error) => {
      const code = errorCode(error) ?? '';
      resolve(code.startsWith('ERR_SSL_') ? { code } : 'closed');
    });
  }).finally(() => clearTimeout(timer));
}
