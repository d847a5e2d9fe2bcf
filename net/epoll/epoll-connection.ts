// A connection on a plain descriptor. Creating and closing one of Node's sockets costs more than the rest of a tunnel.
import { Socket } from 'node:net';
import { constants } from 'node:os';
import type { Endpoint } from '../../core/endpoint.ts';
import { libc, systemError, tryLibc } from '../../linux/libc.ts';
import { encodeSocketAddress, familyOf } from '../../linux/socket-address.ts';
import { SOCK_CLOEXEC, SOCK_NONBLOCK, SOCK_STREAM } from '../../linux/sockets.ts';
import { Connection, type ConnectListener, sharedReadBuffer } from '../connection.ts';
import { ON_EDGES, poller, READY, type Watcher } from './poller.ts';
import { pendingError, resetOnClose, setKeepAlive, setNoDelay } from './syscalls.ts';

const { EAGAIN, EINPROGRESS, EPIPE } = constants.errno;
const MSG_NOSIGNAL = 0x4000;
const SHUT_WR = 1;
const WATCHED = ON_EDGES | READY.input | READY.urgent | READY.output | READY.peerEnded;
/** With one of these flags, a short read does not prove that the socket is empty. */
const MORE_THAN_DATA = READY.urgent | READY.peerEnded | READY.error | READY.hangUp;
/** After this many reads a fast stream waits for the next turn, so that it cannot hold up other connections. */
const READS_PER_TURN = 8;

export class EpollConnection extends Connection implements Watcher {
  isClosed = false;
  readonly #fd: number;
  #onConnect: ConnectListener | undefined;
  #isPaused = true;
  #isReadable = false;
  #readsToTheEnd = false;
  /** A reset is reported once, perhaps long before the end that it followed has been read. */
  #hasFailed = false;
  /** The errno of a failed send. What had arrived by then, such as the refusal of an upload, is still delivered. */
  #sendError = 0;
  #nextRead: NodeJS.Immediate | undefined;
  #unsent: Buffer | undefined;
  /** What is to happen once nothing is unsent. */
  #shutdown: 'end' | 'close' | undefined;
  #socket: Socket | undefined;

  /** Throws if the attempt fails at once. */
  static connect(endpoint: Endpoint, onConnect: ConnectListener): EpollConnection {
    const address = encodeSocketAddress(endpoint);
    const fd = libc('socket', familyOf(address), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    setNoDelay(fd);
    const result = tryLibc('connect', fd, address, address.length);
    if (result < 0 && result !== -EINPROGRESS) {
      poller().close(fd);
      throw systemError('connect', result);
    }
    const connection = new EpollConnection(fd);
    connection.#onConnect = onConnect;
    return connection;
  }

  /** Takes over a non-blocking descriptor, and closes it even if it throws. */
  constructor(fd: number) {
    super();
    this.#fd = fd;
    try {
      poller().watch(fd, WATCHED, this);
    } catch (error) {
      poller().close(fd);
      throw error;
    }
  }

  get hasUnsent(): boolean {
    return this.#unsent !== undefined;
  }

  write(chunk: Buffer): boolean {
    if (this.isClosed || this.#shutdown || this.#sendError) return true;
    const rest = this.#unsent ? chunk : this.#send(chunk);
    if (rest) this.#unsent = Buffer.concat(this.#unsent ? [this.#unsent, rest] : [rest]);
    return !rest;
  }

  end(): void {
    if (this.#shutdown) return;
    this.#shutdown = 'end';
    this.#finishShutdown();
  }

  close(): void {
    this.#shutdown = 'close';
    this.#finishShutdown();
  }

  destroy(): void {
    if (this.#socket) this.#socket.destroy();
    else this.#finish(false);
  }

  abort(): void {
    if (this.#socket ? !this.#socket.destroyed : !this.isClosed) resetOnClose(this.#fd);
    this.destroy();
  }

  setKeepAlive(silenceMs: number): void {
    if (!this.isClosed) setKeepAlive(this.#fd, silenceMs);
  }

  protected setReading(isReading: boolean): void {
    const wasPaused = this.#isPaused;
    this.#isPaused = !isReading;
    if (wasPaused && this.#shouldRead) this.#readLater();
  }

  protected releaseSocket(): Socket {
    if (this.isClosed) return new Socket().destroy();
    poller().release(this.#fd);
    this.isClosed = true;
    const socket = new Socket({ fd: this.#fd, allowHalfOpen: true });
    this.#socket = socket.on('error', () => {}).on('close', (hadError) => this.emitClose(hadError));
    if (this.#unsent) socket.write(this.#unsent);
    return socket;
  }

  onReady(flags: number): void {
    if (this.#onConnect && !this.#finishConnecting(flags)) return;
    if (flags & (READY.input | MORE_THAN_DATA)) this.#isReadable = true;
    if (flags & MORE_THAN_DATA) this.#readsToTheEnd = true;
    if (flags & READY.error) this.#hasFailed = true;
    if (this.#unsent && flags & (READY.output | READY.error)) this.#flush(this.#unsent);
    this.#read();
  }

  #finishConnecting(flags: number): boolean {
    if (!(flags & (READY.output | READY.error))) return false;
    const onConnect = this.#onConnect;
    const errno = flags & READY.error ? pendingError(this.#fd) : 0;
    this.#onConnect = undefined;
    if (errno) this.#finish(true);
    onConnect?.(errno ? systemError('connect', -errno) : undefined);
    return !this.isClosed;
  }

  #read(): void {
    for (let reads = 0; reads < READS_PER_TURN && this.#shouldRead; reads++) {
      const length = tryLibc('recv', this.#fd, sharedReadBuffer, sharedReadBuffer.length, 0);
      this.#isReadable = length === sharedReadBuffer.length || (length > 0 && this.#readsToTheEnd);
      if (length > 0 || (length === 0 && this.#canEndWhole)) this.#deliver(length);
      else if (length !== -EAGAIN) this.#finish(true);
    }
    if (this.#shouldRead) this.#readLater();
    else if (this.#sendError || (this.#hasFailed && this.hasEnded)) this.#finish(true);
  }

  /** Once a send has taken the error, a cut stream reads as ended. Only EPIPE says that a real end came first. */
  get #canEndWhole(): boolean {
    return this.#sendError === 0 || this.#sendError === EPIPE;
  }

  get #shouldRead(): boolean {
    return this.#isReadable && !this.#isPaused && !this.hasEnded && !this.isClosed;
  }

  /** At most one read is scheduled. Otherwise a stream that is never empty would schedule more with each turn. */
  #readLater(): void {
    this.#nextRead ??= setImmediate(() => {
      this.#nextRead = undefined;
      this.#read();
    });
  }

  #deliver(length: number): void {
    if (length > 0) this.emitData(sharedReadBuffer.subarray(0, length));
    else {
      this.emitEnd();
      if (this.#shutdown) this.#finishShutdown();
    }
  }

  /** Returns what did not fit. */
  #send(chunk: Buffer): Buffer | undefined {
    const written = tryLibc('send', this.#fd, chunk, chunk.length, MSG_NOSIGNAL);
    if (written === chunk.length) return undefined;
    if (written >= 0 || written === -EAGAIN) return chunk.subarray(Math.max(written, 0));
    this.#sendError = -written;
    this.#isReadable = true;
    this.#readsToTheEnd = true;
    this.#readLater();
    return undefined;
  }

  #flush(unsent: Buffer): void {
    this.#unsent = this.#send(unsent);
    if (this.#unsent || this.#sendError) return;
    if (this.#shutdown) this.#finishShutdown();
    else this.emitDrain();
  }

  #finishShutdown(): void {
    if (this.#unsent || this.isClosed) return;
    if (this.#shutdown === 'close' || this.hasEnded) this.#finish(this.#sendError !== 0);
    else tryLibc('shutdown', this.#fd, SHUT_WR);
  }

  #finish(hadError: boolean): void {
    if (this.isClosed) return;
    this.isClosed = true;
    this.#unsent = undefined;
    poller().close(this.#fd);
    process.nextTick(() => this.emitClose(hadError));
  }
}
