import type { Socket } from 'node:net';

/** Closes with a reset, so that the other end cannot take a cut-off stream for a whole one. */
export function abort(socket: Socket): void {
  // Node leaks the descriptor of a socket that is reset while its shutdown is under way, and cannot reset TLS at all.
  const isShuttingDown = socket.writableEnded && socket.writableLength === 0;
  const canReset = !socket.destroyed && !socket.connecting && !isShuttingDown && !('encrypted' in socket);
  if (canReset) socket.resetAndDestroy();
  else socket.destroy();
}
