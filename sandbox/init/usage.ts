import { readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { isDeepStrictEqual } from 'node:util';
import { TICKS_PER_SECOND } from '../../linux/proc.ts';
import { ifThere } from '../paths.ts';
import type { Usage } from '../protocol.ts';
import type { Resources } from './spawn.ts';

const SAMPLE_INTERVAL_MS = 100;
/** A sample walks every page table of the tree. The pause after it keeps that to a fiftieth of one core. */
const PAUSE_PER_COST = 50;
/** Peak CPU is measured over this long, and a mean is reported this often. */
const WINDOW_MS = 1000;
const TICK_MS = 1000 / TICKS_PER_SECOND;

/** Empty where the process has ended, or has closed its details to others. */
function readProc(pid: number, file: string): string {
  return ifThere(() => readFileSync(`/proc/${pid}/${file}`, 'latin1')) ?? '';
}

/** The fields of /proc/PID/stat that follow the program's name. */
export function statFields(pid: number): number[] {
  const stat = readProc(pid, 'stat');
  return stat
    .slice(stat.lastIndexOf(')') + 2)
    .split(' ')
    .map(Number);
}

function kibibytes(text: string, field: string): number | undefined {
  const digits = new RegExp(`^${field}:\\s+(\\d+)`, 'm').exec(text)?.[1];
  return digits === undefined ? undefined : Number(digits);
}

/** The user and system time of a process, and of the children that it has waited for. */
function cpuMs(pid: number): number {
  return statFields(pid)
    .slice(11, 15)
    .reduce((sum, ticks) => sum + ticks * TICK_MS, 0);
}

interface Sample {
  at: number;
  /** Since the start. */
  cpuMs: number;
  memoryBytes: number;
}

function cpuPercent(from: Sample, to: Sample, shortestMs: number): number {
  const percent = (100 * (to.cpuMs - from.cpuMs)) / Math.max(to.at - from.at, shortestMs);
  return Math.min(Math.round(percent), 100 * availableParallelism());
}

/** Measures one start of the command. It reports when a peak rises, and once a second with the means. */
export class UsageMeter {
  readonly #listProcesses: () => number[];
  readonly #report: (usage: Usage) => void;
  #latest: Sample = { at: performance.now(), cpuMs: 0, memoryBytes: 0 };
  /** The samples of the last second, and the one before them. */
  readonly #window = [this.#latest];
  #lastReported = this.#latest;
  #peak = { peakMemoryBytes: 0, peakCpuPercent: 0 };
  readonly #ended: Resources = { cpuMs: 0, peakKibibytes: 0 };
  #timer = setTimeout(() => this.#sampleRepeatedly());

  constructor(listProcesses: () => number[], report: (usage: Usage) => void) {
    this.#listProcesses = listProcesses;
    this.#report = report;
  }

  /** Counts a process that the init has reaped. Its peak size catches a spike between two samples. */
  addEnded({ cpuMs, peakKibibytes }: Resources): void {
    this.#ended.cpuMs += cpuMs;
    // Until its exec the command had the init's memory, and the kernel counts that as the command's.
    const isOwn = peakKibibytes > (kibibytes(readProc(process.pid, 'status'), 'VmHWM') ?? 0);
    if (isOwn) this.#ended.peakKibibytes = Math.max(this.#ended.peakKibibytes, peakKibibytes);
  }

  stop(): void {
    clearTimeout(this.#timer);
    // The mean is taken first, since the command has no memory left to sample.
    const mean = this.#takeMean();
    this.#sample();
    this.#report({ ...this.#peak, mean });
  }

  #sampleRepeatedly(): void {
    const before = process.cpuUsage();
    const peak = this.#peak;
    this.#sample();
    if (this.#latest.at - this.#lastReported.at >= WINDOW_MS) this.#report({ ...this.#peak, mean: this.#takeMean() });
    else if (!isDeepStrictEqual(peak, this.#peak)) this.#report(this.#peak);
    const { user, system } = process.cpuUsage(before);
    const pause = Math.max(SAMPLE_INTERVAL_MS, ((user + system) / 1000) * PAUSE_PER_COST);
    this.#timer = setTimeout(() => this.#sampleRepeatedly(), Math.min(pause, WINDOW_MS));
  }

  #takeMean(): Usage['mean'] {
    const since = this.#lastReported;
    // A command that has ended and is not yet reaped has no memory, which says nothing of what it needed.
    const samples = this.#window.filter(({ at, memoryBytes }) => at > since.at && memoryBytes > 0);
    this.#lastReported = this.#latest;
    if (samples.length === 0) return undefined;
    return {
      memoryBytes: Math.round(samples.reduce((sum, { memoryBytes }) => sum + memoryBytes, 0) / samples.length),
      cpuPercent: cpuPercent(since, this.#latest, SAMPLE_INTERVAL_MS),
    };
  }

  #sample(): void {
    let [used, proportional, largest, largestEver] = [this.#ended.cpuMs, 0, 0, this.#ended.peakKibibytes];
    for (const pid of this.#listProcesses()) {
      const status = readProc(pid, 'status');
      const resident = kibibytes(status, 'VmRSS') ?? 0;
      used += cpuMs(pid);
      proportional += kibibytes(readProc(pid, 'smaps_rollup'), 'Pss') ?? resident;
      largest = Math.max(largest, resident);
      largestEver = Math.max(largestEver, kibibytes(status, 'VmHWM') ?? 0);
    }
    // Proportional sizes count a shared page once, but shrink when a program outside maps the same files.
    const memory = Math.max(proportional, largest);
    // A child that is reaped in the middle of a sample is missed by it, and the total must not run backwards.
    const now = { at: performance.now(), cpuMs: Math.max(used, this.#latest.cpuMs), memoryBytes: memory * 1024 };
    this.#latest = now;
    this.#window.push(now);
    while (now.at - (this.#window[1]?.at ?? now.at) >= WINDOW_MS) this.#window.shift();
    this.#peak = {
      peakMemoryBytes: Math.max(this.#peak.peakMemoryBytes, now.memoryBytes, largestEver * 1024),
      peakCpuPercent: Math.max(this.#peak.peakCpuPercent, cpuPercent(this.#window[0] ?? now, now, WINDOW_MS)),
    };
  }
}
