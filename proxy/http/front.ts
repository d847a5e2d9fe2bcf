import { createServer, type IncomingMessage, type Server, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { errorCode } from '../../core/errors.ts';
import type { Caller } from '../../gate/attempt.ts';
import { abort } from '../../net/node/abort.ts';
import type { Destination } from '../../policy/policy.ts';
import { capturedAttempt } from '../captured.ts';
import { type Doorway, headTooLarge, TOO_SLOW, type Trouble } from '../doorway.ts';
import { encodeReply, refusalReply } from '../replies.ts';
import type { Services } from '../services.ts';
import type { ControlHandler } from './control.ts';
import { ProxyRequest } from './incoming.ts';
import { Requests } from './requests.ts';
import { Session } from './session.ts';

export type ConnectHandler = (socket: Socket, caller: Caller, request: IncomingMessage, earlyBytes: Buffer) => void;

/** Plain HTTP is framed by Node's strict parser, on sockets that are handed to it. It listens nowhere itself. */
export class HttpFront {
  readonly #services: Services;
  readonly #requests: Requests;
  readonly #server: Server<typeof ProxyRequest>;
  readonly #sessions = new WeakMap<Duplex, Session>();

  constructor(services: Services, control: ControlHandler, onConnect: ConnectHandler) {
    const { headBytes, headMs } = services.limits;
    this.#services = services;
    this.#requests = new Requests(services, control);
    this.#server = createServer({
      IncomingMessage: ProxyRequest,
      insecureHTTPParser: false,
      requireHostHeader: false,
      maxHeaderSize: headBytes,
      headersTimeout: headMs,
      connectionsCheckingInterval: Math.ceil(headMs / 4),
      // The session limits its own rest.
      keepAliveTimeout: 0,
      requestTimeout: 0,
    });
    Object.assign(this.#server, { httpAllowHalfOpen: true, maxHeadersCount: 0 });

    const serve = (request: IncomingMessage, response: ServerResponse): void =>
      this.#inSession(request.socket, (session) => this.#requests.serve({ session, request, response }));
    // With these two listeners Node sends no 100 of its own, which would come before the decision.
    this.#server.on('request', serve).on('checkContinue', serve).on('checkExpectation', serve);
    this.#server.on('upgrade', (request, socket, earlyBytes) =>
      this.#inSession(socket, (session) => this.#serveUpgrade(session, request, earlyBytes)),
    );
    this.#server.on('connect', (request, socket, earlyBytes) =>
      this.#inSession(socket, (session) => {
        if (session.aim || session.isBusy)
          this.#refuse(session, { reason: 'malformed', detail: 'CONNECT out of place' });
        else {
          session.leave();
          onConnect(session.socket, session.caller, request, earlyBytes);
        }
      }),
    );
    this.#server.on('clientError', (error, socket) =>
      this.#inSession(socket, (session) => this.#onClientError(session, error)),
    );
    // Starts the check of `headersTimeout`.
    this.#server.emit('listening');
  }

  /** Takes over a connection whose first request head has arrived whole. */
  take(door: Doorway, aim?: Destination): void {
    const { caller } = door;
    const bytes = door.release();
    const socket = door.link.toSocket();
    this.#sessions.set(socket, new Session(socket, caller, aim, this.#services.limits.idleMs));
    this.#server.emit('connection', socket);
    socket.emit('data', bytes);
  }

  close(): void {
    this.#server.close();
    this.#requests.close();
  }

  #inSession(socket: Duplex, action: (session: Session) => void): void {
    const session = this.#sessions.get(socket);
    try {
      if (session) action(session);
      else socket.destroy();
    } catch (error) {
      socket.destroy();
      this.#services.onFault(error);
    }
  }

  /** Raw bytes are relayed only after a 101. Any other answer is an ordinary response, and the connection's last. */
  #serveUpgrade(session: Session, request: IncomingMessage, earlyBytes: Buffer): void {
    if (session.isBusy) {
      this.#refuse(session, { reason: 'malformed', detail: 'an upgrade behind an unanswered request' });
      return;
    }
    const response = new ServerResponse(request);
    response.shouldKeepAlive = false;
    response.assignSocket(session.socket);
    response.on('finish', () => session.socket.destroySoon());
    session.socket.on('drain', () => response.emit('drain'));
    this.#requests.serve({ session, request, response, earlyBytes });
  }

  #onClientError(session: Session, error: Error): void {
    const code = errorCode(error) ?? '';
    const hasLeft = code === 'HPE_INVALID_EOF_STATE' && (session.isBusy || session.isInBody);
    if (!session.socket.writable || hasLeft) session.socket.destroy();
    else if (code === 'ERR_HTTP_REQUEST_TIMEOUT') this.#refuse(session, TOO_SLOW);
    else if (code === 'HPE_HEADER_OVERFLOW') this.#refuse(session, headTooLarge(this.#services.limits));
    else if (code.startsWith('HPE_')) this.#refuse(session, { reason: 'malformed', detail: error.message });
    else session.socket.destroy();
  }

  #refuse({ socket, caller, aim, isBusy, isInBody }: Session, { reason, detail, status }: Trouble): void {
    const seen = aim ? capturedAttempt(this.#services, aim, undefined) : { channel: 'http' as const };
    const refusal = this.#services.gate.refuse(caller, { ...seen, detail }, reason);
    if (aim || isBusy || isInBody) abort(socket);
    else socket.end(encodeReply(refusalReply(refusal, status)), () => socket.destroy());
  }
}
