// The life of an HTTP request: plain, tunnelled, captured or inspected, in HTTP/1.x or HTTP/2.
import { CONTROL_HOST } from '../../core/control-host.ts';
import type { Caller } from '../../gate/attempt.ts';
import type { Denial } from '../../gate/decision-log.ts';
import { Flow } from '../../gate/flow.ts';
import type { Gate } from '../../gate/gate.ts';
import { registryPreamble } from '../../policy/packages/preamble.ts';
import { ReadFailure } from '../client.ts';
import { refusalReply, sendReply } from '../replies.ts';
import type { Services } from '../services.ts';
import { InsideTransfer, type Transfer } from '../transfer.ts';
import type { HttpExchange, OutgoingRequest } from './exchange.ts';
import { endToEnd, fieldValue, withoutFields } from './fields.ts';
import { Forwarding } from './forwarding.ts';
import { type AddressedRequest, addressRequest, type RequestSource, refuseUnreadable } from './source.ts';

const MISDIRECTED = 421;

/** Settles once the request has been answered, or is on its way upstream. */
export async function handleRequest(
  services: Services,
  exchange: HttpExchange,
  connectionCaller: Caller,
  source: RequestSource,
): Promise<void> {
  const { gate, dialer, control } = services;

  // 1. Find out where the request is going.
  const request = addressRequest(gate, exchange.request, connectionCaller, source);
  if (request instanceof ReadFailure) {
    return refuse(exchange, refuseUnreadable(gate, connectionCaller, source, request), source.kind !== 'captured');
  }
  const { caller, attempt } = request;
  if (request.isMisdirected) return refuseMisdirected(gate, exchange, request);
  request.owner = services.pool.ownerOf(connectionCaller, exchange.request.headers);

  // 2. Answer what never leaves the machine.
  if (source.kind === 'proxy') {
    const isForOutgate = attempt.host.text === CONTROL_HOST;
    if (isForOutgate && gate.policy.identifyClient(caller.source, caller.token).admitted) {
      return control.serve(exchange, request.path, caller);
    }
    if (dialer.isInside(attempt)) return forward(services, exchange, request, new InsideTransfer(), source);
  } else if (source.kind === 'tunnel' && source.flow.action === 'answer') {
    const preamble = registryPreamble({ method: exchange.request.method, target: request.path });
    if (preamble) return sendReply(exchange, { status: 200, phrase: 'OK', headers: [], ...preamble });
  }

  // 3. Decide. The gate records the event, and may wait for the resolver or for a person.
  const decision = gate.authorize(caller, attempt);
  if (decision instanceof Promise) exchange.onceClientLeaves(() => gate.withdraw(attempt));
  const flow = await decision;

  // 4. Refuse, or forward.
  if (flow instanceof Flow) forward(services, exchange, request, flow, source);
  else refuse(exchange, flow, source.kind !== 'captured' || isListedSite(gate, request));
}

/** A captured client believes that it has reached its server. Where it could not have, it gets a reset and no reply. */
function refuse(exchange: HttpExchange, denial: Denial, mayReply: boolean): void {
  if (mayReply) sendReply(exchange, refusalReply(denial));
  else exchange.abort();
}

/** Whether a captured request is for a listed host at its own address, so that only the request can be refused. */
function isListedSite(gate: Gate, { attempt }: AddressedRequest): boolean {
  const { originalDestination, port, serverName } = attempt;
  if (!originalDestination) return false;
  const { host, isListed } = gate.nameCaptured(originalDestination, port, serverName ?? originalDestination);
  return isListed && (!serverName || serverName.text === host.text);
}

/** Domain fronting is refused. A 421 tells a client that reused a connection to open another, if that would be allowed. */
function refuseMisdirected(gate: Gate, exchange: HttpExchange, { caller, attempt }: AddressedRequest): void {
  const { serverName: host, port } = attempt;
  const denial = gate.refuse(caller, { ...attempt, sni: host?.text }, 'sni-mismatch');
  const { origin, client } = denial.event;
  const isAllowedAlone = host && gate.policy.decide({ host, port, origin, client }).verdict !== 'deny';
  sendReply(exchange, refusalReply(denial, isAllowedAlone ? MISDIRECTED : undefined));
}

function forward(
  { pool, dialer }: Services,
  exchange: HttpExchange,
  { caller, attempt, authority, path, prefix = '', serverName, owner }: AddressedRequest,
  flow: Transfer,
  source: RequestSource,
): void {
  const { method, headers: received, hasBody, isUpgrade, version } = exchange.request;
  const { route, observer, secrets } = flow;
  const wantsHttp2 = version === '2';
  const isForParent = route.viaParent && !serverName && !wantsHttp2 && source.kind !== 'tunnel' && method !== 'CONNECT';

  const isProxied = source.kind === 'proxy' || isForParent;

  let headers = endToEnd(received, isProxied);
  // The observer could not read compressed WebSocket messages.
  if (observer && isUpgrade) headers = withoutFields(headers, ['sec-websocket-extensions']);
  const swapped = secrets?.request(path, headers) ?? { target: path, headers };
  const credentials = isForParent && dialer.parent?.authorization;
  if (credentials) swapped.headers.push('Proxy-Authorization', credentials);

  const outgoing: OutgoingRequest = {
    method,
    target: (isForParent ? `http://${authority}` : prefix) + swapped.target,
    authority,
    headers: swapped.headers,
    hasBody,
    upgrade: isUpgrade ? fieldValue(received, 'upgrade') : undefined,
    acceptsTrailers: (wantsHttp2 || serverName !== undefined) && /trailers/i.test(fieldValue(received, 'te') ?? ''),
  };
  const upstream = {
    host: attempt.host,
    port: attempt.port,
    route,
    caller,
    serverName,
    wantsHttp2,
    isForParent,
    owner,
  };
  new Forwarding({ pool, exchange, flow, upstream, outgoing, isProxied, mayReply: source.kind !== 'captured' }).start();
}
