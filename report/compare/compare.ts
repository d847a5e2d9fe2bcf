import { isIP } from 'node:net';
import type { Finding, FindingKind } from '../../core/finding.ts';
import { MAX_LISTED } from '../../findings/event-group.ts';
import type { CriteriaFile } from '../criteria/criterion.ts';
import type { ComparedRun } from '../model/comparison.ts';
import { judgeSummary } from '../report.ts';
import { readConversation, tokensOf } from '../summary/conversation.ts';
import { idleMemoryOf } from '../summary/idle-memory.ts';
import { RunSummary } from '../summary/summary.ts';
import { distinct, type RunRecord } from '../summary/traffic.ts';

/** The other kinds say how a host was tried, and may well be about one that the runtime needs. */
const UNASKED: FindingKind[] = [
  'package-install',
  'telemetry',
  'update-check',
  'second-model',
  'unasked-contact',
  'encrypted-dns',
  'fallback-address',
  'dns-tunnel',
];

/** A fallback address stands for a name that the runtime does need, and its finding lists both. */
function unaskedHostsOf({ kind, hosts }: Finding): string[] {
  return kind === 'fallback-address' ? hosts.filter((host) => isIP(host)) : hosts;
}

/** One column of a comparison. `criteria` stands in for the run's own; its commands count by their stored results. */
export function comparedRun(record: RunRecord, criteria?: CriteriaFile): ComparedRun {
  const summary = new RunSummary(record);
  const { totals, findings } = summary;
  const conversation = readConversation(record);
  const unasked = findings.filter(({ origin, kind }) => origin === 'runtime' && UNASKED.includes(kind));
  return {
    ...judgeSummary(summary, criteria),
    totals,
    findings,
    unaskedHosts: distinct(unasked.flatMap(unaskedHostsOf)),
    hasMoreUnaskedHosts: unasked.some(({ hosts }) => hosts.length >= MAX_LISTED),
    tokens: tokensOf(conversation.calls),
    idleMemoryBytes: idleMemoryOf(record.run(), conversation),
  };
}
