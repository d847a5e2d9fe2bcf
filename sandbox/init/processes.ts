// The processes of the sandbox. The command's are measured, and end with it. Those of a step are left out of both.
import { constants } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { listNumbered } from '../../linux/proc.ts';
import type { Exit, FromInit } from '../protocol.ts';
import { reap, type Spawned, spawnCommand, spawnStep } from './spawn.ts';
import { statFields, UsageMeter } from './usage.ts';

/** Time for what the command left running to save its state, before it is killed. */
const LEFTOVER_GRACE_MS = 2000;
const LEFTOVER_POLL_MS = 10;
const INIT = 1;
/** To `kill`, this means every process of the namespace but the init. */
const EVERY_PROCESS = -1;

const { SIGSTOP, SIGTSTP } = constants.signals;

function signal(pid: number, name: NodeJS.Signals): void {
  if (process.pid !== INIT) throw new Error('not in a process namespace of its own');
  try {
    process.kill(pid, name);
  } catch {
    // The process has ended in the meantime.
  }
}

export class Processes {
  commandPid: number | undefined;
  readonly #report: (message: FromInit) => void;
  readonly #runningSteps = new Set<number>();
  /** A process can leave a session but never join one, so the command cannot pass for a step. */
  readonly #stepSessions = new Set<number>();
  #wasAsked = false;
  #meter: UsageMeter | undefined;

  constructor(report: (message: FromInit) => void) {
    this.#report = report;
  }

  startCommand(argv: string[], env: NodeJS.ProcessEnv): Spawned {
    this.#listenForChildren();
    const spawned = spawnCommand(argv, env);
    if (spawned.pid < 0) return spawned;
    this.commandPid = spawned.pid;
    this.#wasAsked = false;
    this.#meter = new UsageMeter(
      () => this.#commandProcesses(),
      (usage) => this.#report({ type: 'usage', usage }),
    );
    return spawned;
  }

  startStep(argv: string[], env: NodeJS.ProcessEnv): Spawned {
    this.#listenForChildren();
    const spawned = spawnStep(argv, env);
    if (spawned.pid > 0) for (const set of [this.#runningSteps, this.#stepSessions]) set.add(spawned.pid);
    return spawned;
  }

  /** Signals the command, or a step's process group. A pid that has been reaped may be another's, and is left alone. */
  kill(pid: number, name: NodeJS.Signals): void {
    this.#reap();
    if (this.#runningSteps.has(pid)) signal(-pid, name);
    if (pid !== this.commandPid) return;
    this.#wasAsked = true;
    signal(pid, name);
  }

  /** Reaping begins only at the first start, because Node must reap `ip` and `nft` itself. */
  #listenForChildren(): void {
    if (process.listenerCount('SIGCHLD') === 0) process.on('SIGCHLD', () => this.#reap());
  }

  #reap(): void {
    const ofSteps = this.#stepProcesses();
    for (const change of reap()) {
      const { pid } = change;
      if ('stopSignal' in change) {
        // The terminal sends its other two stop signals to the whole job, outgate included.
        const isSuspended = change.stopSignal === SIGTSTP || change.stopSignal === SIGSTOP;
        if (pid === this.commandPid && isSuspended) this.#report({ type: 'stopped' });
      } else if (this.#runningSteps.delete(pid)) {
        this.#report({ type: 'exited', pid, exit: change.exit });
      } else if (!ofSteps.has(pid)) {
        this.#meter?.addEnded(change.used);
        if (pid === this.commandPid) void this.#commandEnded(pid, { ...change.exit, wasAsked: this.#wasAsked });
      }
    }
  }

  async #commandEnded(pid: number, exit: Exit): Promise<void> {
    this.commandPid = undefined;
    this.#meter?.stop();
    await this.#endLeftovers('SIGTERM');
    await this.#endLeftovers('SIGKILL');
    this.#report({ type: 'exited', pid, exit });
  }

  async #endLeftovers(name: NodeJS.Signals): Promise<void> {
    // Everything is stopped while it is listed, so that no process escapes the list by forking.
    signal(EVERY_PROCESS, 'SIGSTOP');
    for (const pid of this.#commandProcesses()) signal(pid, name);
    signal(EVERY_PROCESS, 'SIGCONT');
    const deadline = performance.now() + LEFTOVER_GRACE_MS;
    while (this.#commandProcesses().length > 0 && performance.now() < deadline) await sleep(LEFTOVER_POLL_MS);
  }

  #commandProcesses(): number[] {
    const pids = listNumbered('/proc');
    const ofSteps = this.#stepProcesses(pids);
    return pids.filter((pid) => pid !== INIT && !ofSteps.has(pid));
  }

  /** The members of the steps' sessions, and their descendants. */
  #stepProcesses(pids?: number[]): Set<number> {
    if (this.#stepSessions.size === 0) return new Set();
    const table = (pids ?? listNumbered('/proc')).map((pid) => {
      const [, parent, , session] = statFields(pid);
      return { pid, parent, session: session ?? 0 };
    });
    // The number of an empty session may be given out again.
    for (const id of this.#stepSessions)
      if (!table.some(({ session }) => session === id)) this.#stepSessions.delete(id);
    const members = new Set(table.filter(({ session }) => this.#stepSessions.has(session)).map(({ pid }) => pid));
    for (const member of members) for (const { pid, parent } of table) if (parent === member) members.add(pid);
    return members;
  }
}
