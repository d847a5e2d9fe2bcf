import { statfsSync, statSync } from 'node:fs';
import { type ClockReading, readClocks, unprovenTime } from '../../core/clock.ts';
import { formatBytes, formatList, plural } from '../../core/text/format.ts';
import { RunReader } from '../reader.ts';
import { listRunFiles, type RunFile, removeRun, withCompanions } from '../run-files.ts';
import type { Writer } from './writer.ts';

/** The limits that the user set. One that is left out has its default, which spares runs with a name or criteria. */
export interface RetentionLimits {
  maxAgeMs?: number;
  maxBytes?: number;
}

const DEFAULTS = { maxAgeMs: 30 * 86_400_000, maxBytes: 1e9 };
const SURVEY_MS = 60_000;
/** The store is also surveyed whenever this run has grown by this share of the limit. */
const SURVEY_GROWTH = 0.02;
/** Trimming goes this far below the limit, so that it is not needed again with the next batch. */
const TRIM_TO = 0.9;

interface MeasuredFile extends RunFile {
  bytes: number;
  /** By the wall clock. */
  ageMs: number;
}

interface RunStatus {
  /** A file that cannot be read may be damaged evidence, or a later release's. It is never removed. */
  state: 'live' | 'over' | 'unreadable';
  isKept?: boolean;
  name?: string;
  heartbeat?: ClockReading;
}

type OtherRun = MeasuredFile & RunStatus;

/**
 * Keeps the store within its limits. Other runs go whole or not at all, oldest first. The current run gives up its
 * oldest events but keeps its sums, and does so before it takes more than half the store from the others: a flood
 * must not be able to wipe out the record of earlier runs.
 */
export class Retention {
  readonly #directory: string;
  readonly #ownPath: string;
  readonly #asked: RetentionLimits;
  readonly #maxAgeMs: number;
  readonly #maxBytes: number;
  readonly #notify: (message: string) => void;
  readonly #finishedRuns = new Map<string, RunStatus>();
  readonly #notified = new Set<'trimmed' | 'full'>();
  #surveyedAt = Number.NEGATIVE_INFINITY;
  #bytesAtSurvey = 0;
  #allowance = Number.POSITIVE_INFINITY;

  constructor(directory: string, ownPath: string, limits: RetentionLimits, notify: (message: string) => void) {
    this.#directory = directory;
    this.#ownPath = ownPath;
    this.#asked = limits;
    this.#maxAgeMs = limits.maxAgeMs ?? DEFAULTS.maxAgeMs;
    this.#maxBytes = limits.maxBytes ?? DEFAULTS.maxBytes;
    this.#notify = notify;
  }

  /** `now` is on the clock of the run's own events. */
  apply(writer: Writer, now: number): void {
    const { bytes, isKept } = writer;
    this.survey(bytes);
    // A kept run still may not outgrow the space that is left, since otherwise an agent could fill the disk.
    const [allowance, limit] =
      isKept && this.#asked.maxBytes === undefined
        ? [Math.max(this.#maxBytes, freeBytes(this.#directory)), 'the free space on its disk']
        : [this.#allowance, '--keep-size'];
    if (bytes > allowance) this.#trimmed(writer.trim({ share: 1 - (allowance * TRIM_TO) / bytes }), limit);
    else if (this.#mayExpire({ isKept })) this.#trimmed(writer.trim({ before: now - this.#maxAgeMs }), '--keep-for');
  }

  /** Removes the other runs that are past the limits. It writes nothing, so it also works on a full disk. */
  survey(ownBytes = this.#bytesAtSurvey): void {
    const hasGrown = ownBytes - this.#bytesAtSurvey >= this.#maxBytes * SURVEY_GROWTH;
    if (performance.now() - this.#surveyedAt < SURVEY_MS && !hasGrown) return;
    this.#surveyedAt = performance.now();
    this.#bytesAtSurvey = ownBytes;

    const files = listRunFiles(this.#directory)
      .filter(({ path }) => path !== this.#ownPath)
      .map(measure);
    // Most surveys find nothing to do, and then open only the files that look old.
    const isDue =
      totalBytes(files) + ownBytes > this.#maxBytes ||
      files.some((file) => file.ageMs > this.#maxAgeMs && this.#isExpired({ ...file, ...this.#statusOf(file) }));
    const left = isDue ? this.#removeRuns(files, ownBytes) : files;
    const liveRuns = 1 + left.filter((run) => 'state' in run && run.state === 'live').length;
    this.#allowance = Math.max(this.#maxBytes - totalBytes(left), this.#maxBytes / Math.max(2, liveRuns));
  }

  /** Returns the runs that are left. */
  #removeRuns(files: MeasuredFile[], ownBytes: number): OtherRun[] {
    const runs = oldestFirstByProvenAge(files.map((file) => ({ ...file, ...this.#statusOf(file) })));
    const expired = runs.filter((run) => this.#isExpired(run));
    this.#remove(expired, '--keep-for');

    const recent = runs.filter((run) => !expired.includes(run));
    const surplus = this.#surplusOf(recent, ownBytes);
    this.#remove(surplus, '--keep-size');

    const left = recent.filter((run) => !surplus.includes(run));
    const keptBytes = totalBytes(left.filter(({ isKept }) => isKept));
    if (keptBytes > this.#maxBytes / 2 && totalBytes(left) + ownBytes > this.#maxBytes) {
      this.#notifyOnce(
        'full',
        `The store is over its limit of ${formatBytes(this.#maxBytes)}, since runs with a name or criteria take ${formatBytes(keptBytes)} and are kept. Remove some with \`outgate runs --delete RUN\`, or set --keep-size.`,
      );
    }
    return left;
  }

  /** The runs that have to go for the store to fit. Those that cannot go count for at most half of the limit. */
  #surplusOf(oldestFirst: OtherRun[], ownBytes: number): OtherRun[] {
    const over = oldestFirst.filter(({ state }) => state === 'over');
    const kept = this.#asked.maxBytes === undefined ? [] : over.filter(({ isKept }) => isKept);
    const removable = [...over.filter(({ isKept }) => !isKept), ...kept];
    const fixedBytes = ownBytes + totalBytes(oldestFirst) - totalBytes(removable);
    let excess = totalBytes(removable) + Math.min(fixedBytes, this.#maxBytes / 2) - this.#maxBytes;
    const surplus: OtherRun[] = [];
    for (const run of removable) {
      if (excess <= 0) break;
      surplus.push(run);
      excess -= run.bytes;
    }
    return surplus;
  }

  #remove(runs: OtherRun[], flag: string): void {
    const removed: string[] = [];
    try {
      for (const run of runs) {
        removeRun(run);
        this.#finishedRuns.delete(run.path);
        removed.push(run.name === undefined ? run.id : `${run.id} (${run.name})`);
      }
    } finally {
      const runCount = plural(removed.length, 'old run');
      if (removed.length > 0) this.#notify(`Removed ${runCount} to stay within ${flag}: ${formatList(removed)}.`);
    }
  }

  #mayExpire({ isKept }: Pick<RunStatus, 'isKept'>): boolean {
    return !isKept || this.#asked.maxAgeMs !== undefined;
  }

  #isExpired(run: OtherRun): boolean {
    return run.state === 'over' && run.ageMs > this.#maxAgeMs && this.#mayExpire(run);
  }

  #statusOf(file: RunFile): RunStatus {
    const status = this.#finishedRuns.get(file.path) ?? readStatus(file);
    if (status.state === 'over') this.#finishedRuns.set(file.path, status);
    return status;
  }

  #trimmed(count: number, limit: string): void {
    if (count === 0) return;
    this.#notifyOnce(
      'trimmed',
      `This run's oldest events are being removed to stay within ${limit}. Its totals and findings stay whole.`,
    );
  }

  #notifyOnce(topic: 'trimmed' | 'full', message: string): void {
    if (!this.#notified.has(topic)) this.#notify(message);
    this.#notified.add(topic);
  }
}

function freeBytes(directory: string): number {
  try {
    const { bavail, bsize } = statfsSync(directory);
    return bavail * bsize;
  } catch {
    // The next write meets the same trouble, and reports it.
    return 0;
  }
}

function totalBytes(files: MeasuredFile[]): number {
  return files.reduce((sum, { bytes }) => sum + bytes, 0);
}

function measure(file: RunFile): MeasuredFile {
  const [main, log] = withCompanions(file.path).map((path) => statSync(path, { throwIfNoEntry: false }));
  const writtenAt = Math.max(main?.mtimeMs ?? 0, log?.size ? log.mtimeMs : 0);
  return { ...file, bytes: (main?.size ?? 0) + (log?.size ?? 0), ageMs: Date.now() - writtenAt };
}

function readStatus(file: RunFile): RunStatus {
  try {
    return RunReader.read(file, (reader) => {
      const { name, criteria } = reader.run();
      const isKept = name !== undefined || criteria !== undefined;
      return { state: reader.isOver() ? 'over' : 'live', isKept, name, heartbeat: reader.heartbeat() };
    });
  } catch {
    return { state: 'unreadable' };
  }
}

/** A step of the wall clock would age or reorder the runs, so each age is corrected by the steps that came after it. */
function oldestFirstByProvenAge(newestFirst: OtherRun[]): OtherRun[] {
  let later = readClocks();
  let unproven = 0;
  const corrected = newestFirst.map((run) => {
    if (run.heartbeat) unproven += unprovenTime(run.heartbeat, later);
    later = run.heartbeat ?? later;
    return { run, ageMs: run.ageMs - unproven };
  });
  // A run expires only when it is old by both reckonings.
  return corrected
    .sort((a, b) => b.ageMs - a.ageMs)
    .map(({ run, ageMs }) => ({ ...run, ageMs: Math.min(run.ageMs, ageMs) }));
}
