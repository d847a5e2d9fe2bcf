// Watches a tunnel that is not inspected, and starts the runtime's clock when a model seems to have answered in it.
import { now } from '../../core/clock.ts';
import { currentMoment, type Moment } from '../../linux/proc.ts';
import type { TunnelWatcher } from '../attributor.ts';
import type { Conversation } from './conversation.ts';
import { TlsExchange } from './tls-exchange.ts';
import { HANDSHAKE } from './tls-records.ts';

/** An agent's prompt, with its tools' descriptions, is larger than any request for a list of models. */
export const PROMPT_BYTES = 2048;

/**
 * - `model`: any answer may be the model's.
 * - `shared`: the runtime also calls this model's host unasked, so only a request that can hold a prompt counts.
 * - `unnamed`: nothing says that it serves a model, so an answer to such a request only ends the certainty of start-up.
 */
export type TunnelHost = 'model' | 'shared' | 'unnamed';

export class ModelTunnelWatcher implements TunnelWatcher {
  readonly #conversation: Conversation;
  readonly #host: TunnelHost;
  #tls: TlsExchange | 'not-tls' | undefined;
  #askedAt = now();
  #doubt: Moment | undefined;

  constructor(conversation: Conversation, host: TunnelHost) {
    this.#conversation = conversation;
    this.#host = host;
  }

  fromClient(chunk: Buffer): boolean {
    this.#tls ??= chunk[0] === HANDSHAKE ? new TlsExchange() : 'not-tls';
    if (this.#tls !== 'not-tls') {
      if (!this.#tls.hasAsked) this.#askedAt = now();
      this.#tls.fromClient(chunk);
    }
    return this.#isWatching;
  }

  fromServer(chunk: Buffer): boolean {
    if (this.#tls instanceof TlsExchange) {
      this.#tls.fromServer(chunk);
      this.#follow(this.#tls);
    } else if (this.#tls && this.#host !== 'unnamed') {
      // HTTP/2 without TLS, or a protocol of the model's own.
      this.#beginDoubt();
    }
    return this.#isWatching;
  }

  get #isWatching(): boolean {
    const { clock, needsUnreadAnswers } = this.#conversation;
    return this.#host === 'unnamed' ? !clock.earliest && this.#tls !== 'not-tls' : needsUnreadAnswers;
  }

  #follow(tls: TlsExchange): void {
    const isPrompt = tls.sentBytes >= PROMPT_BYTES;
    const counts = isPrompt || this.#host === 'model';
    if (tls.progress === 'answered') {
      if (counts && this.#host === 'unnamed') this.#beginDoubt();
      else if (counts) {
        this.#conversation.isEncrypted = true;
        this.#conversation.noteUnreadAnswer(this.#askedAt, isPrompt);
      }
      tls.awaitNextRequest();
    } else if (tls.progress === 'perhaps') {
      if (counts) this.#beginDoubt();
    } else if (this.#doubt && !this.#conversation.clock.answered) {
      this.#conversation.clock.withdraw(this.#doubt);
      this.#doubt = undefined;
    }
  }

  #beginDoubt(): void {
    if (this.#doubt) return;
    this.#doubt = currentMoment();
    this.#conversation.doubt(this.#doubt);
  }
}
