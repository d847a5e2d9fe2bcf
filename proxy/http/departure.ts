import type { Socket } from 'node:net';
import type { Flow } from '../../gate/flow.ts';
import { watchForReset } from '../../net/node/half-closed.ts';

// A client that only half-closes does so straight after its request.
const HALF_CLOSE_WINDOW_MS = 1000;
const CHECK_INTERVAL_MS = 400;
const PROBE_DELAY_MS = 1000;

/**
 * A client that has left and one that has half-closed to wait for its reply both send a FIN. Writing tells them apart,
 * as only the first answers with a reset. While there is nothing to write, the time of the FIN has to decide.
 */
export function watchDeparture(client: Socket, flow: Flow, requestAgeMs: number): void {
  if (flow.bytesReceived === 0 && requestAgeMs < HALF_CLOSE_WINDOW_MS) {
    // If it has left after all, a probe draws the reset once its kernel has forgotten the connection.
    watchForReset(client.setKeepAlive(true, PROBE_DELAY_MS));
    return;
  }
  let lastReceived = flow.bytesReceived;
  const timer = setInterval(() => {
    const isSilent = flow.bytesReceived === lastReceived && client.writableLength === 0;
    lastReceived = flow.bytesReceived;
    if (!flow.isOpen) clearInterval(timer);
    else if (isSilent) flow.abort('client-reset');
  }, CHECK_INTERVAL_MS).unref();
}
