// Reads one HTTP request to an inference endpoint, and its reply. Whatever cannot be read is passed over.
import { now } from '../../core/clock.ts';
import type { HttpObserver, ObservedHeaders } from '../attributor.ts';
import { fieldsOf, parseJson } from '../json.ts';
import type { Prompt } from './apis/api.ts';
import { BodyBuffer, decode, isEncoded, MAX_BODY_BYTES, UnreadableBody } from './body.ts';
import { type Conversation, catchUp, ModelExchange } from './conversation.ts';
import type { InferenceEndpoint } from './endpoints.ts';
import { type EventFraming, framingFor } from './framing.ts';
import { headerOf } from './observer.ts';

/** A compressed reply is decoded from its start each time that a decision needs it. This bounds the total. */
const MAX_DECODED_BYTES = 4 * MAX_BODY_BYTES;
/** A gateway may answer in the model's place with a log-in or error page, under status 200. */
const WEB_PAGE = /^\W*<(?:!doctype|html|head|body)\b/i;
const UNREAD_PROMPT: Prompt = { offersTools: false, results: [] };

export interface InferenceTarget extends InferenceEndpoint {
  conversation: Conversation;
  host: string;
  /** The catalogue or the policy says that the host serves a model. On any other, the body must show it. */
  isModelHost: boolean;
}

export class InferenceObserver implements HttpObserver {
  readonly #target: InferenceTarget;
  readonly #startedAt = now();
  #requestCoding = '';
  /** The request's body until it has ended, and then a compressed reply's. */
  readonly #held = new BodyBuffer();
  #isRequestTooLarge = false;
  #hasPrompted = false;
  #exchange: ModelExchange | undefined;
  #reply: { type: string; coding: string; bytesLeft: number } | undefined;
  #framing: EventFraming | undefined;
  #decoded = { upTo: 0, length: 0, total: 0 };

  constructor(target: InferenceTarget) {
    this.#target = target;
  }

  request(headers: ObservedHeaders): void {
    this.#requestCoding = headerOf(headers, 'content-encoding');
  }

  requestBody(chunk: Buffer): void {
    if (this.#hasPrompted || this.#isRequestTooLarge) return;
    try {
      this.#held.push(chunk);
    } catch {
      this.#isRequestTooLarge = true;
      this.#held.release();
    }
  }

  requestEnd(): void {
    if (this.#hasPrompted) return;
    this.#hasPrompted = true;
    const { conversation, host, model, isModelHost } = this.#target;
    const prompt = this.#readPrompt() ?? (isModelHost || this.#isRequestTooLarge ? UNREAD_PROMPT : undefined);
    this.#held.release();
    if (!prompt || prompt.isWarmUp) return;
    catchUp(conversation.log);
    this.#exchange = new ModelExchange(
      conversation,
      { ...prompt, model: prompt.model ?? model },
      host,
      this.#startedAt,
    );
  }

  response(status: number, headers: ObservedHeaders): void {
    this.requestEnd();
    this.#exchange?.respond(status);
    if (!this.#exchange?.isAccepted) return;
    this.#reply = {
      type: headerOf(headers, 'content-type'),
      coding: headerOf(headers, 'content-encoding'),
      bytesLeft: Number(headers['content-length'] ?? Number.POSITIVE_INFINITY),
    };
  }

  responseBody(chunk: Buffer): void {
    this.#exchange?.noteFirstByte();
    const reply = this.#reply;
    if (!reply) return;
    this.#attempt(() => (isEncoded(reply.coding) ? this.#held.push(chunk) : this.#read(chunk)));
    if (this.#reply) this.#target.conversation.log.behind.add(this);
    reply.bytesLeft -= chunk.length;
    // The client acts on the last byte, whenever the proxy reports the end.
    if (reply.bytesLeft <= 0) this.end(true);
  }

  catchUp(): void {
    this.#attempt(() => {
      this.#decodeHeld();
      this.#exchange?.reply.endWholeToolCalls();
    });
  }

  end(complete: boolean): void {
    this.requestEnd();
    this.#attempt(() => {
      this.#decodeHeld();
      if (complete) this.#framing?.end();
    });
    this.#stopReading();
    this.#exchange?.end(complete);
    this.#exchange = undefined;
  }

  #readPrompt(): Prompt | undefined {
    try {
      const body = parseJson(decode(this.#held.bytes, this.#requestCoding).toString());
      return this.#target.api.readRequest(fieldsOf(body));
    } catch {
      return undefined;
    }
  }

  /** Node decompresses a stream only asynchronously, which would let a tool start before its call was read. */
  #decodeHeld(): void {
    const { bytes } = this.#held;
    const before = this.#decoded;
    if (!this.#reply || bytes.length === before.upTo) return;
    if (before.total > MAX_DECODED_BYTES) throw new UnreadableBody();
    const plain = decode(bytes, this.#reply.coding);
    this.#decoded = { upTo: bytes.length, length: plain.length, total: before.total + plain.length };
    this.#read(plain.subarray(before.length));
  }

  #read(chunk: Buffer): void {
    const exchange = this.#exchange;
    if (!exchange || chunk.length === 0) return;
    if (!this.#framing && WEB_PAGE.test(chunk.toString('latin1', 0, 64))) exchange.reply.fail();
    this.#framing ??= framingFor(this.#reply?.type ?? '', chunk, (message) => {
      this.#target.api.readReply(fieldsOf(message), exchange.reply);
      exchange.noteMessage();
    });
    this.#framing?.push(chunk);
  }

  #attempt(work: () => void): void {
    if (!this.#reply) return;
    try {
      work();
    } catch {
      this.#stopReading();
      this.#exchange?.giveUp();
    }
  }

  #stopReading(): void {
    this.#reply = undefined;
    this.#held.release();
    this.#framing?.release();
    this.#target.conversation.log.behind.delete(this);
  }
}
