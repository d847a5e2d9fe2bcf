import { type ClientHttp2Session, type ClientHttp2Stream, connect, constants } from 'node:http2';
import type { Socket } from 'node:net';
import { errorCode } from '../../core/errors.ts';
import { LinkedList } from '../../core/linked-list.ts';
import { MAX_UNREAD_BYTES } from '../../net/connection.ts';
import type {
  ClientEvents,
  Fields,
  HttpClient,
  HttpStream,
  OutgoingRequest,
  ResponseListener,
} from '../http/exchange.ts';
import { withoutFields } from '../http/fields.ts';
import { STREAM_REFUSALS, UpstreamError } from '../upstream/upstream-error.ts';
import { mayHaveBody } from '../wire/http1-head.ts';
import { outgoingHeaders, regularFields, StreamBodies } from './stream.ts';

const SESSION_WINDOW_BYTES = 16 * 2 ** 20;
const SESSION_MEMORY_MB = 64;
const MAX_HEADER_FIELDS = 1024;
/** RFC 9113 advises servers to allow at least this many. Further requests get a further session. */
const MAX_STREAMS = 100;

/**
 * A download moves one window in each round trip, and a stalled one holds a window in memory. So the more streams are
 * open, the smaller the window that a new one gets.
 */
function windowFor(openStreams: number): number {
  return openStreams < 32 ? 2 * 2 ** 20 : openStreams < 256 ? 2 ** 18 : 2 ** 16;
}

/** An HTTP/2 session with a server. */
export class Http2Client implements HttpClient {
  readonly isHttp2 = true;
  readonly #session: ClientHttp2Session;
  readonly #events: ClientEvents;
  readonly #scheme: string;
  readonly #streams = new LinkedList<Http2ClientStream>();
  readonly #allSessions: { streams: number };
  readonly #windowBytes: number;
  #maxStreams = MAX_STREAMS;
  #hasEnded = false;

  /** `allSessions` counts the open streams of all sessions. */
  constructor(socket: Socket, events: ClientEvents, allSessions: { streams: number }) {
    this.#allSessions = allSessions;
    this.#windowBytes = windowFor(allSessions.streams);
    this.#events = events;
    this.#scheme = 'encrypted' in socket ? 'https' : 'http';
    socket.allowHalfOpen = false;
    // The authority is a placeholder: the socket is connected, and each request brings its own.
    this.#session = connect(`${this.#scheme}://upstream.invalid`, {
      createConnection: () => socket,
      settings: { enablePush: false, initialWindowSize: this.#windowBytes, maxHeaderListSize: MAX_UNREAD_BYTES },
      // Further streams wait for the server's settings, since a server refuses those that exceed its limit.
      peerMaxConcurrentStreams: 1,
      maxHeaderListPairs: MAX_HEADER_FIELDS,
      maxSessionMemory: SESSION_MEMORY_MB,
      maxSendHeaderBlockLength: MAX_UNREAD_BYTES,
    });
    this.#session.setLocalWindowSize(SESSION_WINDOW_BYTES);
    this.#session.on('error', () => {}).on('close', events.onClose);
    this.#session.on('remoteSettings', ({ maxConcurrentStreams = MAX_STREAMS }) => {
      this.#maxStreams = Math.min(maxConcurrentStreams, MAX_STREAMS);
    });
    // Node drops what its streams have buffered when the socket closes, even responses that had arrived whole.
    socket.prependOnceListener('end', () => {
      this.#hasEnded = true;
      for (const stream of this.#streams.items()) stream.drainBuffered();
    });
  }

  get hasRoom(): boolean {
    const hasRightWindow = this.#windowBytes === windowFor(this.#allSessions.streams);
    return this.#isUsable && hasRightWindow && this.#streams.size < this.#maxStreams;
  }

  get #isUsable(): boolean {
    return !this.#hasEnded && !this.#session.closed && !this.#session.destroyed;
  }

  request(request: OutgoingRequest, listener: ResponseListener): HttpStream {
    const { method, target, authority, hasBody, acceptsTrailers } = request;
    const head = outgoingHeaders(request.headers);
    Object.assign(head, { ':method': method, ':scheme': this.#scheme, ':authority': authority, ':path': target });
    if (acceptsTrailers) head.te = 'trailers';
    const waitForTrailers = hasBody && (head['content-length'] === undefined || head.trailer !== undefined);
    let stream: ClientHttp2Stream;
    try {
      stream = this.#session.request(head, { endStream: !hasBody, waitForTrailers });
    } catch (error) {
      // The session has just ended, or the request is one that HTTP/2 cannot carry.
      this.release();
      listener.onError(new UpstreamError('upstream-reset', errorCode(error)), true);
      return { write: () => true, end() {}, pause() {}, resume() {}, abort() {} };
    }
    const wrapped = new Http2ClientStream(stream, request, listener);
    const node = this.#streams.add(wrapped);
    this.#allSessions.streams++;
    stream.once('close', () => {
      this.#allSessions.streams--;
      this.#streams.remove(node);
      this.release();
    });
    return wrapped;
  }

  release(): void {
    if (this.#streams.size > 0) return;
    if (this.#isUsable) this.#events.onIdle();
    else this.close();
  }

  close(): void {
    this.#session.destroy();
  }
}

class Http2ClientStream implements HttpStream {
  readonly #stream: ClientHttp2Stream;
  readonly #bodies: StreamBodies;
  #hasResponse = false;
  #isAborted = false;
  #mayPause = true;

  constructor(stream: ClientHttp2Stream, { method, hasBody }: OutgoingRequest, listener: ResponseListener) {
    this.#stream = stream;
    this.#bodies = new StreamBodies(stream);
    this.#bodies.hasSent = !hasBody;
    stream.on('response', (byName, flags, raw: string[] = []) => {
      if (this.#isAborted) return;
      this.#hasResponse = true;
      const status = Number(byName[':status']);
      const isEmpty = (flags & constants.NGHTTP2_FLAG_END_STREAM) !== 0 || !mayHaveBody(method, status);
      // In HTTP/1.1 only a chunked body can have trailers.
      const headers = withoutFields(regularFields(raw), byName.trailer && !isEmpty ? ['content-length'] : []);
      listener.onResponse({ status, phrase: '', headers, hasBody: !isEmpty, mayHaveTrailers: true, isUpgrade: false });
    });
    this.#bodies.receive({
      onBody: (chunk) => this.#isAborted || listener.onBody(chunk),
      onEnd: (trailers) => this.#hasResponse && !this.#isAborted && listener.onEnd(trailers),
    });
    stream.on('continue', () => this.#isAborted || listener.onContinue());
    stream.on('drain', () => this.#isAborted || listener.onDrain());
    stream.on('close', () => {
      if (this.#isAborted || this.#isComplete) return;
      this.#isAborted = true;
      const detail = STREAM_REFUSALS.find((name) => constants[`NGHTTP2_${name}`] === stream.rstCode);
      listener.onError(new UpstreamError('upstream-reset', detail), !this.#hasResponse);
    });
  }

  write(chunk: Buffer): boolean {
    return this.#bodies.write(chunk);
  }

  end(trailers?: Fields): void {
    this.#bodies.end(trailers);
  }

  pause(): void {
    if (this.#mayPause) this.#stream.pause();
  }

  resume(): void {
    this.#stream.resume();
  }

  abort(): void {
    if (this.#isAborted || this.#isComplete) return;
    this.#isAborted = true;
    if (this.#bodies.hasSent) this.#stream.resume().close(constants.NGHTTP2_CANCEL);
    else this.#bodies.reset();
  }

  /** Passes on what has arrived, however slow the client. That is one window at most. */
  drainBuffered(): void {
    this.#mayPause = false;
    this.#stream.resume();
  }

  get #isComplete(): boolean {
    return this.#hasResponse && this.#bodies.hasReceived && this.#bodies.hasSent;
  }
}
