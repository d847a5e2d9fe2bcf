import type { Socket } from 'node:net';

/** Hears what happens on a link. No call is made from inside a call to that link. */
export interface LinkOwner {
  /** The chunk is valid only during the call. */
  onData(chunk: Buffer): void;
  /** The far end will send no more. It may still be reading. */
  onEnd(): void;
  /** All that `send` had to keep back has gone out. */
  onDrain?(): void;
  onClose(hadError: boolean): void;
}

/** A TCP connection, as much of it as a proxy needs. It has one owner at a time, and is paused until `resume`. */
export interface Link {
  owner: LinkOwner;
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
  probeAfter(silenceMs: number): void;
  /** For HTTP and TLS, which need Node's streams. From here on the owner hears nothing. */
  toSocket(): Socket;
}

export const NOBODY: LinkOwner = { onData() {}, onEnd() {}, onClose() {} };

/** Called once, with the system's error if the connection could not be made. Not called for a link closed before that. */
export type DialListener = (error?: Error) => void;
