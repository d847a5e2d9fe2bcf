import type { TLSSocket } from 'node:tls';
import { LRUCache } from 'lru-cache';
import { lazy } from '../../core/lazy.ts';
import { LinkedList, type ListNode } from '../../core/linked-list.ts';
import type { Caller, Route } from '../../gate/attempt.ts';
import { fromSocket } from '../../net/sockets.ts';
import type { Host } from '../../policy/host.ts';
import type { Destination } from '../../policy/policy.ts';
import type { ClientEvents, Fields, HttpClient } from '../http/exchange.ts';
import { fieldValue } from '../http/fields.ts';
import { Http1Client } from '../http1/client.ts';
import { awaitDial, type Dialer } from './dialer.ts';
import type { Connected, Dial } from './happy-eyeballs.ts';
import { UpstreamError } from './upstream-error.ts';

const loadHttp2 = lazy(() => import('../http2/client.ts'));

const MAX_SERVERS = 2048;
const IDLE_MS = 30_000;
/** A connection that no request has used yet. Servers give such a one less time than a kept-alive one. */
const SPARE_IDLE_MS = 5000;
/** Few servers close a kept-alive connection sooner than this without announcing it. gunicorn waits 2 s, uvicorn 5 s. */
const SAFE_IDLE_MS = 1000;
const MAX_SESSIONS_AWAITED = 8;
const SWEEP_INTERVAL_MS = 1000;
// No request has a time limit, so only TCP probes can find a server that has vanished.
const PROBE_AFTER_MS = 60_000;
const CONNECTION_LOGIN = /^(?:NTLM|Negotiate) /i;
const NO_COMMON_PROTOCOL = 'ERR_SSL_TLSV1_ALERT_NO_APPLICATION_PROTOCOL';

/** Where a request goes, and how. */
export interface Upstream extends Destination {
  route: Route;
  caller: Caller;
  /** With TLS, the name that the server must prove. */
  serverName: Host | undefined;
  /** The client speaks HTTP/2. With TLS the server is then offered it, and without TLS it is assumed to speak it. */
  wantsHttp2: boolean;
  /** The request goes to the parent proxy as plain HTTP, since most parents refuse a CONNECT to port 80. */
  isForParent?: boolean;
  /** The one client connection that may use the upstream connection, from `ownerOf`. */
  owner?: number;
}

/** What a server showed in its latest TLS handshake. */
export interface Handshake {
  /** It chose a version of HTTP by ALPN. */
  speaksHttp: boolean;
  asksForCertificate: boolean;
}

/** A client that is reserved for one request. `connected` says how its connection was made, if that is new. */
export interface Lease {
  client: HttpClient;
  connected?: Connected;
  handshake?: Handshake;
}

interface Member {
  client: HttpClient;
  idleNode: ListNode<Member> | undefined;
  idleUntil: number;
  /** From this time on, the server may be closing the connection unannounced. */
  safeUntil: number;
}

interface Server {
  /** Idle HTTP/1.1 connections and all HTTP/2 sessions, the latest last. */
  members: Member[];
  handshake?: Handshake;
  /** Whether the server uses HTTP/2 for a client that wants it, and for one that does not. Unknown until it is tried. */
  usesHttp2: { ifWanted?: boolean; otherwise: boolean };
  nextSession?: Promise<unknown>;
}

/** Upstream HTTP connections. One is reused only for a request that was vetted to the very same addresses. */
export class ConnectionPool {
  readonly #dialer: Dialer;
  readonly #maxIdle: number;
  readonly #servers = new LRUCache<string, Server>({
    max: MAX_SERVERS,
    memoMethod: () => ({ members: [], usesHttp2: { otherwise: false } }),
  });
  readonly #idle = new LinkedList<Member>();
  readonly #sweeps = setInterval(() => this.#closeIdle(performance.now()), SWEEP_INTERVAL_MS).unref();
  readonly #http2 = { streams: 0 };
  readonly #owners = new WeakMap<Caller, number>();
  #lastOwner = 0;
  #isClosed = false;

  constructor(dialer: Dialer, maxIdle: number) {
    this.#dialer = dialer;
    this.#maxIdle = maxIdle;
  }

  /**
   * NTLM and Negotiate authenticate a whole connection. So a client connection that has used either shares no upstream
   * connection from then on. `caller` is the object that stands for that client connection.
   */
  ownerOf(caller: Caller, headers: Fields): number | undefined {
    if (!this.#owners.has(caller) && CONNECTION_LOGIN.test(fieldValue(headers, 'authorization') ?? '')) {
      this.#owners.set(caller, ++this.#lastOwner);
    }
    return this.#owners.get(caller);
  }

  /**
   * Reserves an open connection, if one has room. `mayBeStale` admits one that its server may be about to close, for a
   * request that outgate or the client would then send again.
   */
  take(upstream: Upstream, mayBeStale: boolean): HttpClient | undefined {
    const server = this.#servers.memo(keyOf(upstream));
    const { members } = server;
    const index = indexOfUsable(server, upstream);
    const member = members[index];
    if (!member) return undefined;
    if (!member.client.isHttp2) {
      if (!mayBeStale && member.safeUntil < performance.now()) return undefined;
      members.splice(index, 1);
    }
    this.#idle.remove(member.idleNode);
    return member.client;
  }

  /** Opens a connection for one request. Requests that can share an HTTP/2 session wait for the same one. */
  open(upstream: Upstream): Dial<Lease> {
    const server = this.#servers.memo(keyOf(upstream));
    if (!usesHttp2(server, upstream)) return this.#dial(upstream, server, undefined, false);
    return this.#dialer.inSteps(async (onCancel) => {
      // A burst of requests may fill one new session before this request gets its turn.
      for (let sessions = 0; sessions < MAX_SESSIONS_AWAITED; sessions++) {
        server.nextSession ??= this.#dial(upstream, server, undefined, true).connected.finally(() => {
          server.nextSession = undefined;
        });
        await server.nextSession;
        onCancel(() => {});
        const client = this.take(upstream, false);
        if (client) return { client };
        if (!usesHttp2(server, upstream)) break;
      }
      const dial = this.#dial(upstream, server, undefined, false);
      onCancel(dial.cancel);
      return dial.connected;
    });
  }

  /** Opens a connection for the requests that are about to come, on `connected` if a tunnel has dialled already. */
  prepare(upstream: Upstream, connected: Connected | undefined): Dial<Lease> {
    return this.#dial(upstream, this.#servers.memo(keyOf(upstream)), connected, true);
  }

  /** The server's latest handshake, for as long as a connection to it is ready for a request. */
  handshakeOf(upstream: Upstream): Handshake | undefined {
    const server = this.#servers.get(keyOf(upstream));
    return server && indexOfUsable(server, upstream) !== -1 ? server.handshake : undefined;
  }

  /** Whether any connection to the server is ready for a request. */
  isWarm(upstream: Upstream): boolean {
    return this.#servers.get(keyOf(upstream))?.members.some(({ client }) => client.hasRoom) ?? false;
  }

  close(): void {
    this.#isClosed = true;
    clearInterval(this.#sweeps);
    this.#closeIdle(Number.POSITIVE_INFINITY);
  }

  #dial(upstream: Upstream, server: Server, dialled: Connected | undefined, isSpare: boolean): Dial<Lease> {
    const dialer = this.#dialer;
    const { serverName, wantsHttp2 } = upstream;
    const parent = upstream.isForParent ? dialer.parent : undefined;
    const connect = (): Dial => (parent ? dialer.connectToParent(parent) : dialer.connect(upstream, upstream.route));
    return dialer.inSteps(async (onCancel) => {
      if (dialled) onCancel(() => dialled.connection.destroy());
      let connected = dialled ?? (await awaitDial(connect(), onCancel));
      let tls: TLSSocket | undefined;
      if (serverName) {
        const offered = wantsHttp2 ? ['h2', 'http/1.1'] : ['http/1.1'];
        tls = await dialer.startTls(connected.connection, serverName, offered).catch(async (error) => {
          if (wantsHttp2 || !(error instanceof UpstreamError) || error.detail !== NO_COMMON_PROTOCOL) throw error;
          connected = await awaitDial(connect(), onCancel);
          return dialer.startTls(connected.connection, serverName, ['h2']);
        });
        // A client has signature algorithms in common with the server only if that has sent a CertificateRequest.
        server.handshake = {
          speaksHttp: Boolean(tls.alpnProtocol),
          asksForCertificate: tls.getSharedSigalgs().length > 0,
        };
      }
      const isHttp2 = tls ? tls.alpnProtocol === 'h2' : wantsHttp2;
      server.usesHttp2[wantsHttp2 ? 'ifWanted' : 'otherwise'] = isHttp2;
      const http2 = isHttp2 ? await loadHttp2() : undefined;
      const { connection } = connected;
      onCancel(() => connection.destroy());
      if (tls) tls.setKeepAlive(true, PROBE_AFTER_MS);
      else connection.setKeepAlive(PROBE_AFTER_MS);
      const client = this.#add(server, isSpare, (events) =>
        http2
          ? new http2.Http2Client(tls ?? connection.toSocket(), events, this.#http2)
          : new Http1Client(tls ? fromSocket(tls, connection) : connection, events),
      );
      return { client, connected, handshake: server.handshake };
    });
  }

  #add(server: Server, isSpare: boolean, create: (events: ClientEvents) => HttpClient): HttpClient {
    const { members } = server;
    const onIdle = (keepAliveMs?: number): void => {
      if (!member.client.isHttp2) members.push(member);
      this.#idle.remove(member.idleNode);
      member.idleNode = this.#idle.add(member);
      // A request that is sent just as the server closes the connection would fail, so outgate closes it first.
      const now = performance.now();
      member.idleUntil = now + Math.min(IDLE_MS, (keepAliveMs ?? IDLE_MS) - 2 * SWEEP_INTERVAL_MS);
      member.safeUntil = now + (keepAliveMs ?? SAFE_IDLE_MS);
      const oldest = this.#idle.oldest;
      if (oldest && (this.#idle.size > this.#maxIdle || this.#isClosed)) this.#retire(oldest);
    };
    const onClose = (): void => {
      this.#idle.remove(member.idleNode);
      const index = members.indexOf(member);
      if (index !== -1) members.splice(index, 1);
    };
    const member: Member = { client: create({ onIdle, onClose }), idleNode: undefined, idleUntil: 0, safeUntil: 0 };
    if (member.client.isHttp2) members.push(member);
    if (isSpare && member.client.hasRoom) onIdle(SPARE_IDLE_MS);
    return member.client;
  }

  #closeIdle(now: number): void {
    for (const member of this.#idle.items()) if (member.idleUntil <= now) this.#retire(member);
  }

  #retire(member: Member): void {
    this.#idle.remove(member.idleNode);
    member.client.close();
  }
}

function usesHttp2({ usesHttp2 }: Server, { wantsHttp2 }: Upstream): boolean | undefined {
  return wantsHttp2 ? usesHttp2.ifWanted : usesHttp2.otherwise;
}

function indexOfUsable(server: Server, upstream: Upstream): number {
  const isHttp2 = usesHttp2(server, upstream);
  return server.members.findLastIndex(({ client }) => client.isHttp2 === isHttp2 && client.hasRoom);
}

/** Machines and named clients share no connection, since a server may tie a session to one. */
function keyOf({ caller, host, port, serverName, isForParent, route, owner }: Upstream): string {
  let key = `${caller.source} ${host.text} ${port} ${serverName?.text} ${isForParent === true} ${owner}`;
  for (const address of route.addresses) key += ` ${address.text}`;
  return caller.token === undefined ? key : `${key}\n${caller.token}`;
}
