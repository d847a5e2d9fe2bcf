import type { Socket } from 'node:net';
import type { Route } from '../../gate/attempt.ts';
import { SocketConnection } from '../../net/node/socket-connection.ts';
import type { Host } from '../../policy/host.ts';
import type { Destination } from '../../policy/policy.ts';
import type { AddressSource } from '../../resolver/address-source.ts';
import { type Connected, type Dial, race } from './happy-eyeballs.ts';
import type { ParentProxy } from './parent-settings.ts';
import { requestTunnel } from './parent-tunnel.ts';
import { secure } from './secure.ts';
import { dialFailure, UpstreamError } from './upstream-error.ts';

/** Something to do on a connected socket before it is ready. */
type Step = (socket: Socket) => Promise<Socket>;

export interface DialerOptions {
  resolver: AddressSource;
  parent: ParentProxy | undefined;
  timeLimitMs: number;
}

/** Opens the connections that the gate has allowed, directly or through the parent proxy. */
export class Dialer {
  readonly parent: ParentProxy | undefined;
  readonly #resolver: AddressSource;
  readonly #timeLimitMs: number;

  constructor({ resolver, parent, timeLimitMs }: DialerOptions) {
    this.parent = parent;
    this.#resolver = resolver;
    this.#timeLimitMs = timeLimitMs;
  }

  /** A byte stream to the destination. */
  stream(destination: Destination, route: Route): Dial {
    if (!route.viaParent && !route.lookupFailure) return race(route.addresses, destination.port, this.#timeLimitMs);
    return this.#reach(destination, route, []);
  }

  /** Verified TLS to the destination. */
  secureStream(destination: Destination, route: Route): Dial {
    return this.#reach(destination, route, [(socket) => secure(socket, destination.host)]);
  }

  /** A connection to the parent itself. */
  toParent(parent: ParentProxy, steps: Step[] = []): Dial {
    const addresses = async (): Promise<readonly Host[]> => {
      if (parent.host.kind === 'address') return [parent.host];
      const resolution = await this.#resolver.addressesOf(parent.host.text);
      if (resolution.failure) throw new UpstreamError(resolution.failure, 'looking up the parent proxy');
      return resolution.addresses;
    };
    const allSteps = parent.secure ? [(socket: Socket) => secure(socket, parent.host), ...steps] : steps;
    const { connected, cancel } = this.#inSteps(addresses, parent.port, allSteps);
    // The parent's address is not the destination's.
    return { connected: connected.then(({ link }) => ({ link, address: undefined })), cancel };
  }

  #reach(destination: Destination, route: Route, steps: Step[]): Dial {
    const { parent } = this;
    if (route.viaParent && parent) {
      return this.toParent(parent, [(socket) => requestTunnel(socket, parent, destination), ...steps]);
    }
    const addresses = async (): Promise<readonly Host[]> => {
      if (route.lookupFailure) throw new UpstreamError(route.lookupFailure);
      return route.addresses;
    };
    return this.#inSteps(addresses, destination.port, steps);
  }

  /** One time limit covers the connection and every step on it. */
  #inSteps(addresses: () => Promise<readonly Host[]>, port: number, steps: Step[]): Dial {
    let stopped: UpstreamError | undefined;
    let release: (() => void) | undefined;
    const stop = (cause: UpstreamError): void => {
      stopped ??= cause;
      release?.();
    };
    const run = async (): Promise<Connected> => {
      const deadline = setTimeout(() => stop(new UpstreamError('connect-timeout')), this.#timeLimitMs);
      try {
        const candidates = await addresses();
        if (stopped) throw stopped;
        const dial = race(candidates, port, this.#timeLimitMs);
        release = dial.cancel;
        const { link, address } = await dial.connected;
        let socket = link.toSocket();
        release = () => socket.destroy();
        for (const step of steps) socket = await step(socket);
        release = undefined;
        return { link: new SocketConnection(socket), address };
      } catch (error) {
        release?.();
        throw stopped ?? dialFailure(error);
      } finally {
        clearTimeout(deadline);
      }
    };
    return { connected: run(), cancel: () => stop(new UpstreamError('unreachable', 'cancelled')) };
  }
}
