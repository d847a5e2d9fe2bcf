// What the layers above know of sockets. `sockets.ts` opens them, on epoll or on Node's own.
import type { Socket } from 'node:net';
import type { Endpoint } from '../core/endpoint.ts';
import type { Peer } from '../core/peer.ts';

const NO_BYTES = Buffer.alloc(0);
/** Reading stops while more than this is unread, so no parser may wait for more. */
export const MAX_UNREAD_BYTES = 256 * 1024;

/** All epoll connections read into this one buffer, so each read overwrites the one before. */
export const sharedReadBuffer = Buffer.allocUnsafeSlow(256 * 1024);

/** The chunk in a form that stays valid after the call that delivered it. */
export function retain(chunk: Buffer): Buffer {
  return chunk.buffer === sharedReadBuffer.buffer ? Buffer.from(chunk) : chunk;
}

/** The stage that is using a connection: a parser, an HTTP exchange or a relay. */
export interface ConnectionHandler {
  /** Returns how many bytes it took. The rest is offered again, with whatever arrives next. To keep any, `retain` it. */
  onData?(bytes: Buffer): number;
  /** The peer will send no more. It may still be reading. */
  onEnd?(): void;
  /** All that `write` had to hold back has gone out. */
  onDrain?(): void;
  onClose?(hadError: boolean): void;
}

/** A TCP or TLS connection. It reads nothing until it has a handler, and keeps the bytes that its handler leaves. */
export abstract class Connection {
  /** What has arrived and no handler has taken. */
  unread: Buffer = NO_BYTES;
  hasEnded = false;
  #handler: ConnectionHandler = {};
  #isPaused = false;
  #isDispatching = false;
  #hasNews = false;
  #hasReportedEnd = false;
  #hasReportedClose = false;
  #closure: { hadError: boolean } | undefined;
  #closeListeners: (() => void)[] = [];

  abstract readonly isClosed: boolean;
  abstract readonly hasUnsent: boolean;
  /** False asks the caller to wait for `onDrain`. */
  abstract write(chunk: Buffer): boolean;
  /** Half-closes. The connection closes by itself once the peer has ended too. */
  abstract end(): void;
  /** Closes once all has been sent. */
  abstract close(): void;
  /** Closes now. */
  abstract destroy(): void;
  /** Closes now with a reset, so that the peer cannot take a truncated stream for a whole one. */
  abstract abort(): void;
  /** Has the kernel probe a peer that has been silent for this long. */
  abstract setKeepAlive(silenceMs: number): void;
  protected abstract setReading(isReading: boolean): void;
  protected abstract releaseSocket(): Socket;

  /** Gives the connection to its next stage, which is told at once of unread bytes, an end or a close. */
  attach(handler: ConnectionHandler): void {
    this.#handler = handler;
    this.#isPaused = false;
    this.#hasReportedEnd = false;
    this.#hasReportedClose = false;
    this.#dispatch();
  }

  /** Stops reading from the network. Bytes that were read already are still offered. */
  pause(): void {
    this.#isPaused = true;
    this.#updateReading();
  }

  resume(): void {
    this.#isPaused = false;
    this.#updateReading();
  }

  /** The listener is called whichever stage has the connection by then, even after `toSocket`. */
  onceClosed(listener: () => void): void {
    if (this.#closure) listener();
    else this.#closeListeners.push(listener);
  }

  /** For Node's TLS and HTTP/2, which need a socket. It yields the unread bytes first. `abort` and `destroy` still work. */
  toSocket(): Socket {
    const socket = this.releaseSocket();
    if (this.unread.length > 0) socket.unshift(this.unread);
    this.unread = NO_BYTES;
    this.#handler = {};
    return socket;
  }

  protected emitData(chunk: Buffer): void {
    this.unread = this.unread.length === 0 ? chunk : Buffer.concat([this.unread, chunk]);
    this.#dispatch();
    this.unread = retain(this.unread);
  }

  protected emitEnd(): void {
    this.hasEnded = true;
    this.#dispatch();
  }

  protected emitDrain(): void {
    this.#handler.onDrain?.();
  }

  protected emitClose(hadError: boolean): void {
    this.#closure = { hadError };
    this.#dispatch();
    for (const listener of this.#closeListeners.splice(0)) listener();
  }

  /** A handler may attach the next one from inside a call, so the calls are made in a loop and never nest. */
  #dispatch(): void {
    this.#hasNews = true;
    if (this.#isDispatching) return;
    this.#isDispatching = true;
    try {
      while (this.#hasNews) {
        this.#hasNews = false;
        if (this.#reportNext()) this.#hasNews = true;
      }
    } catch (error) {
      // A stream with a piece missing must not go on.
      this.unread = NO_BYTES;
      this.abort();
      throw error;
    } finally {
      this.#isDispatching = false;
    }
    this.#updateReading();
  }

  /** False if there was nothing to report. */
  #reportNext(): boolean {
    const { unread } = this;
    const taken = unread.length === 0 ? 0 : (this.#handler.onData?.(unread) ?? 0);
    if (taken > 0) this.unread = taken === unread.length ? NO_BYTES : unread.subarray(taken);
    else if (this.#hasNews) return true;
    else if (this.hasEnded && !this.#hasReportedEnd) {
      this.#hasReportedEnd = true;
      this.#handler.onEnd?.();
    } else if (this.#closure && !this.#hasReportedClose) {
      this.#hasReportedClose = true;
      this.#handler.onClose?.(this.#closure.hadError);
    } else return false;
    return true;
  }

  #updateReading(): void {
    this.setReading(!this.#isPaused && this.unread.length <= MAX_UNREAD_BYTES);
  }
}

/** Called once, with the system's error if the connection could not be made. Not called for one that is closed before that. */
export type ConnectListener = (error?: Error) => void;

export interface Listener {
  readonly endpoint: Endpoint;
  close(): void;
}

export interface AcceptHandler {
  accept(connection: Connection, peer: Peer): void;
  /** A connection was lost before it could be accepted. */
  onError(error: unknown): void;
}

/** A longer datagram may arrive truncated, and no reply may be longer. */
export const MAX_DATAGRAM_BYTES = 4096;
/** Holds a burst of a few thousand datagrams. The kernel may grant less. */
export const DATAGRAM_BUFFER_BYTES = 4 * 2 ** 20;

/**
 * Answers one datagram. The message is valid only during the call, which must neither throw nor reject. Datagrams in a
 * row share one `sender` object only if they came from one port and had all arrived before the first was answered.
 */
export type Respond = (message: Buffer, sender: Endpoint) => Buffer | Promise<Buffer | undefined> | undefined;
