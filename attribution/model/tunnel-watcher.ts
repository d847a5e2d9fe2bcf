// Watches one exchange with a model's host, and starts the runtime's clock when the model answers.
import { currentMoment, type Moment } from '../../linux/proc.ts';
import type { ExchangeWatcher } from '../attributor.ts';
import type { ModelClock } from './clock.ts';
import { TlsExchange } from './tls-exchange.ts';
import { HANDSHAKE } from './tls-records.ts';

/** What runtimes ask a model's server at start-up, none of which a model answers. */
const NOT_INFERENCE =
  /\/(models(\/[^:]*)?|api\/(tags|show|ps)|version|props|healthz?|ping|count_tokens|tokenize)\/?$|:countTokens$/;
const INFERENCE =
  /\/(chat\/completions|v1\/(completions|responses|messages)|api\/(chat|generate))$|:(streamG|g)enerateContent$/;
/** An agent's prompt, with its tools' descriptions, is larger than any request for a list of models. */
const PROMPT_BYTES = 2048;
const HEAD_BYTES = 2048;

interface Watch {
  clock: ModelClock;
  /** The runtime also calls this host unasked, so only a request that can hold a prompt counts. */
  needsPrompt: boolean;
  /** Plain HTTP, where the proxy has read the request. */
  request: { method?: string; path?: string };
  /** The clock has moved. `askedAt` is when the request left, in milliseconds since the epoch. */
  onReply(askedAt: number): void;
}

/** Whether a plain request shows by itself that its host serves a model. */
export function isInferenceRequest(method: string | undefined, path: string | undefined): boolean {
  return method === 'POST' && INFERENCE.test(path ?? '');
}

export class ModelWatcher implements ExchangeWatcher {
  readonly #watch: Watch;
  #request: Watch['request'];
  #tls: TlsExchange | 'not-tls' | undefined;
  #askedAt = Date.now();
  #doubt: Moment | undefined;

  constructor(watch: Watch) {
    this.#watch = watch;
    this.#request = watch.request;
  }

  fromClient(chunk: Buffer): boolean {
    this.#tls ??= chunk[0] === HANDSHAKE ? new TlsExchange() : 'not-tls';
    if (this.#tls === 'not-tls') {
      const [, method, path] = /^([A-Z]{3,7}) ([^\s?]+)/.exec(chunk.toString('latin1', 0, HEAD_BYTES)) ?? [];
      if (method) [this.#request, this.#askedAt] = [{ method, path }, Date.now()];
    } else {
      if (!this.#tls.hasAsked) this.#askedAt = Date.now();
      this.#tls.fromClient(chunk);
    }
    return !this.#watch.clock.isSettled;
  }

  fromServer(chunk: Buffer): boolean {
    if (this.#tls instanceof TlsExchange) {
      this.#tls.fromServer(chunk);
      this.#follow(this.#tls);
    } else {
      const [, status] = /^HTTP\/1\.[01] (\d{3})/.exec(chunk.toString('latin1', 0, 12)) ?? [];
      if (status) this.responded(Number(status));
      // HTTP/2 without TLS, or a protocol of the model's own.
      else if (this.#tls && (this.#request.method ?? 'PRI') === 'PRI') this.#beginDoubt();
    }
    return !this.#watch.clock.isSettled;
  }

  responded(status: number): void {
    const { method, path = '' } = this.#request;
    const isSuccess = status === 101 || (status >= 200 && status < 300);
    const isRequest = method === 'POST' || method === 'GET';
    if (isSuccess && isRequest && !NOT_INFERENCE.test(path)) this.#noteAnswer(method === 'POST');
  }

  #follow(tls: TlsExchange): void {
    const isPrompt = tls.sentBytes >= PROMPT_BYTES;
    if (tls.progress === 'answered') {
      this.#noteAnswer(isPrompt);
      tls.awaitNextRequest();
    } else if (tls.progress === 'perhaps') {
      if (isPrompt || !this.#watch.needsPrompt) this.#beginDoubt();
    } else if (this.#doubt && !this.#watch.clock.answered) {
      this.#watch.clock.withdraw(this.#doubt);
      this.#doubt = undefined;
    }
  }

  #beginDoubt(): void {
    if (this.#doubt) return;
    this.#doubt = currentMoment();
    this.#watch.clock.doubt(this.#doubt);
    this.#watch.onReply(this.#askedAt);
  }

  #noteAnswer(isToPrompt: boolean): void {
    const { clock, needsPrompt, onReply } = this.#watch;
    if (isToPrompt) clock.settle(currentMoment());
    else if (!needsPrompt) clock.start(currentMoment());
    else return;
    onReply(this.#askedAt);
  }
}
