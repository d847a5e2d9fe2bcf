import { Socket } from 'node:net';
import type { Endpoint } from '../../core/endpoint.ts';
import { type Connection, type ConnectListener, NOBODY } from '../connection.ts';
import { abort } from './abort.ts';
import { watchForReset } from './half-closed.ts';

/** A link over one of Node's sockets, which must allow half-open connections. It works on any system, and over TLS. */
export class SocketConnection implements Connection {
  owner = NOBODY;
  onGone: (() => void) | undefined;
  readonly #socket: Socket;

  static connect({ address, port }: Endpoint, onConnect: ConnectListener): SocketConnection {
    const socket = new Socket({ allowHalfOpen: true }).once('error', onConnect);
    socket.connect({ host: address, port }, () => {
      socket.off('error', onConnect).setNoDelay();
      onConnect();
    });
    return new SocketConnection(socket);
  }

  constructor(socket: Socket) {
    this.#socket = socket;
    // Failures are handled on `close`. Without a listener, an error would end the process.
    socket.pause().on('error', () => {});
    socket.on('data', this.#onData).on('end', this.#onEnd).on('drain', this.#onDrain);
    socket.on('close', (hadError) => {
      this.onGone?.();
      this.owner.onClose(hadError);
    });
  }

  get hasEnded(): boolean {
    return this.#socket.readableEnded;
  }

  get isClosed(): boolean {
    return this.#socket.destroyed;
  }

  get hasUnsent(): boolean {
    return this.#socket.writableLength > 0;
  }

  send(chunk: Buffer): boolean {
    return !this.#socket.writable || this.#socket.write(Buffer.from(chunk));
  }

  pause(): void {
    this.#socket.pause();
  }

  resume(): void {
    this.#socket.resume();
  }

  end(): void {
    this.#socket.end();
  }

  close(): void {
    this.#socket.destroySoon();
  }

  destroy(): void {
    this.#socket.destroy();
  }

  abort(): void {
    abort(this.#socket);
  }

  setKeepAlive(silenceMs: number): void {
    this.#socket.setKeepAlive(true, silenceMs);
  }

  toSocket(): Socket {
    this.owner = NOBODY;
    return this.#socket.off('data', this.#onData).off('end', this.#onEnd).off('drain', this.#onDrain).resume();
  }

  readonly #onData = (chunk: Buffer): void => this.owner.onData(chunk);

  readonly #onDrain = (): void => this.owner.onDrain?.();

  readonly #onEnd = (): void => {
    watchForReset(this.#socket);
    this.owner.onEnd();
  };
}
