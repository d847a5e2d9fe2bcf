import type { ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import type { Caller } from '../../gate/attempt.ts';
import type { Flow } from '../../gate/flow.ts';
import { abort } from '../../net/node/abort.ts';
import type { Destination } from '../../policy/policy.ts';
import { type Reply, replyFields } from '../replies.ts';
import { watchDeparture } from './departure.ts';
import { limitRest } from './rest-limit.ts';
import { discardBody } from './unread-body.ts';

/** One client connection that speaks plain HTTP, and the allowed requests that are under way on it. */
export class Session {
  readonly socket: Socket;
  readonly caller: Caller;
  /** Where a captured client believes it is connected to. */
  readonly aim: Destination | undefined;
  readonly #liftRestLimit: () => void;
  #flows: Flow[] = [];
  #latestResponse: ServerResponse | undefined;
  #latestRequestAt = 0;

  constructor(socket: Socket, caller: Caller, aim: Destination | undefined, idleMs: number) {
    this.socket = socket;
    this.caller = caller;
    this.aim = aim;
    this.#liftRestLimit = limitRest(socket, idleMs, () => this.isBusy);
    socket.on('end', this.#onEnd).on('close', this.#onClose);
  }

  /** A request has yet to be decided, or its answer to be written in full. */
  get isBusy(): boolean {
    return this.#latestResponse?.destroyed === false;
  }

  /** The latest request has not arrived whole, though it may have been answered. */
  get isInBody(): boolean {
    return this.#latestResponse?.req.complete === false;
  }

  receive(response: ServerResponse): void {
    this.#latestResponse = response;
  }

  add(flow: Flow): void {
    this.#flows = this.#flows.filter((earlier) => earlier.isOpen);
    this.#flows.push(flow);
    this.#latestRequestAt = Date.now();
    if (this.socket.destroyed) this.#onClose();
    else if (this.socket.readableEnded) this.#onEnd();
  }

  /** A captured client believes that it is talking to its destination, so it gets a reset in place of outgate's words. */
  respond(response: ServerResponse, reply: Reply): void {
    if (this.aim || response.headersSent) {
      abort(this.socket);
      return;
    }
    discardBody(response.req);
    response.writeHead(reply.status, reply.phrase, replyFields(reply)).end(reply.body);
  }

  /** The connection has become a tunnel, whose relay answers for it from here. */
  leave(): void {
    this.socket.off('end', this.#onEnd).off('close', this.#onClose);
    this.#liftRestLimit();
    this.#flows = [];
  }

  readonly #onEnd = (): void => {
    const current = this.#flows.find((flow) => flow.isOpen);
    if (current) watchDeparture(this.socket, current, Date.now() - this.#latestRequestAt);
  };

  readonly #onClose = (): void => {
    this.#liftRestLimit();
    for (const flow of this.#flows) flow.abort('client-reset');
  };
}
