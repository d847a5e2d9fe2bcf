import { type Connection, type ConnectionHandler, MAX_UNREAD_BYTES } from '../../net/connection.ts';
import type {
  ClientEvents,
  Fields,
  HttpClient,
  HttpStream,
  OutgoingRequest,
  ResponseListener,
} from '../http/exchange.ts';
import { fieldLines, fieldValue } from '../http/fields.ts';
import { UpstreamError } from '../upstream/upstream-error.ts';
import { BodyDecoder } from '../wire/http1-body.ts';
import { type Http1Response, parseResponseHead } from '../wire/http1-head.ts';
import { MessageWriter } from './writer.ts';

const METHODS_WITH_BODY = ['POST', 'PUT', 'PATCH'];
const METHODS_WITHOUT_BODY = ['GET', 'HEAD', 'OPTIONS', 'TRACE'];

/** Some servers do not read the body of such a request, and would serve it as a next one that was never decided. */
function isLastRequest({ method, hasBody }: OutgoingRequest): boolean {
  return hasBody && METHODS_WITHOUT_BODY.includes(method);
}

/** An HTTP/1.1 connection to a server. It carries one request at a time. */
export class Http1Client implements HttpClient {
  readonly isHttp2 = false;
  readonly #connection: Connection;
  readonly #events: ClientEvents;
  /** Whatever a server sends while no request is open would be taken for the next response. */
  readonly #whileIdle: ConnectionHandler = {
    onData: (bytes) => {
      this.close();
      return bytes.length;
    },
    onEnd: () => this.close(),
  };

  constructor(connection: Connection, events: ClientEvents) {
    this.#connection = connection;
    this.#events = events;
    connection.attach(this.#whileIdle);
    connection.onceClosed(() => process.nextTick(events.onClose));
  }

  get hasRoom(): boolean {
    return !this.#connection.isClosed;
  }

  request(request: OutgoingRequest, listener: ResponseListener): HttpStream {
    const stream = new Http1ClientStream(this.#connection, request, listener, this.#onComplete);
    this.#connection.attach(stream);
    return stream;
  }

  release(): void {
    if (this.hasRoom) this.#events.onIdle();
  }

  close(): void {
    this.#connection.destroy();
  }

  readonly #onComplete = ({ keepAlive, headers }: Http1Response): void => {
    if (!keepAlive) this.close();
    this.#connection.attach(this.#whileIdle);
    const seconds = /timeout=(\d+)/.exec(fieldValue(headers, 'keep-alive') ?? '')?.[1];
    if (keepAlive) this.#events.onIdle(seconds === undefined ? undefined : Number(seconds) * 1000);
  };
}

class Http1ClientStream implements HttpStream, ConnectionHandler {
  readonly #connection: Connection;
  readonly #request: OutgoingRequest;
  readonly #listener: ResponseListener;
  readonly #release: (response: Http1Response) => void;
  readonly #writer: MessageWriter;
  #response: { head: Http1Response; body: BodyDecoder } | undefined;
  #isSending: boolean;
  #isReceiving = true;
  /** The stream has failed or been aborted, or its connection has gone back to the pool. */
  #isOver = false;

  constructor(
    connection: Connection,
    request: OutgoingRequest,
    listener: ResponseListener,
    release: (response: Http1Response) => void,
  ) {
    this.#connection = connection;
    this.#request = request;
    this.#listener = listener;
    this.#release = release;
    this.#isSending = request.hasBody;

    const { method, target, authority, headers, hasBody, upgrade, acceptsTrailers } = request;
    let head = `${method} ${target} HTTP/1.1\r\nHost: ${authority}\r\n${fieldLines(headers)}`;
    if (upgrade) head += `Connection: Upgrade\r\nUpgrade: ${upgrade}\r\n`;
    else if (isLastRequest(request)) head += 'Connection: close\r\n';
    else if (acceptsTrailers) head += 'Connection: TE\r\nTE: trailers\r\n';
    const stated = fieldValue(headers, 'content-length');
    // HTTP/2 lets an empty POST go without a length, which many HTTP/1.1 servers refuse.
    if (!hasBody && stated === undefined && METHODS_WITH_BODY.includes(method)) head += 'Content-Length: 0\r\n';
    const length = hasBody ? stated : 0;
    this.#writer = new MessageWriter(connection, head, length === undefined ? 'chunked' : Number(length));
    if (!hasBody) this.#writer.end();
  }

  write(chunk: Buffer): boolean {
    if (this.#isOver) return true;
    return this.#response?.head.isUpgrade ? this.#connection.write(chunk) : this.#writer.write(chunk);
  }

  end(trailers?: Fields): void {
    if (this.#isOver || !this.#isSending) return;
    this.#isSending = false;
    if (this.#response?.head.isUpgrade) this.#connection.end();
    else this.#writer.end(trailers);
    this.#releaseIfDone();
  }

  pause(): void {
    if (!this.#isOver && this.#isReceiving) this.#connection.pause();
  }

  resume(): void {
    if (!this.#isOver) this.#connection.resume();
  }

  abort(): void {
    if (this.#isOver) return;
    this.#isOver = true;
    this.#connection.abort();
  }

  onData(bytes: Buffer): number {
    if (this.#isOver || !this.#isReceiving) return 0;
    if (!this.#response) return this.#readHead(bytes);
    const { body } = this.#response;
    const part = body.next(bytes);
    if (part.status === 'malformed') this.#fail(new UpstreamError('bad-response', part.cause));
    if (part.status !== 'complete') return 0;
    if (part.message) this.#listener.onBody(part.message);
    if (body.isDone) this.#finishResponse();
    return part.length;
  }

  onEnd(): void {
    if (this.#response?.body.endsWithConnection) this.#finishResponse();
    else this.onClose();
  }

  onClose(): void {
    const isUnanswered = !this.#response && this.#connection.unread.length === 0;
    this.#fail(new UpstreamError('upstream-reset'), isUnanswered);
  }

  onDrain(): void {
    this.#writer.drained();
    if (!this.#isOver) this.#listener.onDrain();
  }

  #readHead(bytes: Buffer): number {
    const { method, upgrade } = this.#request;
    const parsed = parseResponseHead(bytes, method);
    if (parsed.status === 'malformed') this.#fail(new UpstreamError('bad-response', parsed.cause));
    else if (parsed.status === 'incomplete' && bytes.length > MAX_UNREAD_BYTES) {
      this.#fail(new UpstreamError('bad-response', 'its head is too large'));
    }
    if (parsed.status !== 'complete') return 0;

    const head = parsed.message;
    if (head.status === 101 && !upgrade) this.#fail(new UpstreamError('bad-response', 'status 101'));
    else if (head.status === 100) this.#listener.onContinue();
    else if (head.status >= 200 || head.isUpgrade) {
      this.#response = { head, body: new BodyDecoder(head.framing) };
      this.#isSending ||= head.isUpgrade;
      this.#listener.onResponse(head);
      if (this.#response.body.isDone) this.#finishResponse();
    }
    return parsed.length;
  }

  /** The connection is released first, so that the client's next request can have it. */
  #finishResponse(): void {
    if (this.#isOver || !this.#isReceiving) return;
    this.#isReceiving = false;
    this.#releaseIfDone();
    this.#listener.onEnd(this.#response?.body.trailers);
  }

  #releaseIfDone(): void {
    if (this.#isSending || this.#isReceiving || !this.#response) return;
    this.#isOver = true;
    // An upgraded connection closes by itself, once the last bytes of both directions have gone.
    const { head } = this.#response;
    if (!head.isUpgrade) this.#release(isLastRequest(this.#request) ? { ...head, keepAlive: false } : head);
  }

  #fail(error: UpstreamError, isUnanswered = false): void {
    if (this.#isOver) return;
    this.abort();
    this.#listener.onError(error, isUnanswered);
  }
}
