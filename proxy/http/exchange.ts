// HTTP without its version. `http1/` and `http2/` each implement both sides, and the handler joins any two.
import type { StreamRefusal, UpstreamError } from '../upstream/upstream-error.ts';

/** Header names and values in turn, in their own order and case, with one character for each byte. */
export type Fields = readonly string[];

export interface RequestHead {
  method: string;
  /** Byte for byte as the client sent it: a path and query, an absolute URL, or the authority of a CONNECT. */
  target: string;
  /** The `Host` header or `:authority`. */
  authority: string | undefined;
  version: '1.0' | '1.1' | '2';
  headers: Fields;
  hasBody: boolean;
  /** The request asks to leave HTTP, by `Upgrade` or CONNECT. */
  isUpgrade: boolean;
}

export interface ResponseHead {
  status: number;
  phrase: string;
  /** A `Content-Length` among them frames the body. */
  headers: Fields;
  hasBody: boolean;
  mayHaveTrailers: boolean;
  /** The server has agreed to leave HTTP. From here on, the two bodies are the raw bytes of each direction. */
  isUpgrade: boolean;
}

/** One side of an exchange. outgate writes one body to it, and a listener receives the other. */
export interface HttpStream {
  /** False asks the caller to wait for `onDrain`. */
  write(chunk: Buffer): boolean;
  end(trailers?: Fields): void;
  /** These two control the body that is being received. */
  pause(): void;
  resume(): void;
  /** Ends the stream so that the peer sees a failure, never a whole message. The listener is not called again. */
  abort(): void;
}

export interface StreamListener {
  /** The chunk is valid only during the call. */
  onBody(chunk: Buffer): void;
  /** The body has arrived whole. It is not called for a request that has none. */
  onEnd(trailers: Fields | undefined): void;
  onDrain(): void;
}

export interface RequestListener extends StreamListener {
  /** The client has left, or has broken the protocol. */
  onAbort(): void;
}

export interface ResponseListener extends StreamListener {
  /** The server has sent `100 Continue`. */
  onContinue(): void;
  onResponse(head: ResponseHead): void;
  /** `isUnanswered`: the connection or stream closed before the server had sent anything in answer. */
  onError(error: UpstreamError, isUnanswered: boolean): void;
}

/** A client's request and the way to answer it. Ending an exchange does not end its connection. */
export interface HttpExchange extends HttpStream {
  readonly request: RequestHead;
  readonly isAborted: boolean;
  /** The client has kept an HTTP/1.x connection alive, so it is prepared for one that closes under a request. */
  readonly isConnectionReused: boolean;
  /** The body starts with `resume`, or when the response has ended. With no listener it is discarded. */
  listen(listener: RequestListener): void;
  /** For a request that is waiting for a decision: calls back if the client stops waiting. */
  onceClientLeaves(callback: () => void): void;
  sendContinue(): void;
  /** `end` must follow, also where the response has no body. */
  respond(head: ResponseHead): void;
  /** In HTTP/2, says that the request was not processed, so that the client may safely send it again. */
  refuseStream?(refusal: StreamRefusal): void;
}

/** A request as it goes upstream. Its headers hold neither `Host` nor any that is meant for one hop. */
export interface OutgoingRequest {
  method: string;
  target: string;
  authority: string;
  headers: Fields;
  hasBody: boolean;
  /** The protocol to switch to. */
  upgrade: string | undefined;
  acceptsTrailers: boolean;
}

/** A connection to a server. */
export interface HttpClient {
  readonly isHttp2: boolean;
  /** It is fit for another request now. */
  readonly hasRoom: boolean;
  /** A request without a body is complete at once. One with a body is completed by `end`. */
  request(request: OutgoingRequest, listener: ResponseListener): HttpStream;
  /** Gives back a client that was reserved and then not used. */
  release(): void;
  close(): void;
}

/** How a client tells its pool what has become of it. */
export interface ClientEvents {
  /** No request is under way. `keepAliveMs` is how long the server says it will wait for the next. */
  onIdle(keepAliveMs?: number): void;
  onClose(): void;
}
