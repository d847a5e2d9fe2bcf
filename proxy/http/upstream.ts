import type { Socket } from 'node:net';
import { Client, type Dispatcher } from 'undici';
import type { Flow } from '../../gate/flow.ts';
import type { Dial } from '../upstream/happy-eyeballs.ts';
import { HeadMender, MAX_RESPONSE_HEAD_BYTES } from './head-mender.ts';

// No request has a time limit, so only probes can find a server that has vanished.
const PROBE_DELAY_MS = 60_000;

/** One connection for plain HTTP, dialled on demand, which carries one request at a time. */
export class Upstream {
  readonly #client: Client;
  readonly #startDial: () => Dial;
  readonly #idle: Upstream[];
  #mender: HeadMender | undefined;
  #dial: Dial | undefined;
  /** How the connection was made, until a request has claimed that for its record. */
  #fresh: { address: string | undefined; connectMs: number } | undefined;
  #hasServed = false;

  /** It is in `idle` for as long as it is connected and free. */
  constructor(startDial: () => Dial, idle: Upstream[]) {
    this.#startDial = startDial;
    this.#idle = idle;
    // The origin is a placeholder: `connect` chooses the address, and each request brings its own Host.
    this.#client = new Client('http://upstream.invalid', {
      headersTimeout: 0,
      bodyTimeout: 0,
      maxHeaderSize: MAX_RESPONSE_HEAD_BYTES,
      connect: (_options, callback) =>
        void this.#connect().then(
          (socket) => callback(null, socket),
          (error: Error) => callback(error, null),
        ),
    }).on('disconnect', () => {
      const place = idle.indexOf(this);
      if (place !== -1) idle.splice(place, 1);
    });
  }

  /** The connection has answered an earlier request, so the server may have closed it since. */
  get isReused(): boolean {
    return this.#hasServed;
  }

  /** Another connection to the same place, never a used one. */
  replacement(): Upstream {
    this.discard();
    return new Upstream(this.#startDial, this.#idle);
  }

  send(request: Dispatcher.DispatchOptions, handler: Dispatcher.DispatchHandler): void {
    this.#client.dispatch(request, handler);
  }

  /** The request is about to be written. */
  begin(flow: Flow): void {
    this.#mender?.expectHead();
    if (this.#fresh) flow.connected(this.#fresh.address, this.#fresh.connectMs);
    this.#fresh = undefined;
  }

  release(): void {
    this.#hasServed = true;
    this.#idle.push(this);
  }

  discard(): void {
    this.#dial?.cancel();
    this.#client.destroy(() => {});
  }

  async #connect(): Promise<Socket> {
    const started = performance.now();
    this.#hasServed = false;
    this.#dial = this.#startDial();
    const { link, address } = await this.#dial.connected;
    const socket = link.toSocket();
    this.#dial = undefined;
    this.#fresh = { address, connectMs: performance.now() - started };
    this.#mender = new HeadMender();
    readThrough(this.#mender, socket);
    return socket.setKeepAlive(true, PROBE_DELAY_MS);
  }
}

/** undici has no hook before its parser, so the bytes are taken as they enter the socket's stream. */
function readThrough(mender: HeadMender, socket: Socket): void {
  const push = socket.push.bind(socket);
  socket.push = (chunk: Buffer | null) => {
    const passed = chunk && mender.pass(chunk);
    return passed === undefined || push(passed);
  };
}
