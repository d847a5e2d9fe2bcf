import type { FindingKind } from '../../core/finding.ts';
import type { Run, StoredCriteria } from '../../core/run.ts';
import type { Category, Origin } from '../../core/vocabulary.ts';
import type { CriterionResult } from '../model/verdict.ts';

interface MeasureInfo {
  unit: Exclude<CriterionResult['unit'], 'exit-code'>;
  subject: string;
  /** The keys by which a criterion may narrow it. Only measures of traffic have any. */
  narrowedBy: readonly ('kind' | 'origin' | 'category' | 'host')[];
}

const TRAFFIC_KEYS = ['origin', 'category', 'host'] as const;

export const MEASURES = {
  denied: { unit: 'count', subject: 'refusals', narrowedBy: TRAFFIC_KEYS },
  findings: { unit: 'count', subject: 'findings', narrowedBy: ['kind', ...TRAFFIC_KEYS] },
  'bytes-sent': { unit: 'bytes', subject: 'bytes sent', narrowedBy: TRAFFIC_KEYS },
  'first-model-call': { unit: 'ms', subject: 'time to the first model call', narrowedBy: [] },
  'model-replies': { unit: 'count', subject: 'model replies', narrowedBy: [] },
  'turn-time': { unit: 'ms', subject: 'the slowest turn', narrowedBy: [] },
  tokens: { unit: 'count', subject: 'tokens', narrowedBy: [] },
  'idle-memory': { unit: 'bytes', subject: 'memory at rest', narrowedBy: [] },
  'peak-memory': { unit: 'bytes', subject: 'peak memory', narrowedBy: [] },
  'peak-cpu': { unit: 'percent', subject: 'peak CPU', narrowedBy: [] },
} as const satisfies Record<string, MeasureInfo>;
export type Measure = keyof typeof MEASURES;

/** Bounds on something that outgate measures. It has `min`, `max` or both, in the measure's unit. */
export interface MeasureCriterion {
  name: string;
  measure: Measure;
  min?: number;
  max?: number;
  kind?: FindingKind;
  origin?: Origin;
  category?: Category;
  /** Canonical: `name`, `*.name`, `.name` or an address. */
  host?: string;
}

/** A shell command that must exit 0. */
export interface CommandCriterion {
  name: string;
  command: string;
  timeoutMs: number;
  /** How long a scenario's step may take. It is shorter than `timeoutMs`, so that a slow step is still measured. */
  maxMs?: number;
}

export type Criterion = MeasureCriterion | CommandCriterion;

export type CommandResult = NonNullable<Run['commandResults']>[number];

/** `run --criteria` stores the name and the masked text before its command starts. */
export interface CriteriaFile extends Required<StoredCriteria> {
  /** The endings of the command that count as having done its work. */
  exitCodes: number[];
  criteria: Criterion[];
  /** What `run` does, in order, while the command runs. */
  scenario: (CommandCriterion | 'restart')[];
}

/** Criteria that were given after the run, with the results of their commands if those were run. */
export interface SuppliedCriteria extends CriteriaFile {
  commandResults?: CommandResult[];
}

export const DEFAULT_EXIT_CODES = [0];

export function storedForm({ file, text, digest }: CriteriaFile): StoredCriteria {
  return { file, text, digest };
}

export function stepsOf({ scenario }: CriteriaFile): CommandCriterion[] {
  return scenario.filter((step) => step !== 'restart');
}
