import type { Socket } from 'node:net';

const CHECK_INTERVAL_MS = 500;

const watched = new Set<Socket>();
let timer: NodeJS.Timeout | undefined;

/** Nothing reads a socket after its peer's FIN, so a later reset would go unnoticed until there was something to write. */
export function watchForReset(socket: Socket): void {
  watched.add(socket.once('close', forget));
  timer ??= setInterval(checkAll, CHECK_INTERVAL_MS).unref();
}

function forget(this: Socket): void {
  watched.delete(this);
}

function checkAll(): void {
  for (const socket of watched) {
    // Puts nothing on the wire, but fails if a reset has come.
    if (socket.writable && socket.writableLength === 0) socket.write('');
  }
  if (watched.size > 0) return;
  clearInterval(timer);
  timer = undefined;
}
