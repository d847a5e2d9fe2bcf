import type { Connection, ConnectionHandler } from '../../net/connection.ts';
import type { Fields, HttpExchange, RequestListener, ResponseHead } from '../http/exchange.ts';
import { fieldLines, fieldValue } from '../http/fields.ts';
import { BodyDecoder } from '../wire/http1-body.ts';
import { type Framing, type Http1Request, mayHaveBody } from '../wire/http1-head.ts';
import { MessageWriter } from './writer.ts';

const CONTINUE = Buffer.from('HTTP/1.1 100 Continue\r\n\r\n');
// A client that only half-closes does so straight after its request.
const HALF_CLOSE_WINDOW_MS = 1000;
const DEPARTURE_CHECK_MS = 400;
const PROBE_AFTER_MS = { halfClosed: 1000, upgraded: 60_000 };
/** How long the rest of an answered request may pause, where the connection is to be closed afterwards. */
const CLOSING_SILENCE_MS = 1000;

/** What is to become of the connection. `cause` says what was malformed in the request's body. */
export type ExchangeResult = 'keep-alive' | 'close' | 'aborted' | { cause: string };

/** One request on a client's HTTP/1.x connection. The next is not read until `finished` has settled. */
export class Http1Exchange implements HttpExchange, ConnectionHandler {
  readonly request: Http1Request;
  readonly finished: Promise<ExchangeResult>;
  readonly isConnectionReused: boolean;
  isAborted = false;
  readonly #connection: Connection;
  readonly #silenceMs: number;
  readonly #startedAt = performance.now();
  #resolve!: (result: ExchangeResult) => void;
  #body: BodyDecoder;
  #listener: RequestListener | undefined;
  #onLeave: (() => void) | undefined;
  #writer: MessageWriter | undefined;
  #keepAlive: boolean;
  #hasContinued = false;
  #isReceiving: boolean;
  #isFlowing = false;
  #isSending = true;
  #isFinished = false;
  #writes = 0;
  #departureCheck: NodeJS.Timeout | undefined;
  #silence: NodeJS.Timeout | undefined;

  /** `silenceMs` limits a pause in the request's body once the response has ended. */
  constructor(connection: Connection, request: Http1Request, silenceMs: number, isConnectionReused: boolean) {
    this.request = request;
    this.isConnectionReused = isConnectionReused;
    this.#connection = connection;
    this.#silenceMs = silenceMs;
    this.#body = new BodyDecoder(request.framing);
    this.#isReceiving = request.hasBody;
    // What a client sends behind an upgrade that is declined was never meant as HTTP.
    this.#keepAlive = request.keepAlive && !request.isUpgrade;
    this.finished = new Promise((resolve) => {
      this.#resolve = resolve;
    });
    connection.attach(this);
  }

  listen(listener: RequestListener): void {
    this.#listener = listener;
  }

  onceClientLeaves(callback: () => void): void {
    if (this.isAborted || this.#connection.hasEnded) callback();
    else this.#onLeave = callback;
  }

  sendContinue(): void {
    this.#hasContinued = true;
    if (this.request.version === '1.1') this.#connection.write(CONTINUE);
  }

  respond({ status, phrase, headers, hasBody, isUpgrade }: ResponseHead): void {
    if (this.#isFinished) return;
    const { method, version } = this.request;
    const stated = fieldValue(headers, 'content-length');
    const length = hasBody ? stated : 0;
    let framing: Framing = length !== undefined ? Number(length) : version === '1.1' ? 'chunked' : 'until-close';
    if (isUpgrade) framing = 'until-close';
    // A client that was told nothing may or may not send its body, so the next request could not be found.
    const awaitsContinue = this.#isReceiving && !this.#hasContinued && fieldValue(this.request.headers, 'expect');
    if (framing === 'until-close' || awaitsContinue) this.#keepAlive = false;

    let head = `HTTP/1.1 ${status} ${phrase}\r\n${fieldLines(headers)}`;
    // HTTP/2 can end any response with its head. HTTP/1.1 needs a length for that.
    if (!hasBody && stated === undefined && mayHaveBody(method, status)) head += 'Content-Length: 0\r\n';
    if (!isUpgrade && !this.#keepAlive) head += 'Connection: close\r\n';
    else if (!isUpgrade && version === '1.0') head += 'Connection: keep-alive\r\n';
    this.#writer = new MessageWriter(this.#connection, head, framing);
    if (!isUpgrade) return;
    this.#body = new BodyDecoder('until-close');
    this.#isReceiving = true;
    clearInterval(this.#departureCheck);
    this.#connection.setKeepAlive(PROBE_AFTER_MS.upgraded);
    this.resume();
  }

  write(chunk: Buffer): boolean {
    this.#writes++;
    return this.#isFinished || !this.#writer || this.#writer.write(chunk);
  }

  end(trailers?: Fields): void {
    if (this.#isFinished || !this.#isSending) return;
    this.#isSending = false;
    this.#writer?.end(trailers);
    if (!this.#isReceiving) {
      this.#finishIfDone();
      return;
    }
    // The rest of the request is still read, as a client may not look at its response until it has sent everything.
    if (!this.#keepAlive) this.#connection.end();
    if (!this.#body.endsWithConnection) {
      const silenceMs = this.#keepAlive ? this.#silenceMs : CLOSING_SILENCE_MS;
      this.#silence = setTimeout(() => this.#abandon('close'), silenceMs);
    }
    this.resume();
  }

  pause(): void {
    if (this.#isReceiving && !this.#isFinished) this.#connection.pause();
  }

  resume(): void {
    if (this.#isFinished) return;
    this.#isFlowing = true;
    if (this.#isReceiving) this.#connection.attach(this);
  }

  abort(): void {
    if (this.#isFinished) return;
    this.isAborted = true;
    this.#writer?.flush();
    this.#finish('aborted');
    this.#connection.abort();
  }

  onData(bytes: Buffer): number {
    if (this.#isFinished || !this.#isReceiving || !this.#isFlowing) return 0;
    const part = this.#body.next(bytes);
    if (part.status === 'malformed') this.#abandon({ cause: part.cause });
    if (part.status !== 'complete') return 0;
    this.#silence?.refresh();
    if (part.message) this.#listener?.onBody(part.message);
    if (this.#body.isDone) this.#finishRequest();
    return part.length;
  }

  onEnd(): void {
    this.#onLeave?.();
    if (this.#isFinished) return;
    if (this.#isReceiving && this.#body.endsWithConnection) this.#finishRequest();
    else if (this.#isReceiving && !this.#isSending) this.#abandon('close');
    else if (this.#isReceiving && this.#isFlowing) this.#abandon('aborted');
    else if (this.#isSending && !this.#body.endsWithConnection) this.#watchForDeparture();
  }

  onDrain(): void {
    this.#writer?.drained();
    if (this.#isFinished) return;
    this.#listener?.onDrain();
    this.#finishIfDone();
  }

  onClose(): void {
    this.#abandon('aborted');
  }

  #finishRequest(): void {
    if (this.#isFinished) return;
    this.#isReceiving = false;
    clearTimeout(this.#silence);
    this.#connection.resume();
    this.#listener?.onEnd(this.#body.trailers);
    this.#finishIfDone();
  }

  /** It waits for the response to go out, so that a client that pipelines and never reads cannot fill the memory. */
  #finishIfDone(): void {
    if (this.#isReceiving || this.#isSending) return;
    if (!this.#keepAlive) this.#finish('close');
    else if (!this.#writer?.isBlocked) this.#finish('keep-alive');
  }

  #abandon(result: ExchangeResult): void {
    if (this.#isFinished) return;
    this.isAborted = true;
    this.#finish(result);
    this.#onLeave?.();
    this.#listener?.onAbort();
  }

  #finish(result: ExchangeResult): void {
    this.#isFinished = true;
    clearInterval(this.#departureCheck);
    clearTimeout(this.#silence);
    this.#resolve(result);
  }

  /**
   * A client that has left and one that has half-closed to wait for its response both send a FIN. Writing tells them
   * apart, as only the first answers with a reset. While there is nothing to write, the time of the FIN has to decide.
   */
  #watchForDeparture(): void {
    if (!this.#writer && performance.now() - this.#startedAt < HALF_CLOSE_WINDOW_MS) {
      // If the client has left after all, a probe draws the reset once its kernel has forgotten the connection.
      this.#connection.setKeepAlive(PROBE_AFTER_MS.halfClosed);
      return;
    }
    let writes = this.#writes;
    this.#departureCheck ??= setInterval(() => {
      if (this.#writes === writes && !this.#connection.hasUnsent) this.#abandon('aborted');
      writes = this.#writes;
    }, DEPARTURE_CHECK_MS).unref();
  }
}
