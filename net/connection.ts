import type { Socket } from 'node:net';
import type { Endpoint } from '../core/endpoint.ts';
import type { Peer } from '../core/peer.ts';

/** Hears what happens on a link. No call is made from inside a call to that link. */
export interface ConnectionHandler {
  /** The chunk is valid only during the call. */
  onData(chunk: Buffer): void;
  /** The far end will send no more. It may still be reading. */
  onEnd(): void;
  /** All that `send` had to keep back has gone out. */
  onDrain?(): void;
  onClose(hadError: boolean): void;
}

/** A TCP connection, as much of it as a proxy needs. It has one owner at a time, and is paused until `resume`. */
export interface Connection {
  owner: ConnectionHandler;
  /** Called once the connection has closed, even if it has become a socket by then. */
  onGone: (() => void) | undefined;
  readonly hasEnded: boolean;
  readonly isClosed: boolean;
  readonly hasUnsent: boolean;

  /** Keeps no reference to the chunk. False asks the caller to wait for `onDrain`. */
  send(chunk: Buffer): boolean;
  pause(): void;
  resume(): void;
  /** Sends no more. The link closes by itself when the far end has ended too. */
  end(): void;
  /** Closes once all has been sent. */
  close(): void;
  /** Closes now. */
  destroy(): void;
  /** Closes now with a reset, so that the far end cannot take a cut-off stream for a whole one. */
  abort(): void;
  /** Has the kernel find out whether a far end that has been silent for this long is still there. */
  setKeepAlive(silenceMs: number): void;
  /** For HTTP and TLS, which need Node's streams. From here on the owner hears nothing. */
  toSocket(): Socket;
}

export const NOBODY: ConnectionHandler = { onData() {}, onEnd() {}, onClose() {} };

/** Called once, with the system's error if the connection could not be made. Not called for a link closed before that. */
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

/** Answers one datagram. The message is valid only during the call, which must neither throw nor reject. */
export type Respond = (message: Buffer, sender: Endpoint) => Buffer | Promise<Buffer | undefined> | undefined;
