// Reads /proc. A process may end at any moment, or belong to another account, so every reader can come back empty.
import { closeSync, existsSync, openSync, readdirSync, readlinkSync, readSync } from 'node:fs';
import { errorCode } from '../core/errors.ts';

/** The kernel reports start times in hundredths of a second on every architecture that Node runs on. */
export const TICKS_PER_SECOND = 100;

/** One buffer serves every read. Longer command lines and environments are cut at its end. */
const buffer = Buffer.allocUnsafeSlow(256 * 1024);

/** Fields 2, 3, 4, 6, 22, 38 and 48. The name stands in brackets, and may itself hold brackets and spaces. */
const STAT = /\((.*)\) (\S) (\d+) \S+ (\S+) (?:\S+ ){15}(\d+) (?:\S+ ){15}(\S+) (?:\S+ ){9}(\d+)/s;

const SOCKET_LINK = 'socket:[';

/** A point in the order in which processes start. Ticks are coarse, so the pid decides within one. */
export interface Moment {
  tick: number;
  pid: number;
}

interface ProcessStat {
  parentPid: number;
  /** The pid of its session's leader. */
  session: number;
  started: Moment;
  /** Changes when the process executes another program. */
  image: string;
  hasEnded: boolean;
  isThread: boolean;
}

export function readStat(pid: number): ProcessStat | undefined {
  return parseStat(pid, readSmall(`/proc/${pid}/stat`));
}

/**
 * Keeps the file of the latest process open, which halves the cost of reading it again. The open file stays with its
 * process and fails once that is gone, so it never tells of another that has the same pid.
 */
export class StatReader {
  #open: { pid: number; fd: number } | undefined;

  read(pid: number): ProcessStat | undefined {
    const again = this.#open?.pid === pid ? readFromStart(this.#open.fd) : undefined;
    return parseStat(pid, again ?? this.#reopen(pid));
  }

  #reopen(pid: number): string | undefined {
    if (this.#open) closeSync(this.#open.fd);
    const fd = tryOpen(`/proc/${pid}/stat`);
    this.#open = fd === undefined ? undefined : { pid, fd };
    return fd === undefined ? undefined : readFromStart(fd);
  }
}

function parseStat(pid: number, text = ''): ProcessStat | undefined {
  const [, name, state, parentPid, session, startTick, exitSignal, argumentsAddress] = STAT.exec(text) ?? [];
  if (name === undefined) return undefined;
  return {
    parentPid: Number(parentPid),
    session: Number(session),
    started: { tick: Number(startTick), pid },
    image: name + argumentsAddress,
    hasEnded: state === 'Z',
    isThread: exitSignal === '-1',
  };
}

export function exists(pid: number): boolean {
  return existsSync(`/proc/${pid}`);
}

/** Threads take their numbers from the same pool as processes, and have folders too. */
export function processOfThread(thread: number): number {
  return Number(/^Tgid:\s*(\d+)/m.exec(readSmall(`/proc/${thread}/status`) ?? '')?.[1] ?? 0);
}

/** The children of a process's main thread, oldest first. */
export function childrenOf(pid: number): number[] {
  return (readSmall(`/proc/${pid}/task/${pid}/children`)?.match(/\d+/g) ?? []).map(Number);
}

/** The pid of a process in the pid namespace directly below ours. */
export function innerPid(pid: number): number {
  return Number(/^NSpid:\s+\d+\s+(\d+)/m.exec(readSmall(`/proc/${pid}/status`) ?? '')?.[1] ?? 0);
}

export function readArguments(pid: number): string[] {
  const text = readSmall(`/proc/${pid}/cmdline`)?.replace(/\0{1,4096}$/, '');
  return text ? text.split('\0') : [];
}

/** The environment that the program started with, as `\0NAME=value\0NAME=value\0`. */
export function readEnvironment(pid: number): string {
  return `\0${readSmall(`/proc/${pid}/environ`) ?? ''}`;
}

export function readAccount(pid: number): { uid: number; groups: number[] } | undefined {
  const status = readSmall(`/proc/${pid}/status`);
  if (!status) return undefined;
  const numbers = (name: string) =>
    (new RegExp(`^${name}:(.*)`, 'm').exec(status)?.[1]?.match(/\d+/g) ?? []).map(Number);
  return { uid: numbers('Uid')[1] ?? -1, groups: [...numbers('Gid').slice(1, 2), ...numbers('Groups')] };
}

/** Where a link under /proc/PID points: `socket:[4711]` for `fd/3`, say. */
export function readLink(pid: number, link: string): string | undefined {
  try {
    return readlinkSync(`/proc/${pid}/${link}`);
  } catch {
    return undefined;
  }
}

/** The inode of the socket that a descriptor holds, if it holds one. */
export function socketAt(pid: number, fd: number): number | undefined {
  const link = readLink(pid, `fd/${fd}`);
  return link?.startsWith(SOCKET_LINK) ? Number(link.slice(SOCKET_LINK.length, -1)) : undefined;
}

/** The numbered entries of a folder, highest first. Throws where it may not be read or is gone. */
export function listNumbered(folder: string): number[] {
  return readdirSync(folder)
    .map(Number)
    .filter(Number.isInteger)
    .sort((a, b) => b - a);
}

export function openDescriptors(pid: number): number[] | 'forbidden' {
  try {
    return listNumbered(`/proc/${pid}/fd`);
  } catch (error) {
    return errorCode(error) === 'EACCES' ? 'forbidden' : [];
  }
}

let loadFile: number | undefined;

/** Asked for every new client, so the file stays open. */
export function lastStartedPid(): number {
  loadFile ??= tryOpen('/proc/loadavg');
  return loadFile === undefined ? 0 : Number(readFromStart(loadFile)?.split(' ')[4] ?? 0);
}

let ownStartTick: number | undefined;

/** Every process that starts from here on is after this moment, and none that already runs. */
export function currentMoment(): Moment {
  ownStartTick ??= readStat(process.pid)?.started.tick ?? 0;
  const sinceBoot = Math.round(Number.parseFloat(readSmall('/proc/uptime') ?? '0') * TICKS_PER_SECOND);
  // Some containers report their own uptime, while start times still count from the machine's boot.
  const byOwnAge = ownStartTick + Math.floor(process.uptime() * TICKS_PER_SECOND);
  return { tick: Math.max(sinceBoot, byOwnAge), pid: lastStartedPid() };
}

export function isAfter(a: Moment, b: Moment): boolean {
  return a.tick === b.tick ? a.pid > b.pid : a.tick > b.tick;
}

// readFileSync costs three times as much on files that report no size, and finding a process reads several.
function readSmall(path: string): string | undefined {
  const fd = tryOpen(path);
  if (fd === undefined) return undefined;
  const text = readFromStart(fd);
  closeSync(fd);
  return text;
}

function tryOpen(path: string): number | undefined {
  try {
    return openSync(path, 'r');
  } catch {
    return undefined;
  }
}

function readFromStart(fd: number): string | undefined {
  try {
    return buffer.toString('utf8', 0, readSync(fd, buffer, 0, buffer.length, 0));
  } catch {
    return undefined;
  }
}
