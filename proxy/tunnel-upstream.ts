import type { Connection } from '../net/connection.ts';
import { Relay } from './relay.ts';
import type { Transfer } from './transfer.ts';
import type { Connected, Dial } from './upstream/happy-eyeballs.ts';
import type { UpstreamError } from './upstream/upstream-error.ts';

/** The upstream end of a tunnel. It is freed with the client's end when the flow is aborted. */
export class TunnelUpstream {
  readonly #client: Connection;
  readonly #flow: Transfer;
  /** A flow may start with the bytes of its host's name, which never crossed this connection. */
  readonly #bytesAtStart: number;
  #dial: Dial<unknown> | undefined;
  #connected: Connected | undefined;
  #relay: Relay | undefined;

  constructor(client: Connection, flow: Transfer) {
    this.#client = client;
    this.#flow = flow;
    this.#bytesAtStart = flow.bytesSent;
    flow.onAbort = () => {
      client.abort();
      this.#dial?.cancel();
      this.#connected?.connection.abort();
    };
    if (!flow.isOpen) flow.onAbort();
  }

  get connection(): Connection | undefined {
    return this.#connected?.connection;
  }

  /** Waits for a dial, and gives it up if the client is reset meanwhile. */
  waitFor<Result>(dial: Dial<Result>): Promise<Result> {
    this.#dial = dial;
    if (!this.#flow.isOpen) dial.cancel();
    this.#client.attach({ onClose: () => this.#flow.abort('client-reset') });
    return dial.connected;
  }

  /** Returns the failure, if there is one. */
  async connect(dial: Dial): Promise<UpstreamError | undefined> {
    try {
      this.#connected = await this.waitFor(dial);
    } catch (error) {
      return error as UpstreamError;
    }
    if (this.#flow.isOpen) this.#flow.connected(this.#connected.address, this.#connected.connectMs);
    else this.#connected.connection.destroy();
    return undefined;
  }

  /** The relay to the server, which begins to pass on the server's bytes. */
  relay(): Relay | undefined {
    if (this.#connected) this.#relay ??= new Relay(this.#client, this.#connected.connection, this.#flow);
    return this.#relay;
  }

  /** Hands the connection over if nothing has been said on it, and closes it otherwise. */
  release(): Connected | undefined {
    const connected = this.#connected;
    this.#relay?.cancel();
    this.#relay = undefined;
    this.#connected = undefined;
    if (!connected) return undefined;
    const { connection } = connected;
    connection.attach({});
    const isUnused = this.#flow.bytesSent + this.#flow.bytesReceived === this.#bytesAtStart && !connection.hasEnded;
    if (isUnused && !connection.isClosed) return connected;
    connection.destroy();
    return undefined;
  }
}
