// Tells when a model has answered in a format that outgate has no reader for.
import { now } from '../../core/clock.ts';
import { currentMoment } from '../../linux/proc.ts';
import type { HttpObserver } from '../attributor.ts';
import type { Conversation } from './conversation.ts';
import { PROMPT_BYTES } from './tunnel-watcher.ts';

const SCANNED_BYTES = 4096;
const PROMPT_FIELD = /"(messages|prompt|inputs?|contents|model)"\s*:/;

/** An observer that reads nothing, for others to extend. */
export class SilentObserver implements HttpObserver {
  request(): void {}
  requestBody(_chunk: Buffer): void {}
  requestEnd(): void {}
  response(_status: number, _headers: Parameters<HttpObserver['response']>[1]): void {}
  responseBody(): void {}
  end(): void {}
}

const isSuccess = (status: number): boolean => status === 101 || (status >= 200 && status < 300);

/** On a model host of the user's own, any answered POST is a prompt, and any answered GET may be one. */
export class OwnModelObserver extends SilentObserver {
  readonly #conversation: Conversation;
  readonly #isPrompt: boolean;
  readonly #askedAt = now();

  constructor(conversation: Conversation, method: string) {
    super();
    this.#conversation = conversation;
    this.#isPrompt = method === 'POST';
  }

  override response(status: number): void {
    if (!isSuccess(status)) return;
    const conversation = this.#conversation;
    if (this.#isPrompt) conversation.clock.settle(currentMoment());
    else conversation.clock.start(currentMoment());
    conversation.onReply?.();
    conversation.reportAnswer(this.#askedAt);
  }
}

/** On any other host, an answer to what looks like a prompt starts no clock, but ends the certainty of start-up. */
export class PossiblePromptObserver extends SilentObserver {
  readonly #conversation: Conversation;
  #bytes = 0;
  #hasPromptField = false;

  constructor(conversation: Conversation) {
    super();
    this.#conversation = conversation;
  }

  override requestBody(chunk: Buffer): void {
    if (this.#bytes < SCANNED_BYTES)
      this.#hasPromptField ||= PROMPT_FIELD.test(chunk.toString('latin1', 0, SCANNED_BYTES));
    this.#bytes += chunk.length;
  }

  override response(status: number): void {
    if (!isSuccess(status) || !this.#hasPromptField || this.#bytes < PROMPT_BYTES) return;
    this.#conversation.clock.doubt(currentMoment());
    this.#conversation.onReply?.();
  }
}
