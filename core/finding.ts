import type { Origin } from './vocabulary.ts';

export const FINDING_KINDS = [
  'encrypted-dns',
  'outside-resolver',
  'fallback-address',
  'package-install',
  'dns-tunnel',
  'sni-mismatch',
  'telemetry',
  'update-check',
  'second-model',
  'retry-storm',
  'unasked-contact',
  'not-inspected',
  'secret-misuse',
] as const;
export type FindingKind = (typeof FINDING_KINDS)[number];

export type Severity = 'high' | 'medium' | 'low';

/** Events of one kind and origin, told as one sentence. */
export interface Finding {
  /** Stable within a run while the finding grows, and alike across runs for the same behaviour. */
  key: string;
  kind: FindingKind;
  origin: Origin;
  severity: Severity;
  /** Events behind it, and how many of those were let through. */
  count: number;
  passed: number;
  hosts: string[];
  /** Plain text. Backticks mark settings and commands; the rest may hold what the agent wrote. */
  summary: string;
  fix: string;
  /** ISO 8601. */
  firstAt: string;
  lastAt: string;
  /** How the origin is known, and what shows the behaviour. */
  evidence: string[];
  /** The settings that turn it off, where the runtime's profile knows them. */
  offSwitches?: string[];
  packages?: string[];
  /** Where a host is needed for other work, the paths on it that this finding is about, as a policy writes them. */
  paths?: { host: string; path: string }[];
  startup?: boolean;
  /** The command was started more than once, and this happened each time. */
  everyStart?: boolean;
  /** A retry storm: the time from the first try to the last, summed over its bursts. */
  costMs?: number;
  /** Findings that are parts of one story carry the same title and summary, and are shown together. */
  story?: { title: string; summary: string };
}
