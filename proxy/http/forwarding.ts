import type { Duplex } from 'node:stream';
import type { Ending } from '../../core/vocabulary.ts';
import { retain } from '../../net/connection.ts';
import { failureReply, sendReply } from '../replies.ts';
import type { Transfer } from '../transfer.ts';
import type { Dial } from '../upstream/happy-eyeballs.ts';
import type { ConnectionPool, Lease, Upstream } from '../upstream/pool.ts';
import { STREAM_REFUSALS, UpstreamError } from '../upstream/upstream-error.ts';
import type {
  Fields,
  HttpClient,
  HttpExchange,
  HttpStream,
  OutgoingRequest,
  ResponseHead,
  ResponseListener,
} from './exchange.ts';
import { endToEnd, fieldsByName, fieldValue, headBytes, withoutFields } from './fields.ts';

const RETRIED_METHODS = ['GET', 'HEAD', 'OPTIONS'];

export interface ForwardingParts {
  pool: ConnectionPool;
  exchange: HttpExchange;
  flow: Transfer;
  upstream: Upstream;
  outgoing: OutgoingRequest;
  /** The client may be told of a failure in outgate's own words. Otherwise it gets a reset. */
  mayReply: boolean;
  /** The request is to or from a proxy, so its proxy credentials are for one hop. */
  isProxied: boolean;
}

/** Streams one allowed request to its server and the response back. Each direction waits for its slower end. */
export class Forwarding implements ResponseListener {
  readonly #parts: ForwardingParts;
  readonly #exchange: HttpExchange;
  readonly #flow: Transfer;
  #dial: Dial<Lease> | undefined;
  #server: HttpStream | undefined;
  /** Takes echoes of a secret out of the response's body. */
  #filter: Duplex | undefined;
  #trailers: Fields | undefined;
  #status: number | undefined;
  #isUploading: boolean;
  /** The response has arrived whole. It ends for the client once it has passed the filter. */
  #hasResponseArrived = false;
  #hasResponseEnded = false;
  #hasContinued = false;
  #isOver = false;

  constructor(parts: ForwardingParts) {
    this.#parts = parts;
    this.#exchange = parts.exchange;
    this.#flow = parts.flow;
    this.#isUploading = parts.outgoing.hasBody;
  }

  start(): void {
    const { exchange, flow, pool, upstream } = this.#parts;
    flow.onAbort = () => {
      this.#finish('refused');
      exchange.abort();
    };
    exchange.listen({
      onBody: (chunk) => this.#upload(chunk),
      onEnd: (trailers) => this.#finishUpload(trailers),
      onDrain: () => (this.#filter ?? this.#server)?.resume(),
      onAbort: () => this.#finish(this.#hasResponseEnded ? 'closed' : 'client-reset'),
    });
    flow.observer?.request(fieldsByName(exchange.request.headers));
    if (!this.#isUploading) flow.observer?.requestEnd();

    if (exchange.isAborted) this.#finish('client-reset');
    else if (!flow.isOpen) flow.onAbort();
    else {
      const client = pool.take(upstream, this.#isRepeatable || exchange.isConnectionReused);
      if (client) this.#send(client);
      else this.#connect();
    }
  }

  onContinue(): void {
    if (this.#hasContinued || fieldValue(this.#parts.outgoing.headers, 'expect') === undefined) return;
    this.#hasContinued = true;
    this.#exchange.sendContinue();
  }

  onResponse(head: ResponseHead): void {
    const flow = this.#flow;
    let { status, phrase } = head;
    const { isUpgrade } = head;
    // Passed on, this status would ask the client for credentials that only outgate holds.
    if (status === 407 && this.#parts.upstream.isForParent) {
      this.#fail(new UpstreamError('parent-refused', 'it answered 407'));
      return;
    }
    this.#status = status;
    this.#isUploading ||= isUpgrade;
    flow.outcome.status = status;
    flow.bytesReceived += headBytes(head.phrase, head.headers);

    let headers: Fields = isUpgrade ? head.headers : endToEnd(head.headers, this.#parts.isProxied);
    if (flow.secrets) {
      const swapped = flow.secrets.response(status, headers);
      [phrase = ''] = swapped.status === status ? flow.secrets.fields([phrase]) : [];
      ({ status, headers } = swapped);
      if (head.hasBody && swapped.body) this.#filterThrough(swapped.body);
    }
    flow.observer?.response(status, fieldsByName(headers));
    this.#exchange.respond({ ...head, status, phrase, headers });
  }

  onBody(chunk: Buffer): void {
    this.#flow.bytesReceived += chunk.length;
    if (!(this.#filter ? this.#filter.write(retain(chunk)) : this.#deliver(chunk))) this.#server?.pause();
  }

  onEnd(trailers: Fields | undefined): void {
    this.#hasResponseArrived = true;
    const kept = trailers && trailersToSend(trailers);
    this.#trailers = kept && (this.#flow.secrets?.fields(kept) ?? kept);
    if (this.#filter) this.#filter.end();
    else this.#finishResponse();
  }

  onDrain(): void {
    this.#exchange.resume();
  }

  onError(error: UpstreamError, isUnanswered: boolean): void {
    if (this.#isOver) return;
    if (this.#hasResponseArrived) this.#stopUpload();
    else if (isUnanswered) this.#retryOrPassOn(error);
    else this.#fail(error);
  }

  get #isRepeatable(): boolean {
    const { hasBody, method } = this.#parts.outgoing;
    return !hasBody && RETRIED_METHODS.includes(method);
  }

  /**
   * A server may close a kept-alive connection just as it is reused. Where outgate cannot send the request again, the
   * client gets the signal that the server gave, since clients retry on that and not on a 502.
   */
  #retryOrPassOn(error: UpstreamError): void {
    const exchange = this.#exchange;
    const wasPooled = !this.#dial;
    const refusal = STREAM_REFUSALS.find((name) => name === error.detail);
    if (wasPooled && this.#isRepeatable) this.#connect();
    else if (refusal && exchange.refuseStream) {
      this.#finish(error.failure);
      exchange.refuseStream(refusal);
    } else if (wasPooled && exchange.isConnectionReused) {
      this.#finish(error.failure);
      exchange.abort();
    } else this.#fail(error);
  }

  #fail(error: UpstreamError): void {
    const { exchange, upstream, mayReply } = this.#parts;
    if (this.#isOver) return;
    this.#finish(error.failure);
    if (mayReply && this.#status === undefined) sendReply(exchange, failureReply(upstream, error));
    else exchange.abort();
  }

  /** The server has answered in full, and has closed without reading the rest of the request. */
  #stopUpload(): void {
    this.#isUploading = false;
    this.#exchange.resume();
    if (this.#hasResponseEnded) this.#finish('closed');
  }

  #connect(): void {
    this.#dial = this.#parts.pool.open(this.#parts.upstream);
    this.#dial.connected.then(
      ({ client, connected }) => {
        if (connected) this.#flow.connected(connected.address, connected.connectMs);
        if (this.#isOver) client.release();
        else this.#send(client);
      },
      (error) => this.#fail(error),
    );
  }

  #send(client: HttpClient): void {
    const { outgoing } = this.#parts;
    this.#flow.bytesSent += headBytes(outgoing.target, outgoing.headers);
    this.#server = client.request(outgoing, this);
    this.#exchange.resume();
  }

  #upload(chunk: Buffer): void {
    if (this.#isOver) return;
    this.#flow.bytesSent += chunk.length;
    this.#flow.observer?.requestBody(chunk);
    if (this.#server?.write(chunk) === false) this.#exchange.pause();
  }

  #finishUpload(trailers: Fields | undefined): void {
    if (this.#isOver) return;
    this.#isUploading = false;
    if (this.#parts.outgoing.hasBody) this.#flow.observer?.requestEnd();
    if (trailers) this.#flow.bytesSent += headBytes('', trailers);
    this.#server?.end(trailers && trailersToSend(trailers));
    if (this.#hasResponseEnded) this.#finish('closed');
  }

  #filterThrough(filter: Duplex): void {
    this.#filter = filter;
    filter.on('data', (chunk) => this.#deliver(chunk) || filter.pause());
    filter.on('drain', () => this.#server?.resume());
    filter.on('end', () => this.#finishResponse());
    filter.on('error', () => this.#fail(new UpstreamError('bad-response')));
  }

  #deliver(chunk: Buffer): boolean {
    if (this.#isOver) return true;
    this.#flow.observer?.responseBody(chunk);
    return this.#exchange.write(chunk);
  }

  /** A server that has accepted a request early may still want its body. One that has refused it does not. */
  #finishResponse(): void {
    if (this.#isOver) return;
    this.#hasResponseEnded = true;
    if (!this.#isUploading || (this.#status ?? 0) >= 300) this.#finish('closed');
    this.#exchange.end(this.#trailers);
  }

  /** Frees the upstream side and ends the flow, unless the gate has ended it. The caller deals with the client. */
  #finish(ending: Ending): void {
    if (this.#isOver) return;
    this.#isOver = true;
    this.#flow.observer?.end(this.#hasResponseEnded);
    this.#flow.close(ending);
    this.#dial?.cancel();
    this.#server?.abort();
    this.#filter?.destroy();
    if (this.#isUploading) this.#exchange.resume();
  }
}

function trailersToSend(trailers: Fields): Fields {
  return withoutFields(endToEnd(trailers), ['content-length']);
}
