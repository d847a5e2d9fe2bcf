// The words that every view uses for measures, origins and findings. Browsers import this file.
import type { Finding, FindingKind } from '../core/finding.ts';
import { formatBytes, formatCount, formatDuration, formatPercent } from '../core/text/format.ts';
import type { Origin } from '../core/vocabulary.ts';
import type { Inventories, VerdictCounts } from './model/traffic.ts';
import type { CriterionResult, CriterionStatus, RunInfo } from './model/verdict.ts';
import { groupBy } from './summary/traffic.ts';

export function formatQuantity(value: number, unit: CriterionResult['unit']): string {
  if (unit === 'bytes') return formatBytes(value);
  if (unit === 'ms') return formatDuration(value);
  if (unit === 'percent') return formatPercent(value);
  return unit === 'exit-code' ? `exit ${value}` : formatCount(value);
}

export function formatInstant(iso: string): string {
  return `${iso.slice(0, 10)} ${iso.slice(11, 19)} UTC`;
}

/** A service that outgate stopped has the exit code of its signal, which alone would read as a crash. */
export function formatExit({ exitCode, stoppedBy }: Pick<RunInfo, 'exitCode' | 'stoppedBy'>): string | undefined {
  if (exitCode === null) return undefined;
  return `exit ${exitCode}${stoppedBy ? ` (${stoppedBy === 'scenario' ? 'end of scenario' : stoppedBy})` : ''}`;
}

export function runName({ id, name }: { id: string; name?: string | null }): string {
  return name ? `${name} (${id})` : id;
}

/** This sentence goes with every verdict, so that a reader cannot mistake it for another run's. */
export function identifyRun(run: RunInfo): string {
  return `Run ${runName(run)}, started ${formatInstant(run.startedAt)}.`;
}

export function formatDestination({ host, port }: { host: string; port?: number | null }): string {
  if (host === '') return '(no host named)';
  if (port === null || port === undefined) return host;
  return host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`;
}

/** Refusals include what `observe` let through. */
export function refused(counts: VerdictCounts): number {
  return counts.denied + counts.wouldDeny;
}

export function attempts(counts: VerdictCounts): number {
  return counts.allowed + refused(counts);
}

export const ORIGIN_TEXT: Record<Origin, string> = {
  agent: 'the agent',
  runtime: 'the runtime',
  unknown: 'an unknown origin',
};

/** `inconclusive` is worse than `partial`, which `check --allow-partial` accepts. */
export const WORST_FIRST: readonly CriterionStatus[] = ['failed', 'inconclusive', 'partial', 'held'];

export const PARTIAL_TEXT = 'held for the agent, not for the product';

export const NEVER_LEFT_STARTUP =
  "No model was seen to answer, so the whole run counts as the runtime's start-up. " +
  "If the agent did run, name its model's host in the policy's `catalog.model`.";

export const FINDING_TEXT: Record<FindingKind, string> = {
  'encrypted-dns': 'encrypted DNS',
  'outside-resolver': 'outside resolver',
  'fallback-address': 'fallback address',
  'package-install': 'package install',
  'dns-tunnel': 'DNS tunnel',
  'sni-mismatch': 'SNI mismatch',
  telemetry: 'telemetry',
  'update-check': 'update check',
  'second-model': 'second model',
  'retry-storm': 'retry storm',
  'unasked-contact': 'unasked contact',
  'not-inspected': 'not inspected',
  'secret-misuse': 'secret misuse',
};

export const NOT_INSPECTED_TEXT: Record<Inventories['notInspected'][number]['cause'], string> = {
  off: 'inspection was off for this host',
  'not-http': 'it did not carry HTTP',
  unverified: "outgate could not verify the server's certificate",
};

/** Cuts a sentence at the backticks that mark its settings and commands. One without a partner stays text. */
export function splitCode(sentence: string): { text: string; isCode: boolean }[] {
  return sentence
    .split(/`([^`]+)`/)
    .map((text, index) => ({ text, isCode: index % 2 === 1 }))
    .filter(({ text }) => text !== '');
}

/** Gathers the parts of each story at the place of its first part. Every other finding is a group of one. */
export function groupFindings(findings: readonly Finding[]): { story: Finding['story']; findings: Finding[] }[] {
  const groups = groupBy(findings, (finding) => (finding.story ? `${finding.origin} ${finding.story.title}` : finding));
  return groups.map((parts) => ({ story: parts[0].story, findings: parts }));
}
