import type { Ending } from '../core/vocabulary.ts';
import type { Flow } from '../gate/flow.ts';
import type { Connection } from '../net/connection.ts';

// Silence is never a reason to cut, since a model may think for minutes. Probes find the peer that is gone instead.
const PROBE_AFTER_MS = 60_000;
// Most tunnels are over by then, and are spared the system calls.
const LASTING_MS = 5000;

/** Holds back a client's first bytes until they have been checked. */
export interface Guard {
  readonly isDone: boolean;
  /** Returns what may go upstream: nothing while it waits, or once it has refused. */
  push(chunk: Buffer): Buffer | undefined;
  /** No more will come. Returns what may still go upstream. */
  finish(): Buffer | undefined;
  /** The connection is gone. */
  cancel(): void;
}

/** Carries bytes both ways between two links, and owns both until they have closed. */
export class Relay {
  readonly #client: Connection;
  readonly #upstream: Connection;
  readonly #flow: Flow;
  readonly #probeTimer = setTimeout(() => this.#startProbes(), LASTING_MS).unref();
  #guard: Guard | undefined;
  #watcher: Flow['watcher'];
  #openLinks = 2;
  #firstFailure: Ending | undefined;

  constructor(client: Connection, upstream: Connection, flow: Flow, guard?: Guard) {
    this.#client = client;
    this.#upstream = upstream;
    this.#flow = flow;
    this.#guard = guard;
    this.#watcher = flow.watcher;
  }

  /** `earlyBytes` came from the client behind its request. */
  start(earlyBytes: Buffer): void {
    const client = this.#client;
    const upstream = this.#upstream;
    this.#flow.onAbort = () => {
      client.abort();
      upstream.abort();
    };
    client.owner = {
      onData: (chunk) => this.#fromClient(chunk),
      onEnd: () => this.#clientEnded(),
      onDrain: () => upstream.resume(),
      onClose: (hadError) => this.#closed(client, upstream, hadError, 'client-reset'),
    };
    upstream.owner = {
      onData: (chunk) => this.#fromUpstream(chunk),
      onEnd: () => client.end(),
      onDrain: () => client.resume(),
      onClose: (hadError) => this.#closed(upstream, client, hadError, 'upstream-reset'),
    };
    client.resume();
    upstream.resume();
    if (earlyBytes.length > 0) this.#fromClient(earlyBytes);
    if (client.hasEnded) this.#clientEnded();
    if (upstream.hasEnded) client.end();
  }

  #fromClient(chunk: Buffer): void {
    const cleared = this.#guard ? this.#guard.push(chunk) : chunk;
    if (cleared) this.#sendUpstream(cleared);
  }

  #sendUpstream(chunk: Buffer): void {
    if (this.#guard?.isDone) this.#guard = undefined;
    this.#flow.bytesSent += chunk.length;
    if (this.#watcher?.fromClient(chunk) === false) this.#watcher = undefined;
    if (!this.#upstream.send(chunk)) this.#client.pause();
  }

  #fromUpstream(chunk: Buffer): void {
    this.#flow.bytesReceived += chunk.length;
    if (this.#watcher?.fromServer(chunk) === false) this.#watcher = undefined;
    if (!this.#client.send(chunk)) this.#upstream.pause();
  }

  #clientEnded(): void {
    const held = this.#guard?.finish();
    if (held) this.#sendUpstream(held);
    this.#upstream.end();
  }

  #closed(link: Connection, other: Connection, hadError: boolean, failure: Ending): void {
    this.#guard?.cancel();
    if (hadError) this.#firstFailure ??= failure;
    if (!link.hasEnded) this.#flow.abort(this.#firstFailure ?? failure);
    // Its own stream was whole, and the other side is still owed the rest of it.
    else if (hadError) other.close();
    if (--this.#openLinks > 0) return;
    clearTimeout(this.#probeTimer);
    this.#flow.close('closed');
  }

  #startProbes(): void {
    this.#client.setKeepAlive(PROBE_AFTER_MS);
    this.#upstream.setKeepAlive(PROBE_AFTER_MS);
  }
}
