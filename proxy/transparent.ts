// TCP that ignored the proxy, and that the sandbox's packet rules brought here.
import type { Host } from '../policy/host.ts';
import type { Destination } from '../policy/policy.ts';
import { type Client, ReadFailure, SILENT, TOO_MANY_CONNECTIONS } from './client.ts';
import { serveHttp } from './http/server.ts';
import { capturedAttempt, refuseUnreadable } from './http/source.ts';
import type { Services } from './services.ts';
import { openTunnel, type Responder } from './tunnel.ts';
import { isNamelessClient, parseOpening } from './wire/opening.ts';

// A silent client is waiting for the server, as in SMTP. This delays its banner or its refusal, so it is short.
const SILENCE_MS = 60;
// On the web's ports the client speaks first, and may be slow to. Only a connection that can pass waits this long.
const WEB_SILENCE_MS = 2000;
const WEB_PORTS = [80, 443];

/** The client believes that it is talking to its destination, so all that it can be told is a reset. */
function responderFor({ connection }: Client): Responder {
  return { established() {}, refused: () => connection.abort(), failed: () => connection.abort() };
}

/** The connection is named by its ClientHello, by its HTTP `Host`, or else by the stub's own answers. */
export async function serveCaptured(services: Services, client: Client, destination: Destination): Promise<void> {
  const { gate } = services;
  const { caller, connection } = client;
  const { host: address, port } = destination;
  const source = { kind: 'captured', destination } as const;

  const mayPass = gate.policy.mode === 'observe' || gate.nameCaptured(address, port, undefined).isListed;
  const parse = (bytes: Buffer) => parseOpening(bytes, port);
  let read = await client.read(parse, { silenceMs: mayPass && WEB_PORTS.includes(port) ? WEB_SILENCE_MS : SILENCE_MS });
  // If outgate was stalled, the timer has fired before bytes that arrived in time were read.
  if (read === SILENT) read = await client.read(parse, { silenceMs: 1 });

  // A connection without a byte is still an attempt, such as a port scan.
  if (
    read instanceof ReadFailure &&
    read !== SILENT &&
    (connection.unread.length > 1 || read === TOO_MANY_CONNECTIONS)
  ) {
    refuseUnreadable(gate, caller, source, read);
    return connection.abort();
  }
  const opening = read instanceof ReadFailure || read.kind === 'undecided' ? undefined : read;
  if ((opening?.kind === 'http1' || opening?.kind === 'http2') && !client.isOverLimit) {
    return serveHttp(services, client, source, opening.kind);
  }
  const hello = opening?.kind === 'tls' ? opening : undefined;
  const attempt = capturedAttempt(gate, destination, hello && (hello.serverName ?? address));
  if (hello) attempt.protocol = 'tls';
  // The tunnel refuses a nameless client itself, unless it can terminate its TLS.
  if (hello && !(gate.policy.usesInspection && isNamelessClient(hello, port)))
    attempt.serverName = hello.serverName ?? null;
  await openTunnel(services, { client, caller, attempt, responder: responderFor(client), opening });
}

/** A listed `localhost:PORT`, which the client asked for at the address `forwardedFrom` on its own loopback. */
export function serveForwarded(
  services: Services,
  client: Client,
  { host, port }: Destination,
  forwardedFrom: Host,
): Promise<void> {
  const attempt = { channel: 'tcp' as const, protocol: 'tcp', host, port };
  return openTunnel(services, {
    client,
    caller: client.caller,
    attempt,
    responder: responderFor(client),
    forwardedFrom,
  });
}
