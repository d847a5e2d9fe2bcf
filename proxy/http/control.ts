import { CONTROL_HOST } from '../../core/control-host.ts';
import { LinkedList } from '../../core/linked-list.ts';
import type { Caller } from '../../gate/attempt.ts';
import type { Limits } from '../limits.ts';
import { sendReply } from '../replies.ts';
import type { HttpExchange } from './exchange.ts';
import { fieldValue } from './fields.ts';

export interface ControlRequest {
  method: string;
  url: URL;
  body: Buffer;
  caller: Caller;
}

export interface ControlResponse {
  status: number;
  json?: unknown;
}

export type ControlHandler = (request: ControlRequest) => Promise<ControlResponse>;

const TOO_SLOW = { status: 408, json: { error: 'The request took too long.' } };
const TOO_LARGE = { status: 413, json: { error: 'The request is too large.' } };
const EVICTED = { status: 503, json: { error: 'Too many requests to outgate are unfinished.' } };
/** What a piece of a body is taken to cost besides its bytes, so that a body in tiny pieces is bounded too. */
const PIECE_OVERHEAD_BYTES = 128;

/** Serves the requests that are for outgate itself, such as hooks. Their bodies share one limit on memory. */
export class ControlEndpoint {
  readonly #handle: ControlHandler;
  readonly #limits: Limits;
  /** How to give up each unfinished request, the oldest first. */
  readonly #unfinished = new LinkedList<(response: ControlResponse) => void>();
  #heldBytes = 0;

  constructor(handle: ControlHandler, limits: Limits) {
    this.#handle = handle;
    this.#limits = limits;
  }

  async serve(exchange: HttpExchange, path: string, caller: Caller): Promise<void> {
    const { method, hasBody } = exchange.request;
    const body = hasBody ? await this.#readBody(exchange) : Buffer.alloc(0);
    if (exchange.isAborted) return;
    const url = new URL(`http://${CONTROL_HOST}${path}`);
    const { status, json } = Buffer.isBuffer(body) ? await this.#handle({ method, url, body, caller }) : body;
    const text = json === undefined ? '' : JSON.stringify(json);
    sendReply(exchange, { status, phrase: 'outgate', headers: [], body: text, contentType: 'application/json' });
  }

  #readBody(exchange: HttpExchange): Promise<Buffer | ControlResponse> {
    const { controlBodyBytes, controlTotalBytes, controlMs } = this.#limits;
    return new Promise((resolve) => {
      const pieces: Buffer[] = [];
      let length = 0;
      let held = 0;
      const settle = (result: Buffer | ControlResponse): void => {
        if (!this.#unfinished.remove(node)) return;
        clearTimeout(deadline);
        this.#heldBytes -= held;
        pieces.length = 0;
        resolve(result);
      };
      const node = this.#unfinished.add(settle);
      const deadline = setTimeout(settle, controlMs, TOO_SLOW);
      exchange.listen({
        onBody: (chunk) => {
          if (!node.item) return;
          pieces.push(Buffer.from(chunk));
          length += chunk.length;
          held += chunk.length + PIECE_OVERHEAD_BYTES;
          this.#heldBytes += chunk.length + PIECE_OVERHEAD_BYTES;
          if (length > controlBodyBytes) settle(TOO_LARGE);
          // The oldest makes room, so that posts which are never finished cannot lock real hooks out.
          while (this.#heldBytes > controlTotalBytes) this.#unfinished.oldest?.(EVICTED);
        },
        onEnd: () => settle(Buffer.concat(pieces)),
        onAbort: () => settle(TOO_SLOW),
        onDrain() {},
      });
      if (fieldValue(exchange.request.headers, 'expect')) exchange.sendContinue();
      exchange.resume();
    });
  }
}
