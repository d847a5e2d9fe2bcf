import type { Http2Stream, IncomingHttpHeaders } from 'node:http2';
import { retain } from '../../net/connection.ts';
import type { Fields, StreamListener } from '../http/exchange.ts';
import { fieldsByName } from '../http/fields.ts';

const FIELD_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const FIELD_VALUE = /^[\t -~\x80-\xff]*$/;
/** Node throws if one of these is repeated. */
const SINGLE_FIELDS = new Set([
  ...['access-control-allow-credentials', 'access-control-max-age', 'access-control-request-method', 'age'],
  ...['authorization', 'content-encoding', 'content-language', 'content-length', 'content-location', 'content-md5'],
  ...['content-range', 'content-type', 'date', 'dnt', 'etag', 'expires', 'from', 'if-match', 'if-modified-since'],
  ...['if-none-match', 'if-range', 'if-unmodified-since', 'last-modified', 'location', 'max-forwards'],
  ...['proxy-authorization', 'range', 'referer', 'retry-after', 'tk', 'upgrade-insecure-requests', 'user-agent'],
  'x-content-type-options',
]);

/** Fields as Node sends them. Repeated ones stay apart, since gRPC and browsers do not split a joined value again. */
export function outgoingHeaders(fields: Fields): Record<string, string | string[]> {
  return fieldsByName(fields, (name) => SINGLE_FIELDS.has(name));
}

/** Node's raw header list without the pseudo-headers. Any field that HTTP/1.1 could not carry as one line is dropped. */
export function regularFields(raw: readonly string[]): string[] {
  const fields: string[] = [];
  for (let index = 0; index < raw.length; index += 2) {
    const name = raw[index] as string;
    const value = raw[index + 1] as string;
    if (FIELD_NAME.test(name) && FIELD_VALUE.test(value)) fields.push(name, value);
  }
  return fields;
}

/** The bodies and trailers of an HTTP/2 stream, which work alike for a client and a server. */
export class StreamBodies {
  /** The peer's body has arrived whole. */
  hasReceived = false;
  hasSent = false;
  readonly #stream: Http2Stream;
  #received: Fields | undefined;
  #toSend: Fields = [];

  constructor(stream: Http2Stream) {
    this.#stream = stream;
    // Failures are handled on `close`. Without a listener, an error would end the process.
    stream.on('error', () => {});
    stream.on('trailers', (_headers: IncomingHttpHeaders, _flags: number, raw: string[] = []) => {
      this.#received = regularFields(raw);
    });
    stream.on('wantTrailers', () => stream.sendTrailers(outgoingHeaders(this.#toSend)));
  }

  /** Node ends a stream that was reset, or whose session died, as if it were whole. Such an end is not passed on. */
  receive(listener: Pick<StreamListener, 'onBody' | 'onEnd'>): void {
    const stream = this.#stream;
    stream.on('data', (chunk: Buffer) => listener.onBody(chunk));
    stream.on('end', () => {
      if (stream.rstCode || stream.session?.destroyed) return;
      this.hasReceived = true;
      listener.onEnd(this.#received);
    });
  }

  write(chunk: Buffer): boolean {
    return !this.#stream.writable || this.#stream.write(retain(chunk));
  }

  end(trailers: Fields = []): void {
    this.hasSent = true;
    this.#toSend = trailers;
    if (this.#stream.writable) this.#stream.end();
  }

  /** `close` would end the body as if it were whole before it reset the stream. */
  reset(): void {
    this.#stream.destroy(new Error('the exchange was aborted'));
  }
}
