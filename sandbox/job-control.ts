// To the shell, outgate is the job. So it hands signals to the command, and stops when the command stops.
import { closeSync, openSync } from 'node:fs';
import { constants } from 'node:os';
import { tryLibc } from '../linux/libc.ts';
import { RELAYED_SIGNALS, type RelayedSignal } from './protocol.ts';

const SIG_IGN = 1;

/** Returns nothing if there is no controlling terminal. */
function withTerminal<T>(use: (fd: number) => T): T | undefined {
  let fd: number;
  try {
    fd = openSync('/dev/tty', 'r');
  } catch {
    return undefined;
  }
  try {
    return use(fd);
  } finally {
    closeSync(fd);
  }
}

const ownGroup = (): number => tryLibc('getpgid', 0);
const inForeground = (): boolean => withTerminal((fd) => tryLibc('tcgetpgrp', fd) === ownGroup()) ?? false;

function isEmpty(group: number): boolean {
  try {
    return !process.kill(-group, 0);
  } catch {
    return true;
  }
}

export class JobControl {
  readonly #startedInForeground = inForeground();
  #askedToStop = false;
  readonly #onStopRequest: () => void;

  constructor(relay: (signal: RelayedSignal) => void) {
    this.#onStopRequest = () => {
      this.#askedToStop = true;
      relay('SIGTSTP');
    };
    for (const signal of RELAYED_SIGNALS) {
      process.on(signal, signal === 'SIGTSTP' ? this.#onStopRequest : () => relay(signal));
    }
  }

  /**
   * Returns when the job is continued. A full-screen program reads Ctrl-Z as a key and stops itself, and then the rest
   * of the job has yet to be told. Away from a terminal, a command cannot stop outgate by stopping itself.
   */
  commandStopped(): void {
    const wholeJob = inForeground();
    if (!wholeJob && !this.#askedToStop) return;
    this.#askedToStop = false;
    process.off('SIGTSTP', this.#onStopRequest);
    process.kill(wholeJob ? 0 : process.pid, 'SIGTSTP');
    process.on('SIGTSTP', this.#onStopRequest);
  }

  /** A shell inside takes the terminal, and cannot give it back to a process group that it cannot see. */
  reclaimTerminal(): void {
    if (!this.#startedInForeground) return;
    withTerminal((fd) => {
      const holder = tryLibc('tcgetpgrp', fd);
      if (holder <= 1 || !isEmpty(holder)) return;
      tryLibc('signal', constants.signals.SIGTTOU, SIG_IGN);
      tryLibc('tcsetpgrp', fd, ownGroup());
    });
  }
}
