import { randomBytes } from 'node:crypto';
import type { Mode, Origin } from './vocabulary.ts';

/** How a step of a scenario went. A step that never began has no result. */
export interface StepResult {
  name: string;
  command: string;
  /** Null where the step was cut short, or was ended by a signal. */
  exitCode: number | null;
  output: string;
  startedAt: string;
  durationMs: number;
  /** Why outgate ended the step: its time ran out, the command ended first, or outgate was signalled to stop. */
  cutShort?: 'timeout' | 'command-ended' | 'stopped';
}

/** The mean memory and CPU of the command's processes since the sample before. 100 is one core. */
export interface UsageSample {
  /** Since the run's `startedAt`. */
  atMs: number;
  memoryBytes: number;
  cpuPercent: number;
}

/** A criteria file with its secrets masked. `digest` is of the original, and is absent where `text` is that. */
export interface StoredCriteria {
  file: string;
  text: string;
  digest?: string;
}

/** What one `serve` or `run` records about itself. Times are ISO 8601. */
export interface RunFacts {
  id: string;
  name?: string;
  kind: 'serve' | 'run';
  /** With its secrets masked. */
  command?: string;
  startedAt: string;
  endedAt?: string;
  exitCode?: number;
  /** The signal to outgate that ended the command, such as `SIGTERM`, or `scenario` after the last step. */
  stoppedBy?: string;
  /** When the command was started: once, and again at each `restart` of a scenario. */
  starts?: string[];
  /** True only in a sandbox. Otherwise the run saw just what chose to come through outgate. */
  isolated: boolean;
  mode: Mode;
  profile?: string;
  policyPath?: string;
  policyText?: string;
  /** Why the latest edit of the policy was rejected. It is empty again once an edit has loaded. */
  policyError?: string;
  /** The rules given with `--allow`. */
  allowRules?: string[];
  /** Where the proxy and the resolver listen, as `ADDR:PORT`. */
  proxy?: string;
  dns?: string;
  /** The proxy that outgate itself sends traffic through, as `HOST:PORT`. */
  parentProxy?: string;
  /** Whether the policy names a model host. A pass then needs an answer from a model. */
  namesModel?: boolean;
  /** What `outgate env` tells the clients of `serve`: the inspecting authority's file, and each secret's placeholder. */
  authorityFile?: string;
  placeholders?: Record<string, string>;
  /** A client's conversation began before this run saw it, so traffic labelled as start-up may have been a tool's. */
  missedStart?: boolean;
  processLookup?: boolean;
  /** The release of outgate that made the run. */
  version?: string;
  firstModelCallAt?: string;
  peakMemoryBytes?: number;
  /** 100 is one core. */
  peakCpuPercent?: number;
  /** Evenly spaced, and thinned as the run grows. */
  usage?: UsageSample[];
  /** The criteria file as it was before the command started, and how its commands went at the end. */
  criteria?: StoredCriteria;
  commandResults?: { name: string; command: string; exitCode: number | null; output: string }[];
  stepResults?: StepResult[];
  /** Attempts that outgate dropped undecided, on an internal error or for want of descriptors. They have no event. */
  attemptsDropped?: number;
  /** Sentences on what this run could not see. */
  notes?: string[];
}

export type RunPatch = Partial<Omit<RunFacts, 'id' | 'kind' | 'startedAt'>>;

/** `interrupted`: the process went away without closing its record, so its last second may be missing. */
export type RunState = 'live' | 'ended' | 'interrupted';

/** A run as the store gives it back. */
export interface Run extends Omit<RunFacts, 'policyText'> {
  state: RunState;
  /** The last time the run wrote anything. */
  lastSeenAt: string;
  notes: string[];
  /** Decisions that never reached the store. They are in no total. */
  eventsDropped: number;
  /** Decisions whose single events retention has removed, up to `trimmedUntil`. They are still in every total. */
  eventsTrimmed: number;
  trimmedUntil?: string;
  /** Model calls and tool calls that the store could not take or has removed. Left out where there are none. */
  callsDropped?: number;
}

export type Totals = Record<Origin, { allowed: number; denied: number; wouldDeny: number }>;

export function newRunId(): string {
  return randomBytes(6).toString('hex');
}
