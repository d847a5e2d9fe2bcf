import { STATUS_CODES } from 'node:http';
import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import type { Dispatcher } from 'undici';
import { errorCode } from '../../core/errors.ts';
import type { Flow } from '../../gate/flow.ts';
import { abort } from '../../net/node/abort.ts';
import { SocketConnection } from '../../net/node/socket-connection.ts';
import { Relay } from '../relay.ts';
import { failureReply, responseHead } from '../replies.ts';
import { UpstreamError } from '../upstream/upstream-error.ts';
import { endToEnd, fieldsAsText, headBytes, withLengthLast } from './fields.ts';
import type { Visit } from './requests.ts';
import { discardBody } from './unread-body.ts';
import type { Upstream } from './upstream.ts';

const REASON_PHRASE = /^[\t -~]*$/;
const BODILESS_STATUSES = [204, 304];
const CUT_CODES = ['UND_ERR_SOCKET', 'ECONNRESET', 'EPIPE'];
const RETRIED_METHODS = ['GET', 'HEAD', 'OPTIONS'];
const SMALL_CHUNK_BYTES = 4096;

export interface ExchangeParts {
  flow: Flow;
  upstream: Upstream;
  outgoing: Dispatcher.DispatchOptions & { headers: string[] };
  viaParent: boolean;
}

/** One allowed request and its response, streamed both ways. */
export class Exchange implements Dispatcher.DispatchHandler {
  readonly #visit: Visit;
  readonly #parts: ExchangeParts;
  readonly #client: Socket;
  #cancelUpstream: ((error?: Error) => void) | undefined;
  #resumeUpstream: (() => void) | undefined;
  #bodyHasBegun = false;

  constructor(visit: Visit, parts: ExchangeParts) {
    this.#visit = visit;
    this.#parts = parts;
    this.#client = visit.session.socket;
  }

  start(): void {
    const { flow, upstream, outgoing } = this.#parts;
    flow.onAbort = () => {
      flow.observer?.end(false);
      this.#dropUpstream();
      abort(this.#client);
    };
    upstream.send(outgoing, this);
  }

  onConnect(cancel: (error?: Error) => void): void {
    const { flow, upstream, outgoing } = this.#parts;
    if (!flow.isOpen) {
      cancel();
      return;
    }
    this.#cancelUpstream = cancel;
    flow.bytesSent += headBytes(outgoing.path, outgoing.headers);
    upstream.begin(flow);
    flow.observer?.request(this.#visit.request.headers);
  }

  /** Called with each chunk of the request's body, although undici's types say its size. */
  onBodySent(chunk: unknown): void {
    if (!Buffer.isBuffer(chunk)) return;
    this.#parts.flow.bytesSent += chunk.length;
    this.#parts.flow.observer?.requestBody(chunk);
  }

  onHeaders(status: number, rawFields: Buffer[], resume: () => void, phrase: string): boolean {
    const { request, response } = this.#visit;
    const { flow, viaParent, outgoing } = this.#parts;
    if (status < 200) return this.#fail(new UpstreamError('bad-response', `status ${status}`));
    // Passed on, it would ask the client for credentials that only outgate holds.
    if (status === 407 && viaParent) return this.#fail(new UpstreamError('parent-refused', 'it answered 407'));

    const fields = fieldsAsText(rawFields);
    flow.bytesReceived += headBytes(phrase, fields);
    flow.observer?.response(
      status,
      Object.fromEntries(inPairs(fields).map(([name, value]) => [name.toLowerCase(), value])),
    );
    response.sendDate = false;
    // The rest of a request that was answered early has nowhere to go.
    if (!request.complete && outgoing.body) response.shouldKeepAlive = false;
    response.writeHead(
      status,
      REASON_PHRASE.test(phrase) ? phrase : STATUS_CODES[status],
      withLengthLast(endToEnd(fields)),
    );
    this.#resumeUpstream = resume;
    // A head that came with some body goes out in one packet with it. One that came alone must not wait for it.
    // Not `flushHeaders`, which would encode the head's bytes as UTF-8.
    process.nextTick(() => this.#bodyHasBegun || response.write('', 'latin1'));
    return true;
  }

  onData(chunk: Buffer): boolean {
    const { response } = this.#visit;
    const { flow } = this.#parts;
    // Node joins a string to the head that waits, which costs less than writing the two as a vector.
    const joinsHead = !this.#bodyHasBegun && chunk.length <= SMALL_CHUNK_BYTES;
    this.#bodyHasBegun = true;
    flow.bytesReceived += chunk.length;
    flow.observer?.responseBody(chunk);
    if (response.write(joinsHead ? chunk.toString('latin1') : chunk, 'latin1')) return true;
    response.once('drain', () => this.#resumeUpstream?.());
    return false;
  }

  onComplete(rawTrailers: string[] | null): void {
    if (rawTrailers?.length) this.#visit.response.addTrailers(inPairs(endToEnd(fieldsAsText(rawTrailers))));
    this.#finish();
    this.#parts.upstream.release();
  }

  onUpgrade(status: number, rawFields: Buffer[] | string[] | null, upstream: Duplex): void {
    const { session, response, earlyBytes } = this.#visit;
    const { flow } = this.#parts;
    const head = Buffer.from(responseHead(status, 'Switching Protocols', fieldsAsText(rawFields ?? [])), 'latin1');
    flow.bytesReceived += head.length;
    flow.observer?.response(status, {});
    session.leave();
    response.detachSocket(this.#client);
    this.#client.write(head);
    const relay = new Relay(new SocketConnection(this.#client), new SocketConnection(upstream as Socket), flow);
    relay.start(earlyBytes ?? Buffer.alloc(0));
  }

  onError(error: Error): void {
    if (!this.#parts.flow.isOpen) return;
    if (this.#client.destroyed) this.#parts.flow.abort('client-reset');
    // undici misses the body that the length in a 304 speaks of, although none may follow.
    else if (BODILESS_STATUSES.includes(this.#visit.response.statusCode)) this.#finish();
    else if (this.#metStaleConnection(error)) {
      this.#parts.upstream = this.#parts.upstream.replacement();
      this.start();
    } else this.#fail(asUpstreamError(error, this.#visit.response.headersSent));
  }

  #finish(): void {
    const { request, response } = this.#visit;
    this.#bodyHasBegun = true;
    this.#resumeUpstream = undefined;
    if (this.#parts.outgoing.body && !request.readableEnded) discardBody(request);
    // Sends what waits by itself: with the empty write that `end` adds, it would go as a vector.
    if (!response.chunkedEncoding) response.socket?.uncork();
    this.#parts.flow.observer?.end(true);
    response.end();
    this.#parts.flow.close('closed');
  }

  #dropUpstream(): void {
    this.#cancelUpstream?.();
    this.#parts.upstream.discard();
  }

  /** The server closed a kept-alive connection just as it was reused. A client on its own would try again too. */
  #metStaleConnection(error: Error): boolean {
    const { upstream, outgoing } = this.#parts;
    const isRepeatable = !outgoing.body && RETRIED_METHODS.includes(outgoing.method);
    return upstream.isReused && wasCut(error) && isRepeatable && !this.#visit.response.headersSent;
  }

  #fail(error: UpstreamError): false {
    const { session, request, response } = this.#visit;
    const { flow } = this.#parts;
    flow.observer?.end(false);
    flow.close(error.failure);
    this.#bodyHasBegun = true;
    this.#dropUpstream();
    if (!request.complete) response.shouldKeepAlive = false;
    session.respond(response, failureReply(flow.attempt, error));
    return false;
  }
}

function wasCut(error: Error): boolean {
  return CUT_CODES.includes(errorCode(error) ?? '');
}

function asUpstreamError(error: Error, hasHead: boolean): UpstreamError {
  if (error instanceof UpstreamError) return error;
  const code = errorCode(error);
  // undici gives this for any fault that follows a length, also one inside the head.
  if (code === 'UND_ERR_RES_CONTENT_LENGTH_MISMATCH')
    return new UpstreamError(hasHead ? 'upstream-reset' : 'bad-response');
  return wasCut(error) ? new UpstreamError('upstream-reset') : new UpstreamError('bad-response', code);
}

function inPairs(fields: string[]): [string, string][] {
  return fields.flatMap((name, index) => (index % 2 === 0 ? [[name, fields[index + 1] ?? '']] : []));
}
