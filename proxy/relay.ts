import type { Ending } from '../core/vocabulary.ts';
import type { Connection, ConnectionHandler } from '../net/connection.ts';
import type { Transfer } from './transfer.ts';
import { isHttp2Settings } from './wire/opening.ts';

// Silence never ends a tunnel, since a model may think for minutes. TCP probes find a peer that is gone.
const PROBE_AFTER_MS = 60_000;
// Most tunnels have closed by this age, and are spared the system calls that turn the probes on.
const LONG_LIVED_MS = 5000;

/** Carries bytes both ways unread. The server's flow at once, since it may speak first. The client's wait for `start`. */
export class Relay {
  readonly #client: Connection;
  readonly #upstream: Connection;
  readonly #flow: Transfer;
  readonly #probeTimer = setTimeout(() => this.#startProbes(), LONG_LIVED_MS).unref();
  #watcher: Transfer['watcher'];
  readonly #upstreamHandler: ConnectionHandler;
  #isStarted = false;
  #openConnections = 2;
  #firstFailure: Ending | undefined;

  constructor(client: Connection, upstream: Connection, flow: Transfer) {
    this.#client = client;
    this.#upstream = upstream;
    this.#flow = flow;
    this.#watcher = flow.watcher;
    this.#upstreamHandler = {
      onData: (chunk) => this.#sendToClient(chunk),
      onEnd: () => client.end(),
      onDrain: () => client.resume(),
      onClose: (hadError) => this.#onClose(upstream, client, hadError, 'upstream-reset'),
    };
    upstream.attach(this.#upstreamHandler);
  }

  /** `sentBytes` of the client's unread bytes have gone upstream already. */
  start(sentBytes = 0): void {
    this.#isStarted = true;
    if (this.#upstream.unread.length > 0 && !this.#upstream.isClosed) this.#upstream.attach(this.#upstreamHandler);
    let toSkip = sentBytes;
    this.#client.attach({
      onData: (chunk) => {
        if (chunk.length > toSkip) this.sendUpstream(toSkip === 0 ? chunk : chunk.subarray(toSkip));
        toSkip = 0;
        return chunk.length;
      },
      onEnd: () => this.#upstream.end(),
      onDrain: () => this.#upstream.resume(),
      onClose: (hadError) => this.#onClose(this.#client, this.#upstream, hadError, 'client-reset'),
    });
  }

  sendUpstream(chunk: Buffer): void {
    this.#flow.bytesSent += chunk.length;
    if (this.#watcher?.fromClient(chunk) === false) this.#watcher = undefined;
    if (!this.#upstream.write(chunk)) this.#client.pause();
  }

  /** Gives up a relay that was never started, and leaves both connections open. */
  cancel(): void {
    clearTimeout(this.#probeTimer);
    this.#upstream.attach({});
  }

  #sendToClient(chunk: Buffer): number {
    // outgate may yet serve HTTP/2 itself, and a client that had two servers' SETTINGS would acknowledge both.
    if (!this.#isStarted && this.#flow.bytesReceived === 0 && isHttp2Settings(chunk)) return 0;
    this.#flow.bytesReceived += chunk.length;
    if (this.#watcher?.fromServer(chunk) === false) this.#watcher = undefined;
    if (!this.#client.write(chunk)) this.#upstream.pause();
    return chunk.length;
  }

  #onClose(closed: Connection, other: Connection, hadError: boolean, failure: Ending): void {
    clearTimeout(this.#probeTimer);
    if (hadError) this.#firstFailure ??= failure;
    if (!closed.hasEnded) this.#flow.abort(this.#firstFailure ?? failure);
    // The closed side's own stream was whole, and the other side is still owed the rest of it.
    else if (hadError) other.close();
    if (--this.#openConnections === 0) this.#flow.close('closed');
  }

  #startProbes(): void {
    this.#client.setKeepAlive(PROBE_AFTER_MS);
    this.#upstream.setKeepAlive(PROBE_AFTER_MS);
  }
}
