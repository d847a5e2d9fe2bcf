// The life of a tunnel, the same for CONNECT, SOCKS5 and captured TCP: decide, dial, read the first bytes, and then
// relay, serve HTTP or terminate TLS.
import { UNVERIFIED_SERVER } from '../core/text/refusal-text.ts';
import type { Caller, ConnectionAttempt } from '../gate/attempt.ts';
import type { Denial } from '../gate/decision-log.ts';
import { Flow } from '../gate/flow.ts';
import type { Host } from '../policy/host.ts';
import type { Destination } from '../policy/policy.ts';
import { type Client, ReadFailure, SILENT, TOO_MANY_CONNECTIONS, TOO_SLOW, TRUNCATED } from './client.ts';
import { serveHttp } from './http/server.ts';
import type { TunnelSource } from './http/source.ts';
import type { Services, Uninspected } from './services.ts';
import { InsideTransfer } from './transfer.ts';
import { TunnelUpstream } from './tunnel-upstream.ts';
import type { Upstream } from './upstream/pool.ts';
import type { UpstreamError } from './upstream/upstream-error.ts';
import { isHttp2Settings, isNamelessClient, type Opening, parseOpening, type TlsOpening } from './wire/opening.ts';

/** How one protocol tells its client what became of a tunnel. */
export interface Responder {
  established(): void;
  refused(denial: Denial): void;
  failed(destination: Destination, error: UpstreamError): void;
}

export interface TunnelRequest {
  client: Client;
  caller: Caller;
  attempt: ConnectionAttempt;
  responder: Responder;
  /** The client's first bytes, where the attempt was made from them. */
  opening?: Opening;
  /** For a forwarded port, the address on its own loopback that the client asked for. */
  forwardedFrom?: Host;
}

const UNREADABLE = 'a request rule or a secret depends on this host, but';
const WHY_UNREAD: Record<Uninspected, string> = {
  off: `${UNREADABLE} outgate has no certificate authority`,
  'not-http': `${UNREADABLE} the connection is not HTTP`,
  unverified: `${UNREADABLE} ${UNVERIFIED_SERVER}`,
};
/** No method is written in anything else, so a first line that begins otherwise need not be waited for. */
const BEGUN_METHOD = /^\s*[A-Z_-]*(?:\s|$)/;

export async function openTunnel(services: Services, request: TunnelRequest): Promise<void> {
  const { gate, dialer } = services;
  const { client, caller, attempt, responder } = request;
  if (client.isOverLimit) {
    return responder.refused(gate.refuse(caller, { ...attempt, detail: TOO_MANY_CONNECTIONS.detail }, 'limit'));
  }
  if (attempt.channel !== 'tcp' && dialer.isInside(attempt)) return relayInside(services, request);

  const decision = gate.authorize(caller, attempt);
  if (decision instanceof Promise) {
    const withdraw = (): void => gate.withdraw(attempt);
    client.connection.attach({ onEnd: withdraw, onClose: withdraw });
  }
  const flow = await decision;
  if (!(flow instanceof Flow)) return responder.refused(flow);
  try {
    await new Tunnel(services, request, flow).run();
  } catch (error) {
    flow.abort('client-reset');
    throw error;
  }
}

async function relayInside(services: Services, { client, attempt, responder }: TunnelRequest): Promise<void> {
  const transfer = new InsideTransfer();
  const server = new TunnelUpstream(client.connection, transfer);
  const failure = await server.connect(services.dialer.connect(attempt, transfer.route));
  if (failure) responder.failed(attempt, failure);
  if (failure || !transfer.isOpen) return;
  responder.established();
  server.relay()?.start();
}

class Tunnel {
  readonly #services: Services;
  readonly #request: TunnelRequest;
  readonly #flow: Flow;
  readonly #client: Client;
  readonly #server: TunnelUpstream;
  /** The start of an undecided first line, which has gone upstream already. */
  #sentBytes = 0;

  constructor(services: Services, request: TunnelRequest, flow: Flow) {
    this.#services = services;
    this.#request = request;
    this.#flow = flow;
    this.#client = request.client;
    this.#server = new TunnelUpstream(request.client.connection, flow);
  }

  async run(): Promise<void> {
    const flow = this.#flow;
    const { responder } = this.#request;
    if (this.#client.connection.isClosed) flow.abort('client-reset');
    // A server with a verified connection in the pool is known to be there, and to let its client speak first.
    const isKnown = flow.action !== 'relay' && this.#services.pool.isWarm(this.#upstream(flow.attempt.host, false));
    const failure = flow.isOpen && flow.action !== 'answer' && !isKnown ? await this.#connect() : undefined;
    if (!flow.isOpen) return;
    if (failure) {
      flow.close(failure.failure);
      return responder.failed(flow.attempt, failure);
    }
    responder.established();

    const opening = this.#request.opening ?? (await this.#readOpening());
    if (!flow.isOpen) return;
    if (opening instanceof ReadFailure) return this.#endUnopened(opening);
    if (opening.kind === 'tls') return this.#serveTls(opening);
    if (opening.kind === 'http1' || opening.kind === 'http2') return this.#serveCleartext(opening.kind);
    return this.#passThrough('not-http');
  }

  #connect(): Promise<UpstreamError | undefined> {
    return this.#server.connect(this.#services.dialer.connect(this.#flow.attempt, this.#flow.route));
  }

  get #mayRelay(): boolean {
    return this.#flow.action === 'relay' || this.#flow.action === 'inspect';
  }

  /**
   * An unfinished first line goes upstream at once, since its sender may be waiting for an answer. No HTTP server acts
   * on part of a request line, and if it becomes one, that connection is dropped and the request is decided.
   */
  async #readOpening(): Promise<Opening | ReadFailure> {
    const flow = this.#flow;
    const { connection } = this.#client;
    const upstream = this.#server.connection;
    if (this.#mayRelay) this.#server.relay();
    else {
      upstream?.attach({
        onData(banner) {
          if (isHttp2Settings(banner)) return 0;
          flow.refuse('not-inspected', WHY_UNREAD['not-http']);
          return banner.length;
        },
      });
    }

    const parse = (bytes: Buffer) => parseOpening(bytes, flow.attempt.port);
    const onDrain = (): void => upstream?.resume();
    for (let seenBytes = 0; ; seenBytes = connection.unread.length) {
      const opening = await this.#client.read(parse, { silenceMs: Number.POSITIVE_INFINITY, seenBytes, onDrain });
      if (opening instanceof ReadFailure || opening.kind !== 'undecided' || !flow.isOpen) return opening;
      const relay = this.#mayRelay ? this.#server.relay() : undefined;
      if (!relay) return BEGUN_METHOD.test(connection.unread.toString('latin1', 0, 32)) ? { kind: 'http1' } : opening;
      // More may have arrived since the line was parsed, and that has yet to be looked at.
      const latest = parse(connection.unread);
      if (latest.status === 'complete' && latest.message.kind !== 'undecided') return latest.message;
      flow.outcome.inspection = 'not-http';
      relay.sendUpstream(connection.unread.subarray(this.#sentBytes));
      this.#sentBytes = connection.unread.length;
    }
  }

  async #endUnopened(failure: ReadFailure): Promise<void> {
    const flow = this.#flow;
    const { connection } = this.#client;
    // One byte cannot hold a server name, so it is safe to forward.
    if (failure === TRUNCATED && connection.unread.length === 1) return this.#passThrough('not-http');
    if (failure === SILENT) {
      if (flow.bytesReceived > 0) flow.outcome.inspection = 'not-http';
      const relay = this.#mayRelay ? this.#server.relay() : undefined;
      if (relay) return relay.start(this.#sentBytes);
      flow.close('closed');
      this.#server.connection?.destroy();
      connection.close();
    } else if (failure === TRUNCATED && connection.isClosed) flow.abort('client-reset');
    else if (failure === TRUNCATED) flow.refuse('malformed', 'the ClientHello was cut short');
    else flow.refuse(failure.reason, failure === TOO_SLOW ? 'the ClientHello took too long' : failure.detail);
  }

  async #serveTls(hello: TlsOpening): Promise<void> {
    const flow = this.#flow;
    const { attempt } = flow;
    const { forwardedFrom } = this.#request;
    // Many sites share one address, so a tunnel to an allowed host must not be used to ask that address for another.
    const checkServerName = (): boolean =>
      forwardedFrom !== undefined ||
      attempt.serverName !== undefined ||
      flow.reconsider({ protocol: 'tls', serverName: hello.serverName ?? null });
    const lacksServerName = !forwardedFrom && attempt.host.kind === 'name' && isNamelessClient(hello, attempt.port);
    if (!lacksServerName && !checkServerName()) return;

    let cause: Uninspected | undefined = flow.action === 'relay' ? 'off' : 'not-http';
    // A server that has spoken before the handshake is not an HTTPS server.
    if (flow.action !== 'relay' && flow.bytesReceived === 0) {
      const serverName = hello.serverName ?? forwardedFrom ?? attempt.host;
      const upstream = { ...this.#upstream(serverName, hello.protocols.includes('h2')), serverName };
      const tunnel = { client: this.#client, source: this.#source(), server: this.#server };
      cause = await (await this.#services.inspector()).inspect({ ...tunnel, hello, lacksServerName, upstream });
    }
    if (cause && (!lacksServerName || checkServerName())) await this.#passThrough(cause);
  }

  /** Each request is decided by itself. The connection that was dialled for the tunnel becomes the first one's. */
  async #serveCleartext(version: 'http1' | 'http2'): Promise<void> {
    const flow = this.#flow;
    const connected = this.#server.release();
    flow.outcome.inspection = 'inspected';
    if (connected) {
      const dial = this.#services.pool.prepare(this.#upstream(undefined, version === 'http2'), connected);
      await this.#server.waitFor(dial).catch(() => {});
    }
    this.#client.connection.onceClosed(() => flow.close('closed'));
    if (flow.isOpen) await serveHttp(this.#services, this.#client, this.#source(), version);
  }

  /** The one place where bytes are relayed unread. A host that has request rules or a secret never gets past it. */
  async #passThrough(cause: Uninspected): Promise<void> {
    const flow = this.#flow;
    if (flow.action === 'answer') flow.abort('refused');
    else if (flow.action === 'must-inspect') flow.refuse('not-inspected', WHY_UNREAD[cause]);
    if (!flow.isOpen) return;
    flow.outcome.inspection = cause;
    const failure = this.#server.connection ? undefined : await this.#connect();
    if (failure) flow.abort(failure.failure);
    else if (flow.isOpen) this.#server.relay()?.start(this.#sentBytes);
  }

  #source(): TunnelSource {
    const { caller, forwardedFrom } = this.#request;
    return { kind: 'tunnel', flow: this.#flow, caller, isForwarded: forwardedFrom !== undefined };
  }

  #upstream(serverName: Host | undefined, wantsHttp2: boolean): Upstream {
    const { attempt, route } = this.#flow;
    return { host: attempt.host, port: attempt.port, route, caller: this.#request.caller, serverName, wantsHttp2 };
  }
}
