import { Socket } from 'node:net';
import type { Endpoint } from '../../core/endpoint.ts';
import { Connection, type ConnectListener, retain } from '../connection.ts';

const RESET_CHECK_INTERVAL_MS = 500;

/** A connection on one of Node's sockets, which must allow half-open connections. It works on any system, and over TLS. */
export class SocketConnection extends Connection {
  readonly #socket: Socket;
  readonly #transport: Connection | undefined;
  #isReleased = false;

  static connect({ address, port }: Endpoint, onConnect: ConnectListener): SocketConnection {
    const socket = new Socket({ allowHalfOpen: true }).once('error', onConnect);
    socket.connect({ host: address, port }, () => {
      socket.off('error', onConnect).setNoDelay();
      onConnect();
    });
    return new SocketConnection(socket);
  }

  /** `transport` is the connection beneath a TLS socket. Only that one can be reset. */
  constructor(socket: Socket, transport?: Connection) {
    super();
    this.#socket = socket;
    this.#transport = transport;
    // Failures are handled on `close`. Without a listener, an error would end the process.
    socket.pause().on('error', () => {});
    socket.on('data', this.#onData).on('end', this.#onEnd).on('drain', this.#onDrain);
    socket.on('close', (hadError) => this.emitClose(hadError));
  }

  get isClosed(): boolean {
    return this.#socket.destroyed;
  }

  get hasUnsent(): boolean {
    return this.#socket.writableLength > 0;
  }

  write(chunk: Buffer): boolean {
    return !this.#socket.writable || this.#socket.write(retain(chunk));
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
    this.#transport?.abort();
    const socket = this.#socket;
    // Node leaks a socket that is reset during its shutdown, which TLS above a released one may have begun unseen.
    const mayBeShuttingDown = this.#isReleased || (socket.writableEnded && socket.writableLength === 0);
    const canReset = !socket.destroyed && !socket.connecting && !mayBeShuttingDown && !('encrypted' in socket);
    if (canReset) socket.resetAndDestroy();
    else socket.destroy();
  }

  setKeepAlive(silenceMs: number): void {
    this.#socket.setKeepAlive(true, silenceMs);
  }

  protected setReading(isReading: boolean): void {
    if (this.#isReleased) return;
    if (isReading) this.#socket.resume();
    else this.#socket.pause();
  }

  protected releaseSocket(): Socket {
    this.#isReleased = true;
    return this.#socket.pause().off('data', this.#onData).off('end', this.#onEnd).off('drain', this.#onDrain);
  }

  readonly #onData = (chunk: Buffer): void => this.emitData(chunk);

  readonly #onDrain = (): void => this.emitDrain();

  readonly #onEnd = (): void => {
    this.emitEnd();
    if (this.#socket.writable) watchForReset(this.#socket);
  };
}

/** Node stops reading after the peer's FIN, so a later reset would go unnoticed until there was something to write. */
function watchForReset(socket: Socket): void {
  const timer = setInterval(() => {
    // An empty write puts nothing on the wire, but fails if a reset has come.
    if (socket.writable && socket.writableLength === 0) socket.write('');
  }, RESET_CHECK_INTERVAL_MS).unref();
  socket.once('close', () => clearInterval(timer));
}
