// Tells when a model has answered in a format that outgate has no reader for.
import { now } from '../../core/clock.ts';
import { currentMoment } from '../../linux/proc.ts';
import type { Conversation } from './conversation.ts';
import { SilentObserver, SWITCHING_PROTOCOLS } from './observer.ts';
import { PROMPT_BYTES } from './tunnel-watcher.ts';

const SCANNED_BYTES = 4096;
const PROMPT_FIELD = /"(messages|prompt|inputs?|contents|model)"\s*:/;
const TOOL_LIST = /"(tools|functions)"\s*:\s*\[/;

const isSuccess = (status: number): boolean => status === SWITCHING_PROTOCOLS || (status >= 200 && status < 300);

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
    if (isSuccess(status)) this.#conversation.noteUnreadAnswer(this.#askedAt, this.#isPrompt);
  }
}

/**
 * On any other host, an answer to what may be a prompt starts no clock, but what follows it is no longer start-up.
 * A WebSocket may carry a prompt, and so may a large body that is compressed or binary.
 */
export class PossiblePromptObserver extends SilentObserver {
  readonly #conversation: Conversation;
  #bytes = 0;
  #head = '';

  constructor(conversation: Conversation) {
    super();
    this.#conversation = conversation;
  }

  override requestBody(chunk: Buffer): void {
    this.#head += chunk.toString('latin1', 0, SCANNED_BYTES - this.#head.length);
    this.#bytes += chunk.length;
  }

  override response(status: number): void {
    const head = this.#head;
    const isLargePrompt = this.#bytes >= PROMPT_BYTES && (PROMPT_FIELD.test(head) || head.includes('\0'));
    const mayBePrompt = status === SWITCHING_PROTOCOLS || isLargePrompt || TOOL_LIST.test(head);
    if (isSuccess(status) && mayBePrompt) this.#conversation.doubt(currentMoment());
  }
}
