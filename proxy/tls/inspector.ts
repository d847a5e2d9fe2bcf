import type { Connection } from '../../net/connection.ts';
import { fromSocket } from '../../net/sockets.ts';
import { Client, ReadFailure, SILENT } from '../client.ts';
import { serveHttp } from '../http/server.ts';
import { Relay } from '../relay.ts';
import type { Services, TlsInspector, TlsTunnel, Uninspected } from '../services.ts';
import { awaitDial } from '../upstream/dialer.ts';
import type { Handshake } from '../upstream/pool.ts';
import type { UpstreamError } from '../upstream/upstream-error.ts';
import { HTTPS_PORT, parseOpening } from '../wire/opening.ts';
import { SilentRejections, type WatchedConnection } from './rejections.ts';
import { terminateTls } from './terminate.ts';

const HTTP_PROTOCOLS = ['h2', 'http/1.1', 'http/1.0'];
const REJECTED = "the client rejected outgate's certificate";
const NEEDS_CERTIFICATE = 'the server asks for a client certificate';
const REJECTING_ALERT = /UNKNOWN_CA|CERTIFICATE|DECRYPT|BAD_RECORD_MAC/;
/** With TLS 1.2, a server that needs a client certificate ends the handshake with one of these. */
const CERTIFICATE_DEMANDED = /ALERT_(HANDSHAKE_FAILURE|BAD_CERTIFICATE|CERTIFICATE_REQUIRED)/;

/** Terminates a client's TLS, but only once the server has proved that it is the host which the client asked for. */
export class Inspector implements TlsInspector {
  readonly #services: Services;
  readonly #rejections = new SilentRejections();

  constructor(services: Services) {
    this.#services = services;
  }

  async inspect(tunnel: TlsTunnel): Promise<Uninspected | undefined> {
    const { authority, limits } = this.#services;
    const { hello, upstream, source } = tunnel;
    const { flow, caller } = source;
    const protocols = HTTP_PROTOCOLS.filter((protocol) => hello.protocols.includes(protocol));
    if (protocols.length === 0 && hello.protocols.length > 0) return 'not-http';
    if (!authority) return 'off';

    // 1. Verify the server. A refused registry is answered here, and its server is never contacted.
    const server = flow.action === 'answer' ? undefined : await this.#verifyServer(tunnel);
    if (typeof server === 'string') return server;
    if (!flow.isOpen) return undefined;
    const isHttp = mayBeHttp(tunnel, server);
    if (!isHttp && !tunnel.lacksServerName) return 'not-http';

    // 2. Shake hands with the client.
    const transport = tunnel.client.connection;
    const secureContext = authority.contextFor(upstream.serverName);
    if (!secureContext) flow.refuse('limit', 'too many new certificates');
    else if (transport.hasEnded || transport.isClosed) flow.abort('client-reset');
    if (!secureContext || !flow.isOpen) return undefined;
    const watched = this.#rejections.watch(caller, upstream.serverName);
    transport.onceClosed(() => watched.closed());
    // outgate asks for a client certificate where the server does, to learn whether the client has one to show.
    const requestCert = server?.asksForCertificate ?? false;
    const tls = await terminateTls(transport, { secureContext, protocols, requestCert, timeLimitMs: limits.headMs });

    // 3. Serve the client, or record why it could not be inspected.
    if (tls.status === 'timeout') flow.refuse('limit', 'the TLS handshake took too long');
    else if (tls.status === 'failed') {
      failClosed(tunnel, REJECTING_ALERT.test(tls.code) ? REJECTED : `the client's handshake failed with ${tls.code}`);
    } else if (tls.status !== 'secure') closeUnused(tunnel, watched.wasRejected());
    else if (tls.hasClientCertificate) failClosed(tunnel, NEEDS_CERTIFICATE);
    else if (isHttp) await this.#serve(tunnel, tls.connection, watched);
    else await this.#relayDecrypted(tunnel, tls.connection);
    return undefined;
  }

  /** Leaves a verified connection in the pool for the first request. Returns nothing if the flow has ended. */
  async #verifyServer(tunnel: TlsTunnel): Promise<Handshake | Uninspected | undefined> {
    const { pool } = this.#services;
    const { upstream, server } = tunnel;
    const { flow } = tunnel.source;
    const known = server.connection ? undefined : pool.handshakeOf(upstream);
    if (known) return known;
    try {
      const { client, connected, handshake } = await server.waitFor(pool.prepare(upstream, server.release()));
      if (connected) flow.connected(connected.address, connected.connectMs);
      if (!mayBeHttp(tunnel, handshake)) client.close();
      return handshake;
    } catch (error) {
      const { failure, detail = '' } = error as UpstreamError;
      const wasCut = failure !== 'tls-failed' || (flow.action === 'must-inspect' && /ECONNRESET|closed/.test(detail));
      if (wasCut) flow.abort(failure);
      else if (CERTIFICATE_DEMANDED.test(detail)) failClosed(tunnel, NEEDS_CERTIFICATE);
      else return detail.includes('NO_APPLICATION_PROTOCOL') ? 'not-http' : 'unverified';
      return undefined;
    }
  }

  async #serve(tunnel: TlsTunnel, decrypted: Connection, watched: WatchedConnection): Promise<void> {
    const { limits, clients } = this.#services;
    const { hello, source } = tunnel;
    const { flow, caller } = source;
    watched.secured();
    const client = new Client(clients, decrypted, () => caller);
    const opening = await client.read((bytes) => parseOpening(bytes, 0), { silenceMs: limits.idleMs });
    if (opening === SILENT || client.isOverLimit)
      return closeUnused(tunnel, !client.isOverLimit && watched.wasRejected());
    watched.isUsed = true;
    const kind = opening instanceof ReadFailure ? 'other' : opening.kind;
    const isHttp = kind === 'http1' || kind === 'http2' || hello.protocols.length > 0;
    if (!isHttp && flow.action === 'inspect') return this.#relayDecrypted(tunnel, decrypted);

    flow.outcome.inspection = 'inspected';
    tunnel.client.connection.onceClosed(() => flow.close('closed'));
    const tls = {
      serverName: tunnel.upstream.serverName,
      isNamed: hello.serverName !== undefined || tunnel.lacksServerName,
    };
    await serveHttp(this.#services, client, { ...source, tls }, kind === 'http2' ? 'http2' : 'http1');
  }

  /** Carries another protocol for a client that has accepted outgate's certificate, inside TLS that outgate verifies. */
  async #relayDecrypted({ client, upstream, server, source }: TlsTunnel, decrypted: Connection): Promise<void> {
    const { dialer } = this.#services;
    const { flow } = source;
    if (flow.action !== 'inspect') return flow.abort('refused');
    flow.outcome.inspection = 'not-http';
    const failure = await server.connect(
      dialer.inSteps(async (onCancel) => {
        const connected = await awaitDial(dialer.connect(upstream, upstream.route), onCancel);
        const socket = await dialer.startTls(connected.connection, upstream.serverName, []);
        return { ...connected, connection: fromSocket(socket, connected.connection) };
      }),
    );
    // From here on, the relay hears of the client's close through the decrypted connection.
    client.connection.attach({});
    if (failure) flow.abort(failure.failure);
    else if (flow.isOpen && server.connection) new Relay(decrypted, server.connection, flow).start();
  }
}

/** With no ALPN from either side, only the port can tell HTTPS from a protocol such as IMAPS. */
function mayBeHttp({ hello, upstream, source }: TlsTunnel, server: Handshake | undefined): boolean {
  const isDeclared = hello.protocols.length > 0 || server?.speaksHttp === true;
  return isDeclared || upstream.port === HTTPS_PORT || source.flow.action !== 'inspect';
}

function closeUnused(tunnel: TlsTunnel, isRejection: boolean): void {
  if (isRejection) failClosed(tunnel, REJECTED);
  tunnel.source.flow.close('closed');
  tunnel.client.connection.destroy();
}

function failClosed({ source: { flow }, lacksServerName }: TlsTunnel, cause: string): void {
  // A tunnel to a refused registry is on record as refused already.
  if (flow.action === 'answer') flow.abort('refused');
  // Turning inspection off would not help a client that sends no server name.
  else if (lacksServerName) flow.refuse('sni-mismatch', `the ClientHello has no server name, and ${cause}`);
  else flow.refuse('not-inspected', cause);
}
