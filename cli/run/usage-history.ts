import type { RunPatch, UsageSample } from '../../core/run.ts';
import type { Usage } from '../../sandbox/protocol.ts';

/** Enough for a picture, and small enough to be stored again with each new sample. */
const MOST_SAMPLES = 600;

function merged(samples: readonly UsageSample[]): UsageSample {
  const mean = (key: keyof UsageSample) =>
    Math.round(samples.reduce((sum, each) => sum + each[key], 0) / samples.length);
  return { atMs: samples.at(-1)?.atMs ?? 0, memoryBytes: mean('memoryBytes'), cpuPercent: mean('cpuPercent') };
}

/** The peaks over every start of the command, and its samples, which are merged in pairs whenever they reach the limit. */
export class UsageHistory {
  #peakMemoryBytes = 0;
  #peakCpuPercent = 0;
  #samples: UsageSample[] = [];
  #pending: UsageSample[] = [];
  #reportsPerSample = 1;

  /** Returns what to record. */
  add({ peakMemoryBytes, peakCpuPercent, mean }: Usage, atMs: number): RunPatch {
    this.#peakMemoryBytes = Math.max(this.#peakMemoryBytes, peakMemoryBytes);
    this.#peakCpuPercent = Math.max(this.#peakCpuPercent, peakCpuPercent);
    const peaks = { peakMemoryBytes: this.#peakMemoryBytes, peakCpuPercent: this.#peakCpuPercent };
    if (!mean || this.#pending.push({ atMs, ...mean }) < this.#reportsPerSample) return peaks;

    const samples = [...this.#samples, merged(this.#pending.splice(0))];
    this.#samples = samples;
    if (samples.length === MOST_SAMPLES) {
      this.#samples = Array.from({ length: MOST_SAMPLES / 2 }, (_, pair) =>
        merged(samples.slice(pair * 2, pair * 2 + 2)),
      );
      this.#reportsPerSample *= 2;
    }
    return { ...peaks, usage: this.#samples };
  }
}
