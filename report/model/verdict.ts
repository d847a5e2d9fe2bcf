// A run and its grades.
import type { Mode, Origin } from '../../core/vocabulary.ts';

export interface RunInfo {
  id: string;
  name: string | null;
  kind: 'serve' | 'run';
  /** Null for `serve`. */
  command: string | null;
  startedAt: string;
  endedAt: string | null;
  exitCode: number | null;
  /** The signal to outgate that ended the command, or `scenario`. Null where the command ended by itself. */
  stoppedBy: string | null;
  isolated: boolean;
  eventsDropped: number;
  /** `interrupted`: outgate died without closing the run. */
  state: 'live' | 'ended' | 'interrupted';
  mode: Mode;
  profile: string | null;
  policy: string | null;
  parentProxy: string | null;
  peakMemoryBytes: number | null;
  peakCpuPercent: number | null;
}

export type CriterionStatus = 'held' | 'partial' | 'failed' | 'inconclusive';

export interface CriterionResult {
  name: string;
  status: CriterionStatus;
  /** In `unit`; null where the measure was not taken. For a command, its exit code; for a step, the time it took. */
  measured: number | null;
  /** Which of the criterion's bounds `threshold` is: the one that is broken, or else the nearer. */
  bound: 'min' | 'max';
  threshold: number;
  unit: 'count' | 'bytes' | 'ms' | 'percent' | 'exit-code';
  /** A pass within 10% of a threshold that is not zero. */
  narrow: boolean;
  /** Of a narrow pass: its distance from the threshold, in `unit`. */
  margin?: number;
  /** What was measured, in words: "refusals by the runtime". */
  subject: string;
  /** The result in one sentence. */
  explanation: string;
  byOrigin?: Record<Origin, number>;
  /** The end of what a command printed. */
  output?: string;
}

export interface RunVerdict {
  /** The worst status among the criteria, and never `held` for a run that proves no pass. Null with no criteria. */
  status: CriterionStatus | null;
  /** A few words: "Held for the agent, not for the product". */
  headline: string;
  /** A sentence or two on what was refused, and whose it was. */
  summary: string;
  /** The run has not ended. */
  soFar: boolean;
  /** The qualifications in a few words, to stand beside the grade: "exit code 1, not isolated". */
  caveat: string | null;
  /** Whether the record is as it was when the run ended, and the fingerprint of the key that sealed it. */
  seal: { state: 'sealed' | 'unsealed' | 'altered'; fingerprint: string | null };
  criteriaFixed: 'beforehand' | 'afterwards' | null;
  /** What must be read with the verdict: when the criteria were fixed, and what it does not cover. */
  qualifications: string[];
}

export interface Judgement {
  run: RunInfo;
  verdict: RunVerdict;
  criteria: CriterionResult[];
}
