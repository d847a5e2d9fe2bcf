// Reads the Responses API over a WebSocket, on which each `response.create` message is one inference request.
import { createRequire } from 'node:module';
import type { Writable } from 'node:stream';
import { now } from '../../core/clock.ts';
import { lazy } from '../../core/lazy.ts';
import { currentMoment } from '../../linux/proc.ts';
import type { ObservedHeaders } from '../attributor.ts';
import { fieldsOf, parseJson } from '../json.ts';
import { unknownInput } from '../tools/input.ts';
import { Allowance } from './body.ts';
import { ModelExchange } from './conversation.ts';
import type { InferenceTarget } from './inference-observer.ts';
import { headerOf, SilentObserver, SWITCHING_PROTOCOLS } from './observer.ts';

const loadWs = lazy(() => createRequire(import.meta.url)('ws') as { Receiver: Receiver });

const OK = 200;

/** The frame parser of `ws`, which its type definitions leave out. */
type Receiver = new (options: { isServer: boolean; skipUTF8Validation: boolean }) => Writable;

/** One direction of a WebSocket. */
class MessageStream {
  readonly #allowance = new Allowance();
  readonly #receiver: Writable;
  readonly #onUnreadable: () => void;
  #heldBytes = 0;

  constructor(isFromClient: boolean, onMessage: (message: Record<string, unknown>) => void, onUnreadable: () => void) {
    const { Receiver } = loadWs();
    this.#onUnreadable = onUnreadable;
    this.#receiver = new Receiver({ isServer: isFromClient, skipUTF8Validation: true })
      .on('error', () => {})
      .on('ping', () => this.#forgetHeld())
      .on('pong', () => this.#forgetHeld())
      .on('message', (data: Buffer) => {
        this.#heldBytes = 0;
        onMessage(fieldsOf(parseJson(data.toString())));
      });
  }

  push(chunk: Buffer): void {
    this.#heldBytes += chunk.length;
    // The parser unmasks in place, and the chunk is still on its way to the server.
    if (this.#allowance.hold(this.#heldBytes)) this.#receiver.write(Buffer.from(chunk));
    if (this.#receiver.errored || !this.#allowance.hold(this.#heldBytes)) this.#onUnreadable();
  }

  release(): void {
    this.#receiver.destroy();
    this.#allowance.hold(0);
  }

  /** A control frame holds no memory once it is read. The smallest is two bytes long. */
  #forgetHeld(): void {
    this.#heldBytes = Math.max(0, this.#heldBytes - 2);
  }
}

export class WebSocketObserver extends SilentObserver {
  readonly #target: InferenceTarget;
  #streams: { client: MessageStream; server: MessageStream } | undefined;
  #exchange: ModelExchange | undefined;
  /** A request that follows another names only what is new, and the tools stay as they were. */
  #offersTools = false;
  /** The host is known to serve a model, or a request has shown that it does. */
  #isToModel: boolean;

  constructor(target: InferenceTarget) {
    super();
    this.#target = target;
    this.#isToModel = target.isModelHost;
  }

  override response(status: number, headers: ObservedHeaders): void {
    // Over HTTP/2 a WebSocket is accepted with a bare 200.
    if (status !== SWITCHING_PROTOCOLS && !(status === OK && !headerOf(headers, 'content-type'))) return;
    const giveUp = () => this.#giveUp();
    this.#streams = {
      client: new MessageStream(true, (message) => this.#readRequest(message), giveUp),
      server: new MessageStream(false, (message) => this.#readReply(message), giveUp),
    };
  }

  override requestBody(chunk: Buffer): void {
    this.#streams?.client.push(chunk);
  }

  override responseBody(chunk: Buffer): void {
    this.#streams?.server.push(chunk);
  }

  override end(): void {
    this.#streams?.client.release();
    this.#streams?.server.release();
    this.#streams = undefined;
    this.#endExchange();
  }

  #readRequest(message: Record<string, unknown>): void {
    if (message.type !== 'response.create') return;
    this.#isToModel = true;
    this.#endExchange();
    const { api, conversation, host } = this.#target;
    const prompt = api.readRequest({ input: [], ...fieldsOf(message.response ?? message) });
    if (!prompt) return;
    this.#offersTools = prompt.offersTools || (this.#offersTools && message.previous_response_id !== undefined);
    if (!prompt.isWarmUp) {
      this.#exchange = new ModelExchange(conversation, { ...prompt, offersTools: this.#offersTools }, host, now());
    }
  }

  #readReply(message: Record<string, unknown>): void {
    const exchange = this.#exchange;
    if (!exchange) return;
    exchange.noteFirstByte();
    if (!exchange.isAccepted) exchange.respond(Number.isInteger(message.status) ? Number(message.status) : OK);
    this.#target.api.readReply(message, exchange.reply);
    exchange.noteMessage();
    if (exchange.reply.isFinished) this.#endExchange();
  }

  #endExchange(): void {
    this.#exchange?.end(false);
    this.#exchange = undefined;
  }

  /** From here on any reply may call any tool. */
  #giveUp(): void {
    this.end();
    if (!this.#isToModel) return;
    const { conversation } = this.#target;
    const opened = currentMoment();
    conversation.settle(opened);
    conversation.calls.add({ ...unknownInput(), tool: undefined, opened });
  }
}
