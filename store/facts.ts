import { readlinkSync } from 'node:fs';
import { hostname } from 'node:os';
import { type ClockReading, readClocks, unprovenTime } from '../core/clock.ts';
import { errorCode } from '../core/errors.ts';
import type { Finding } from '../core/finding.ts';
import type { Run, RunFacts, RunState } from '../core/run.ts';
import { readStat } from '../linux/proc.ts';

/** A live run writes at least this often. */
export const HEARTBEAT_MS = 2_000;
/** Several missed heartbeats, so that a busy machine does not read as a dead one. */
const SILENCE_MS = 5 * HEARTBEAT_MS;

/** The writing process. A pid means something only within its `space`: one machine and one PID namespace. */
interface Owner {
  pid: number;
  space: string;
  /** Distinguishes it from a later process with the same pid. Known on Linux only. */
  startTick?: number;
}

/** The rows of the `facts` table. */
export interface Facts
  extends RunFacts,
    Partial<Pick<Run, 'eventsDropped' | 'eventsTrimmed' | 'trimmedUntil' | 'callsDropped'>> {
  /** Calls that were stored and then removed. A run reports them together with those that were never stored. */
  callsTrimmed?: number;
  lastSeenAt?: string;
  /** The machine's clocks at `lastSeenAt`, which is on the run's own clock. */
  heartbeat?: ClockReading;
  owner?: Owner;
  findings?: Finding[];
  /** A signed envelope, which `seal.ts` makes and checks. */
  seal?: string;
  /** The number of the last write that changed anything, so that a batch sent again is not counted twice. */
  batch?: number;
}

export function thisProcess(): Owner {
  return { pid: process.pid, space: thisSpace(), startTick: readStat(process.pid)?.started.tick };
}

function thisSpace(): string {
  try {
    return `${hostname()} ${readlinkSync('/proc/self/ns/pid')}`;
  } catch {
    return hostname();
  }
}

export function toRun({
  owner,
  heartbeat,
  findings: _findings,
  seal: _seal,
  batch: _batch,
  policyText: _text,
  callsTrimmed = 0,
  ...facts
}: Facts): Run {
  const lastSeenAt = facts.lastSeenAt ?? facts.startedAt;
  const state = facts.endedAt ? 'ended' : stateOfUnended(silenceSince(lastSeenAt, heartbeat), owner);
  const callsDropped = (facts.callsDropped ?? 0) + callsTrimmed || undefined;
  return { notes: [], eventsDropped: 0, eventsTrimmed: 0, ...facts, lastSeenAt, state, callsDropped };
}

/** A silent run is not over while its process is there: it may be suspended, or waiting for room on the disk. */
export function isOver(facts: Facts): boolean {
  const { state } = toRun(facts);
  return state === 'ended' || (state === 'interrupted' && !(facts.owner && isKnownAlive(facts.owner)));
}

function isKnownAlive({ pid, space, startTick }: Owner): boolean {
  const stat = space === thisSpace() ? readStat(pid) : undefined;
  return stat !== undefined && !stat.hasEnded && stat.started.tick === startTick;
}

function silenceSince(lastSeenAt: string, heartbeat: ClockReading | undefined): number {
  if (!heartbeat) return Date.now() - Date.parse(lastSeenAt);
  const clocks = readClocks();
  // Across a reboot the wall clock may have gone either way.
  return Math.abs(clocks.wall - heartbeat.wall - unprovenTime(heartbeat, clocks));
}

function stateOfUnended(silenceMs: number, owner: Owner | undefined): RunState {
  return silenceMs > SILENCE_MS || (owner && isKnownDead(owner)) ? 'interrupted' : 'live';
}

function isKnownDead({ pid, space }: Owner): boolean {
  if (space !== thisSpace()) return false;
  try {
    process.kill(pid, 0);
    return false;
  } catch (error) {
    return errorCode(error) === 'ESRCH';
  }
}
