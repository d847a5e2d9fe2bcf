import { setTimeout as sleep } from 'node:timers/promises';
import { errorMessage } from '../../core/errors.ts';
import type { Gate } from '../../gate/gate.ts';
import { notifySystemd } from '../../linux/systemd.ts';
import { untilStopped } from '../until-stopped.ts';

const POLL_MS = 20;

/** Tells systemd that every listener is up, so that the units which come after may start. */
export function reportReady(warn: (text: string) => void): void {
  try {
    notifySystemd('READY=1');
  } catch (error) {
    warn(`systemd could not be told that outgate is ready: ${errorMessage(error)}`);
  }
}

/** Waits for the open connections, until the time is up or another signal comes. */
export async function drain(gate: Gate, timeLimitMs: number): Promise<void> {
  let deadline = performance.now() + timeLimitMs;
  void untilStopped().then(() => {
    deadline = 0;
  });
  while (!gate.isIdle && performance.now() < deadline) await sleep(POLL_MS);
}
