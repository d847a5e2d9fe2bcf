import { METHODS } from 'node:http';
import type { ConnectionAttempt } from '../gate/attempt.ts';
import type { Host } from '../policy/host.ts';
import type { Destination } from '../policy/policy.ts';
import type { Doorway } from './doorway.ts';
import { type Greeting, parseGreeting } from './greeting.ts';
import type { Services } from './services.ts';
import { type Dialect, openTunnel } from './tunnel.ts';
import { startsAsTls } from './wire/client-hello.ts';
import { complete, type Parsed } from './wire/parsed.ts';
import { parseRequestHead } from './wire/request-head.ts';

// A silent client is waiting for the server, as in SMTP. This delays its banner or its refusal, so it is short.
const SILENCE_MS = 60;
// On the web's ports the client speaks first, and may be slow to. Only a connection that can pass waits this long.
const WEB_SILENCE_MS = 2000;
const WEB_PORTS = [80, 443];

/** The client believes that it is talking to its destination, so all that can be said to it is a reset. */
const DIALECT: Dialect = {
  refused: (door) => door.link.abort(),
  failed: (door) => door.link.abort(),
};

type Opening = Greeting | { kind: 'http' };

function parseOpening(bytes: Buffer, port: number): Parsed<Opening> {
  const greeting = parseGreeting(bytes, port);
  if (greeting.status !== 'complete' || greeting.message.kind === 'tls') return greeting;
  const head = parseRequestHead(bytes);
  if (head.status === 'incomplete') return head;
  const isHttp =
    head.status === 'complete' && head.message.method !== 'CONNECT' && METHODS.includes(head.message.method);
  return isHttp ? complete({ kind: 'http' }, 0) : greeting;
}

export function capturedAttempt({ gate }: Services, aim: Destination, greeted: Host | undefined): ConnectionAttempt {
  const { host, addressMismatch } = gate.nameCaptured(aim.host, aim.port, greeted);
  return {
    channel: 'tcp',
    protocol: 'tcp',
    host,
    port: aim.port,
    address: aim.host.text,
    originalDestination: aim.host,
    addressMismatch,
  };
}

/** TCP that ignored the proxy. Its name comes from its ClientHello, its HTTP `Host`, or the stub's own answers. */
export function serveCaptured(services: Services, door: Doorway, aim: Destination, serveHttp: () => void): void {
  const { gate } = services;
  let isDecided = false;
  const decide = (opening: Opening | undefined): void => {
    if (isDecided) return;
    isDecided = true;
    clearTimeout(silence);
    door.stopWaiting();
    if (opening?.kind === 'http' && !door.isOverLimit) {
      serveHttp();
      return;
    }
    const isTls = opening?.kind === 'tls';
    const attempt = capturedAttempt(services, aim, isTls ? (opening.serverName ?? aim.host) : undefined);
    if (isTls) Object.assign(attempt, { protocol: 'tls', serverName: opening.serverName ?? null });
    openTunnel(services, { door, caller: door.caller, attempt, dialect: DIALECT, needsGuard: !opening });
  };
  const decideUnlessHelloBegan = (): void => {
    if (!startsAsTls(door.bytes, aim.port)) door.guarded(() => decide(undefined));
  };

  const mayPass = gate.policy.mode === 'observe' || gate.nameCaptured(aim.host, aim.port, undefined).isListed;
  const patience = mayPass && WEB_PORTS.includes(aim.port) ? WEB_SILENCE_MS : SILENCE_MS;
  // After a stall, bytes that have arrived meanwhile are read first.
  const silence = setTimeout(() => setImmediate(decideUnlessHelloBegan), patience);

  // Here a connection without a byte is still an attempt, such as a port scan.
  door.onSilenced = decideUnlessHelloBegan;
  door.onTrouble = ({ reason, detail }) => {
    isDecided = true;
    DIALECT.refused(door, gate.refuse(door.caller, { ...capturedAttempt(services, aim, undefined), detail }, reason));
  };
  door.expect((bytes) => parseOpening(bytes, aim.port), decide);
}

/** A listed `localhost:PORT`. The client asked for an address on its own loopback, so it has no name to be held to. */
export function serveForwarded(services: Services, door: Doorway, { host, port }: Destination): void {
  const attempt = { channel: 'tcp' as const, protocol: 'tcp', host, port };
  openTunnel(services, { door, caller: door.caller, attempt, dialect: DIALECT, needsGuard: false });
}
