import { tryLibc } from '../../linux/libc.ts';
import { RELAYED_SIGNALS, type RelayedSignal } from '../protocol.ts';

/** The init's own copy of a signal may be handled a moment after outgate's message about it. */
const SETTLE_MS = 20;
/** How late a busy outgate's message may come and still be taken for the same signal. */
const SAME_SIGNAL_MS = 1000;

/**
 * Passes on the signals that outgate gets, unless the command has had them too.
 *
 * outgate, the init and the command share a process group, as the members of a pipeline do. What is sent to the group,
 * like Ctrl-C, reaches the command by itself, and a second copy would read as a second Ctrl-C. Node does not say where a
 * signal came from, but if the init got the signal too, then it was sent to the group.
 */
export function signalRelay(): (signal: RelayedSignal, pid: number) => void {
  const receivedAt = new Map<RelayedSignal, number[]>(RELAYED_SIGNALS.map((signal) => [signal, []]));
  const recent = (signal: RelayedSignal): number[] => {
    const times = receivedAt.get(signal) ?? [];
    while (performance.now() - (times[0] ?? Number.POSITIVE_INFINITY) > SAME_SIGNAL_MS) times.shift();
    return times;
  };
  // These listeners also take the place of Node's own: SIGTERM would end the init, and SIGUSR1 open its debugger.
  for (const signal of RELAYED_SIGNALS) process.on(signal, () => recent(signal).push(performance.now()));

  const relay = (signal: RelayedSignal, pid: number): void => {
    const wentToGroup = recent(signal).shift() !== undefined;
    const commandsGroup = tryLibc('getpgid', pid);
    const isGone = commandsGroup < 0;
    if (!isGone && !(wentToGroup && commandsGroup === tryLibc('getpgid', 0))) process.kill(pid, signal);
  };
  // The immediate lets the loop read pending signals first, even if this process was kept waiting past the timer.
  return (signal, pid) => setTimeout(() => setImmediate(relay, signal, pid), SETTLE_MS);
}
