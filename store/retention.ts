import { rmSync, statSync } from 'node:fs';
import { RunReader } from './reader.ts';
import { listRunFiles, type RunFile, withCompanions } from './run-files.ts';
import type { Writer } from './write/writer.ts';

export interface Retention {
  maxAgeMs: number;
  maxBytes: number;
}

const SURVEY_MS = 60_000;
/** The store is also surveyed whenever this run has grown by this share of the limit. */
const SURVEY_GROWTH = 0.02;
/** Trimming goes this far below the limit, so that it is not needed again with the next batch. */
const TRIM_TO = 0.9;

interface Neighbour extends RunFile {
  bytes: number;
  writtenAt: number;
}

/**
 * Keeps the store within its limits. Other runs go whole or not at all, oldest first. The current run gives up its
 * oldest events but keeps its sums, and does so before it takes more than half the store from the others: a flood
 * must not be able to wipe out the record of earlier runs.
 */
export class Keeper {
  readonly #directory: string;
  readonly #ownPath: string;
  readonly #limits: Retention;
  readonly #tell: (message: string) => void;
  #surveyedAt = 0;
  #bytesAtSurvey = 0;
  #allowance = Number.POSITIVE_INFINITY;
  #hasTrimmed = false;

  constructor(directory: string, ownPath: string, limits: Retention, tell: (message: string) => void) {
    this.#directory = directory;
    this.#ownPath = ownPath;
    this.#limits = limits;
    this.#tell = tell;
  }

  tidy(writer: Writer, now = Date.now()): void {
    const { bytes } = writer;
    this.survey(bytes, now);
    const excess = bytes > this.#allowance ? { share: 1 - (this.#allowance * TRIM_TO) / bytes } : undefined;
    const trimmed = writer.trim(excess ?? { before: Math.max(0, now - this.#limits.maxAgeMs) });
    if (trimmed > 0 && !this.#hasTrimmed) {
      this.#hasTrimmed = true;
      const flag = excess ? '--keep-size' : '--keep-for';
      this.#tell(
        `This run's oldest events are being removed to stay within ${flag}. Its totals and findings stay whole.`,
      );
    }
  }

  /** Removes the other runs that are past the limits. It writes nothing, so it also works on a full disk. */
  survey(ownBytes = this.#bytesAtSurvey, now = Date.now()): void {
    const hasGrown = ownBytes - this.#bytesAtSurvey >= this.#limits.maxBytes * SURVEY_GROWTH;
    if (now - this.#surveyedAt < SURVEY_MS && !hasGrown) return;
    this.#surveyedAt = now;
    this.#bytesAtSurvey = ownBytes;
    this.#allowance = this.#removeOldRuns(ownBytes, now);
  }

  /** Returns how many bytes the current run may take. */
  #removeOldRuns(ownBytes: number, now: number): number {
    const { maxAgeMs, maxBytes } = this.#limits;
    const neighbours = listRunFiles(this.#directory)
      .filter(({ path }) => path !== this.#ownPath)
      .map(measure)
      .sort((a, b) => a.writtenAt - b.writtenAt);
    const roomForOthers = maxBytes - Math.min(ownBytes, maxBytes / 2);
    let othersBytes = neighbours.reduce((sum, { bytes }) => sum + bytes, 0);
    let liveRuns = 1;
    let removed = 0;
    for (const neighbour of neighbours) {
      if (othersBytes <= roomForOthers && now - neighbour.writtenAt <= maxAgeMs) break;
      const standing = standingOf(neighbour);
      if (standing === 'live') liveRuns++;
      else othersBytes -= neighbour.bytes;
      if (standing !== 'over') continue;
      for (const path of withCompanions(neighbour.path)) rmSync(path, { force: true });
      removed++;
    }
    if (removed > 0) this.#tell(`Removed ${removed} old ${removed === 1 ? 'run' : 'runs'} (--keep-for, --keep-size).`);
    return Math.max(maxBytes - othersBytes, maxBytes / Math.max(2, liveRuns));
  }
}

function measure(file: RunFile): Neighbour {
  const [main, log] = withCompanions(file.path).map((path) => statSync(path, { throwIfNoEntry: false }));
  const bytes = (main?.size ?? 0) + (log?.size ?? 0);
  return { ...file, bytes, writtenAt: Math.max(main?.mtimeMs ?? 0, log?.size ? log.mtimeMs : 0) };
}

/** A file that cannot be read may be damaged evidence, or a later release's. It is never removed. */
function standingOf(file: RunFile): 'live' | 'over' | 'unreadable' {
  try {
    return RunReader.read(file, (reader) => reader.isOver()) ? 'over' : 'live';
  } catch {
    return 'unreadable';
  }
}
