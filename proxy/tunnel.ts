import type { Caller, ConnectionAttempt } from '../gate/attempt.ts';
import { Flow } from '../gate/flow.ts';
import type { Authorization, Denial } from '../gate/gate.ts';
import type { Connection } from '../net/connection.ts';
import { type Doorway, TOO_MANY_CONNECTIONS } from './doorway.ts';
import { Relay } from './relay.ts';
import type { Services } from './services.ts';
import { TunnelGuard } from './tunnel-guard.ts';
import { dialFailure, type UpstreamError } from './upstream/upstream-error.ts';

/** How one way in tells its client what became of a tunnel. */
export interface Dialect {
  established?(link: Connection): void;
  refused(door: Doorway, refusal: Denial): void;
  failed(door: Doorway, attempt: ConnectionAttempt, error: UpstreamError): void;
}

export interface TunnelRequest {
  door: Doorway;
  caller: Caller;
  attempt: ConnectionAttempt;
  dialect: Dialect;
  /** Whether the client's first bytes have yet to be checked. */
  needsGuard: boolean;
}

/** Decide, dial, relay: the same for CONNECT, SOCKS5 and captured TCP. */
export function openTunnel(services: Services, request: TunnelRequest): void {
  const { door, caller, attempt } = request;
  const admission = door.isOverLimit
    ? services.gate.refuse(caller, { ...attempt, detail: TOO_MANY_CONNECTIONS.detail }, 'limit')
    : services.gate.authorize(caller, attempt);
  if (admission instanceof Promise) {
    admission.then((decided) => proceed(services, request, decided)).catch((error) => door.fail(error));
  } else proceed(services, request, admission);
}

function proceed(services: Services, request: TunnelRequest, admission: Authorization): void {
  if (!(admission instanceof Flow)) request.dialect.refused(request.door, admission);
  else if (request.door.link.isClosed) admission.close('client-reset');
  else dialAndRelay(services, request, admission).catch((error) => request.door.fail(error));
}

async function dialAndRelay(services: Services, request: TunnelRequest, flow: Flow): Promise<void> {
  const { door, attempt, dialect } = request;
  const client = door.link;
  const started = performance.now();
  const dial = services.dialer.stream(attempt, flow.route);
  door.onSilenced = () => {
    if (client.isClosed) flow.abort('client-reset');
  };
  flow.onAbort = () => {
    dial.cancel();
    client.abort();
  };

  let upstream: Connection;
  try {
    const { link, address } = await dial.connected;
    flow.connected(address, performance.now() - started);
    upstream = link;
  } catch (error) {
    if (!flow.isOpen) return;
    const trouble = dialFailure(error);
    flow.close(trouble.failure);
    dialect.failed(door, attempt, trouble);
    return;
  }

  if (client.isClosed) flow.abort('client-reset');
  if (!flow.isOpen) {
    upstream.destroy();
    return;
  }
  dialect.established?.(client);
  const guard = request.needsGuard ? new TunnelGuard(flow, services) : undefined;
  new Relay(client, upstream, flow, guard).start(door.release());
}
