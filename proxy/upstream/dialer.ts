import type { Socket } from 'node:net';
import type { SecureContext, TLSSocket } from 'node:tls';
import { formatAuthority } from '../../core/endpoint.ts';
import { errorCode } from '../../core/errors.ts';
import type { Route } from '../../gate/attempt.ts';
import { type Connection, MAX_UNREAD_BYTES } from '../../net/connection.ts';
import { fromSocket } from '../../net/sockets.ts';
import type { Host } from '../../policy/host.ts';
import type { Destination } from '../../policy/policy.ts';
import type { AddressSource } from '../../resolver/address-source.ts';
import { endOfHead } from '../wire/http1-head.ts';
import { type Connected, type Dial, race } from './happy-eyeballs.ts';
import type { ParentProxy } from './parent-settings.ts';
import { dialFailure, UpstreamError } from './upstream-error.ts';

/** The servers inside a sandbox, which its clients may ask the proxy for. Traffic to them never leaves. */
export interface InsideServers {
  holds(host: string, port: number): boolean;
  connect(host: string, port: number): Promise<Socket>;
}

/** The route to one of the `InsideServers`. */
export const INSIDE: Route = { addresses: [], viaParent: false };

export interface DialerOptions {
  resolver: AddressSource;
  parent: ParentProxy | undefined;
  timeLimitMs: number;
  inside?: InsideServers;
}

/** Names what to free if the dial is cancelled during its present step. Throws if it has been cancelled already. */
type OnCancel = (release: () => void) => void;

/** Opens the connections that the gate has allowed, directly or through the parent proxy. */
export class Dialer {
  readonly parent: ParentProxy | undefined;
  readonly #options: DialerOptions;
  #roots: string | undefined;
  /** Built once, since loading the roots takes some 30 ms. */
  #secureContext: SecureContext | undefined;

  constructor(options: DialerOptions) {
    this.parent = options.parent;
    this.#options = options;
  }

  get hasRoots(): boolean {
    return this.#roots !== undefined;
  }

  /** Verifies servers against these roots, in PEM, in place of Node's own. */
  trust(roots: string): void {
    this.#roots = roots;
    this.#secureContext = undefined;
  }

  isInside({ host, port }: Destination): boolean {
    return this.#options.inside?.holds(host.text, port) ?? false;
  }

  /** Opens a byte stream to the destination. */
  connect(destination: Destination, route: Route): Dial {
    const { parent, inside } = this.#options;
    if (route === INSIDE && inside) return this.#connectInside(inside, destination);
    if (route.viaParent && parent) return this.connectToParent(parent, destination);
    if (route.lookupFailure) return { connected: Promise.reject(new UpstreamError(route.lookupFailure)), cancel() {} };
    return race(route.addresses, destination.port, this.#options.timeLimitMs);
  }

  /** Opens a connection to the parent itself or, with `destination`, a tunnel through it. */
  connectToParent(parent: ParentProxy, destination?: Destination): Dial {
    const { resolver, timeLimitMs } = this.#options;
    return this.inSteps(async (onCancel): Promise<Connected> => {
      const startedAt = performance.now();
      const found = parent.host.kind === 'address' ? undefined : await resolver.addressesOf(parent.host.text);
      if (found?.failure) throw new UpstreamError(found.failure, 'looking up the parent proxy');
      const dial = race(found?.addresses ?? [parent.host], parent.port, timeLimitMs);
      let connection = await awaitDial(dial, onCancel).then((connected) => connected.connection);
      if (parent.secure) connection = fromSocket(await this.startTls(connection, parent.host, []), connection);
      if (destination) await requestTunnel(connection, parent, destination);
      return { connection, address: undefined, connectMs: performance.now() - startedAt };
    });
  }

  /** Starts TLS on a connection, and verifies the server as `host`. */
  async startTls(connection: Connection, host: Host, protocols: readonly string[]): Promise<TLSSocket> {
    const { connect, createSecureContext } = await import('node:tls');
    this.#secureContext ??= createSecureContext({ ca: this.#roots });
    if (connection.hasEnded || connection.isClosed) throw new UpstreamError('upstream-reset');
    return new Promise((resolve, reject) => {
      const socket = connect({
        socket: connection.toSocket(),
        secureContext: this.#secureContext,
        host: host.text,
        servername: host.kind === 'name' ? host.text : undefined,
        // This is stated so that NODE_TLS_REJECT_UNAUTHORIZED in outgate's environment cannot turn verification off.
        rejectUnauthorized: true,
        ALPNProtocols: protocols.length > 0 ? [...protocols] : undefined,
      });
      socket.on('secureConnect', () => resolve(socket));
      socket.on('error', (error) => reject(new UpstreamError('tls-failed', errorCode(error))));
      socket.on('close', () => reject(new UpstreamError('tls-failed', 'closed during the handshake')));
    });
  }

  /** Runs a dial of several steps under one time limit. */
  inSteps<Result>(steps: (onCancel: OnCancel) => Promise<Result>): Dial<Result> {
    let cause: UpstreamError | undefined;
    let release: (() => void) | undefined;
    const stop = (error: UpstreamError): void => {
      cause ??= error;
      release?.();
    };
    const deadline = setTimeout(() => stop(new UpstreamError('connect-timeout')), this.#options.timeLimitMs);
    const connected = steps((next) => {
      release = next;
      if (cause) throw cause;
    })
      .catch((error) => {
        release?.();
        throw cause ?? dialFailure(error);
      })
      .finally(() => {
        release = undefined;
        clearTimeout(deadline);
      });
    return { connected, cancel: () => stop(new UpstreamError('unreachable', 'cancelled')) };
  }

  #connectInside(inside: InsideServers, { host, port }: Destination): Dial {
    return this.inSteps(async (onCancel) => {
      const socket = await inside.connect(host.text, port);
      socket.allowHalfOpen = true;
      const connection = fromSocket(socket);
      onCancel(() => connection.destroy());
      return { connection, address: undefined, connectMs: 0 };
    });
  }
}

/** Awaits one dial as a step of another, which then owns its connection. */
export async function awaitDial(dial: Dial, onCancel: OnCancel): Promise<Connected> {
  // The dial rejects when it is cancelled, which may be before anything awaits it.
  dial.connected.catch(() => {});
  onCancel(dial.cancel);
  const connected = await dial.connected;
  onCancel(() => connected.connection.destroy());
  return connected;
}

/** Asks the parent for a tunnel. Bytes that came behind its reply stay unread on the connection. */
function requestTunnel(connection: Connection, parent: ParentProxy, { host, port }: Destination): Promise<void> {
  const authority = formatAuthority(host.text, port);
  const credentials = parent.authorization ? `Proxy-Authorization: ${parent.authorization}\r\n` : '';
  connection.write(Buffer.from(`CONNECT ${authority} HTTP/1.1\r\nHost: ${authority}\r\n${credentials}\r\n`));
  return new Promise((resolve, reject) => {
    const fail = (detail: string): void => reject(new UpstreamError('parent-refused', detail));
    connection.attach({
      onData(bytes) {
        const length = endOfHead(bytes);
        if (length === -1 && bytes.length <= MAX_UNREAD_BYTES) return 0;
        const status = length === -1 ? undefined : /^HTTP\/1\.[01] (\d{3})/.exec(bytes.toString('latin1', 0, 12))?.[1];
        connection.attach({});
        if (status?.startsWith('2')) resolve();
        else fail(status ? `it answered ${status}` : 'its reply was not HTTP');
        return Math.max(length, 0);
      },
      onEnd: () => fail('it closed the connection'),
      onClose: () => fail('it closed the connection'),
    });
  });
}
