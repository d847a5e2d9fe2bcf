import type { IncomingMessage, ServerResponse } from 'node:http';
import { CONTROL_HOST } from '../../core/control-host.ts';
import type { Caller, ConnectionAttempt } from '../../gate/attempt.ts';
import { Flow } from '../../gate/flow.ts';
import type { Authorization } from '../../gate/gate.ts';
import { abort } from '../../net/node/abort.ts';
import { parseAuthority } from '../../policy/host.ts';
import type { Destination } from '../../policy/policy.ts';
import { capturedAttempt } from '../captured.ts';
import { withProxyAuthorization } from '../credentials.ts';
import { failureReply, refusalReply } from '../replies.ts';
import type { Services } from '../services.ts';
import { unreadableTarget } from '../unreadable-target.ts';
import { UpstreamError } from '../upstream/upstream-error.ts';
import { isVisibleDoh } from '../visible-doh.ts';
import { type ControlHandler, serveControl } from './control.ts';
import type { Forwarder } from './forwarder.ts';
import type { Session } from './session.ts';
import { parseTarget, type Target } from './target.ts';

export interface Visit {
  session: Session;
  request: IncomingMessage;
  response: ServerResponse;
  /** For an upgrade: what the client sent behind its head. */
  earlyBytes?: Buffer;
}

export interface Reading {
  target: Target;
  attempt: ConnectionAttempt;
  /** The Host to send, where it is not the target's own. */
  hostHeader?: string;
}

/** Decides each plain HTTP request by itself, however many share a connection. */
export class Requests {
  readonly #services: Services;
  readonly #control: ControlHandler;
  #forwarder: Forwarder | undefined;

  constructor(services: Services, control: ControlHandler) {
    this.#services = services;
    this.#control = control;
  }

  serve(visit: Visit): void {
    visit.session.receive(visit.response);
    this.#serve(visit).catch((error) => {
      abort(visit.session.socket);
      this.#services.onFault(error);
    });
  }

  close(): void {
    this.#forwarder?.close();
  }

  async #serve(visit: Visit): Promise<void> {
    const { gate } = this.#services;
    const { session, request, response } = visit;
    const { headers, method, url = '' } = request;
    const caller = session.aim
      ? session.caller
      : withProxyAuthorization(session.caller, headers['proxy-authorization']);
    const reading = session.aim ? readCaptured(this.#services, request, session.aim) : readProxied(url);
    if (!reading) {
      const detail = unreadableTarget(url, 'the absolute http or https URL that a proxy is sent');
      const seen = session.aim ? capturedAttempt(this.#services, session.aim, undefined) : { channel: 'http' as const };
      const refusal = gate.refuse(caller, { ...seen, method, detail }, 'malformed');
      session.respond(response, refusalReply(refusal));
      return;
    }

    const { target, attempt } = reading;
    if (target.host.text === CONTROL_HOST && !session.aim && this.#isKnown(caller)) {
      await serveControl(this.#control, request, response, target.path, caller);
      return;
    }
    attempt.request = {
      method: method ?? 'GET',
      target: target.path,
      headers: request.rawHeaders,
      upgrade: headers.upgrade !== undefined,
      isDoh: isVisibleDoh(target.path, headers['content-type'], headers.accept),
    };

    const pending = gate.authorize(caller, attempt);
    const admission: Authorization = pending instanceof Promise ? await pending : pending;
    if (!(admission instanceof Flow)) {
      session.respond(response, refusalReply(admission));
      return;
    }
    admission.onAbort = () => abort(session.socket);
    session.add(admission);
    const forwarder = this.#forwarder ?? (await this.#loadForwarder());
    if (!admission.isOpen) return;

    const { lookupFailure } = admission.route;
    if (lookupFailure) {
      admission.close(lookupFailure);
      session.respond(response, failureReply(target, new UpstreamError(lookupFailure)));
      return;
    }
    if (headers.expect?.toLowerCase() === '100-continue' && request.httpVersion === '1.1') response.writeContinue();
    forwarder.forward(visit, reading, admission);
  }

  #isKnown({ source, token }: Caller): boolean {
    return this.#services.gate.policy.identifyClient(source, token).admitted;
  }

  async #loadForwarder(): Promise<Forwarder> {
    const { Forwarder } = await import('./forwarder.ts');
    this.#forwarder ??= new Forwarder(this.#services.dialer);
    return this.#forwarder;
  }
}

function readProxied(url: string): Reading | undefined {
  const target = parseTarget(url);
  if (!target) return undefined;
  const { host, port, secure } = target;
  return { target, attempt: { channel: 'http', host, port, protocol: secure ? 'https' : 'http' } };
}

function readCaptured(
  services: Services,
  { url = '', headers }: IncomingMessage,
  aim: Destination,
): Reading | undefined {
  const greeted = headers.host === undefined ? undefined : parseAuthority(headers.host, aim.port)?.host;
  // An absolute target would ask the destination to be a proxy, for a host that was never decided on.
  if (!url.startsWith('/') || (headers.host !== undefined && !greeted)) return undefined;
  const attempt = capturedAttempt(services, aim, greeted);
  attempt.protocol = 'http';
  if (greeted?.kind === 'name') attempt.serverName = greeted;
  return {
    target: { host: attempt.host, port: aim.port, secure: false, path: url },
    attempt,
    hostHeader: headers.host,
  };
}
