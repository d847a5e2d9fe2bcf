import { constants, type IncomingHttpHeaders, performServerHandshake, type ServerHttp2Stream } from 'node:http2';
import { errorCode } from '../../core/errors.ts';
import { type Client, ReadFailure, TOO_MANY_CONNECTIONS } from '../client.ts';
import type { Fields, HttpExchange, RequestHead, RequestListener, ResponseHead } from '../http/exchange.ts';
import { fieldValue, withoutFields } from '../http/fields.ts';
import { handleRequest } from '../http/handler.ts';
import { type RequestSource, refuseUnreadable } from '../http/source.ts';
import { refusalReply, sendReply } from '../replies.ts';
import type { Services } from '../services.ts';
import type { StreamRefusal } from '../upstream/upstream-error.ts';
import { METHOD, TARGET } from '../wire/http1-head.ts';
import { outgoingHeaders, regularFields, StreamBodies } from './stream.ts';

/** Each stream keeps the default window of 64 KiB. Clients are near, so that costs little speed, and bounds a stalled upload. */
const SESSION_WINDOW_BYTES = 4 * 2 ** 20;
const SESSION_MEMORY_MB = 64;
const MAX_HEADER_FIELDS = 1024;
/** A session ends once this many of its streams, and half of all, were reset before their response (CVE-2023-44487). */
const MAX_EARLY_RESETS = 200;
const RAPID_RESETS = new ReadFailure('limit', 'too many HTTP/2 streams were reset before their response');
const UNSERVED = new ReadFailure('malformed', 'the request is not a method and a path on one host');

/** Serves the streams of a client's HTTP/2 connection. nghttp2 ends a session that floods it with other frames. */
export function serveHttp2(services: Services, client: Client, source: RequestSource): void {
  const { gate, limits, clients, onFault } = services;
  const { caller, connection } = client;
  if (connection.hasEnded || connection.isClosed) {
    connection.destroy();
    return;
  }
  const socket = connection.toSocket();
  socket.allowHalfOpen = false;
  const session = performServerHandshake(socket, {
    settings: {
      maxConcurrentStreams: limits.streams,
      maxHeaderListSize: limits.headBytes,
    },
    maxHeaderListPairs: MAX_HEADER_FIELDS,
    maxSessionMemory: SESSION_MEMORY_MB,
    maxSendHeaderBlockLength: 4 * limits.headBytes,
  });
  // A session on a TLS socket starts at this event, which only a `tls.Server` would emit by itself.
  socket.emit('secureConnect');
  session.setLocalWindowSize(SESSION_WINDOW_BYTES);

  let openStreams = 0;
  let allStreams = 0;
  let earlyResets = 0;
  session.setTimeout(limits.idleMs, undefined);
  session.on('timeout', () => openStreams > 0 || session.destroy());
  session.on('error', (error) => {
    if (errorCode(error) !== 'ERR_HTTP2_ERROR') return;
    refuseUnreadable(gate, caller, source, new ReadFailure('malformed', `HTTP/2: ${error.message}`));
  });
  session.on('stream', (stream: ServerHttp2Stream, headers: IncomingHttpHeaders, flags: number, raw: string[] = []) => {
    if (session.destroyed) return;
    openStreams++;
    allStreams++;
    clients.streams++;
    stream.once('close', () => {
      openStreams--;
      clients.streams--;
      if (stream.headersSent || session.destroyed) return;
      if (++earlyResets < MAX_EARLY_RESETS || earlyResets < allStreams / 2) return;
      refuseUnreadable(gate, caller, source, RAPID_RESETS);
      session.destroy();
    });
    const exchange = new Http2Exchange(stream, requestOf(headers, flags, raw));
    const failure = clients.isOverLimit ? TOO_MANY_CONNECTIONS : isServed(exchange.request) ? undefined : UNSERVED;
    if (failure) sendReply(exchange, refusalReply(refuseUnreadable(gate, caller, source, failure)));
    else {
      handleRequest(services, exchange, caller, source).catch((error) => {
        exchange.abort();
        onFault(error);
      });
    }
  });
}

function requestOf(byName: IncomingHttpHeaders, flags: number, raw: readonly string[]): RequestHead {
  let headers: Fields = regularFields(raw);
  // HTTP/2 may split the cookies into fields of their own, which HTTP/1.1 does not allow.
  if (byName.cookie) headers = [...withoutFields(headers, ['cookie']), 'cookie', byName.cookie];
  return {
    method: byName[':method'] ?? '',
    target: byName[':path'] ?? '',
    authority: byName[':authority'] ?? byName.host,
    version: '2',
    headers,
    hasBody: (flags & constants.NGHTTP2_FLAG_END_STREAM) === 0,
    isUpgrade: false,
  };
}

/** The request may go on in HTTP/1.1, so it is held to that syntax. A CONNECT has no path, and is not served. */
function isServed({ method, target, authority, headers }: RequestHead): boolean {
  const host = fieldValue(headers, 'host') ?? authority;
  return METHOD.test(method) && TARGET.test(target) && host?.toLowerCase() === authority?.toLowerCase();
}

class Http2Exchange implements HttpExchange {
  readonly request: RequestHead;
  readonly isConnectionReused = false;
  isAborted = false;
  readonly #stream: ServerHttp2Stream;
  readonly #bodies: StreamBodies;
  #listener: RequestListener | undefined;
  #onLeave: (() => void) | undefined;

  constructor(stream: ServerHttp2Stream, request: RequestHead) {
    this.request = request;
    this.#stream = stream;
    this.#bodies = new StreamBodies(stream);
    if (request.hasBody) {
      stream.pause();
      this.#bodies.receive({
        onBody: (chunk) => this.#listener?.onBody(chunk),
        onEnd: (trailers) => this.isAborted || this.#listener?.onEnd(trailers),
      });
    } else stream.resume();
    stream.on('drain', () => this.#listener?.onDrain());
    stream.on('aborted', () => this.#onClose()).on('close', () => this.#onClose());
    if (stream.closed) this.#onClose();
  }

  listen(listener: RequestListener): void {
    this.#listener = listener;
  }

  onceClientLeaves(callback: () => void): void {
    if (this.isAborted) callback();
    else this.#onLeave = callback;
  }

  sendContinue(): void {
    if (this.#isOpen) this.#stream.additionalHeaders({ ':status': 100 });
  }

  respond({ status, headers, hasBody, mayHaveTrailers }: ResponseHead): void {
    if (!this.#isOpen) return;
    // Node sends no body with these, and an HTTP/2 client resets a stream that is shorter than its stated length.
    const fields = status === 204 || status === 205 ? withoutFields(headers, ['content-length']) : headers;
    // Node cannot send another status.
    const head = Object.assign(outgoingHeaders(fields), { ':status': Math.min(status, 599) });
    const options = { endStream: !hasBody, waitForTrailers: hasBody && mayHaveTrailers, sendDate: false };
    this.#stream.respond(head, options);
  }

  write(chunk: Buffer): boolean {
    return this.#bodies.write(chunk);
  }

  end(trailers?: Fields): void {
    this.#bodies.end(trailers);
    this.#stream.resume();
  }

  pause(): void {
    this.#stream.pause();
  }

  resume(): void {
    this.#stream.resume();
  }

  abort(): void {
    this.isAborted = true;
    this.#bodies.reset();
  }

  refuseStream(refusal: StreamRefusal): void {
    this.isAborted = true;
    this.#stream.close(constants[`NGHTTP2_${refusal}`]);
  }

  get #isOpen(): boolean {
    return !this.#stream.closed && !this.#stream.destroyed;
  }

  #onClose(): void {
    const { hasSent, hasReceived } = this.#bodies;
    if (this.isAborted || (hasSent && (hasReceived || !this.request.hasBody))) return;
    this.abort();
    this.#onLeave?.();
    this.#listener?.onAbort();
  }
}
