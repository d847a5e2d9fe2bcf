// What the evidence shows for one limit, before any judgement.
import type { Origin } from '../../core/vocabulary.ts';
import { perOrigin } from '../../core/vocabulary.ts';
import { coversHost } from '../covers-host.ts';
import { FINDING_TEXT, ORIGIN_TEXT } from '../wording.ts';
import type { Limit } from './criterion.ts';
import type { RunEvidence, TrafficCount } from './evidence.ts';
import type { FindingEvidence } from './finding-evidence.ts';

export type OriginCounts = Record<Origin, number>;

export type Reading =
  /** `atMost` is given where the record sets only bounds on a count. */
  | { byOrigin: OriginCounts; atMost?: OriginCounts }
  | { value: number }
  /** Why the measure was not taken. */
  | { missing: string };

function sumByOrigin<Item extends { origin: Origin }>(items: Item[], amount: (item: Item) => number): OriginCounts {
  const byOrigin = perOrigin(() => 0);
  for (const item of items) byOrigin[item.origin] += amount(item);
  return byOrigin;
}

/** Nothing where the store cannot say. */
function trafficWithin({ category, host }: Limit, evidence: RunEvidence): TrafficCount[] | undefined {
  const rows =
    host === undefined ? evidence.traffic : evidence.trafficByHost.find((entry) => entry.host === host)?.traffic;
  return rows?.filter((row) => category === undefined || row.category === category);
}

function readTraffic(limit: Limit, evidence: RunEvidence): Reading {
  const rows = trafficWithin(limit, evidence);
  if (!rows) return { missing: 'the store no longer tells that host from others' };
  return { byOrigin: sumByOrigin(rows, (row) => (limit.measure === 'denied' ? row.refused : row.bytesSent)) };
}

/** A tunnel's finding lists only the parent of its names. */
function patternsOf({ kind, hosts }: FindingEvidence): string[] {
  return kind === 'dns-tunnel' ? hosts.flatMap((parent) => [parent, `*.${parent}`]) : hosts;
}

function readFindings(limit: Limit, evidence: RunEvidence): Reading {
  const { kind, category, host } = limit;
  const traffic = trafficWithin(limit, evidence);
  const matches = (finding: FindingEvidence): boolean =>
    (category === undefined || finding.categories.includes(category)) &&
    (host === undefined || patternsOf(finding).some((name) => coversHost(host, name)));
  const mayMatch = (finding: FindingEvidence): boolean =>
    (finding.isCutShort || (host !== undefined && patternsOf(finding).some((names) => coversHost(names, host)))) &&
    (traffic?.some(({ origin }) => origin === finding.origin) ?? true);
  const ofKind = evidence.findings.filter((finding) => kind === undefined || finding.kind === kind);
  return {
    byOrigin: sumByOrigin(ofKind.filter(matches), () => 1),
    atMost: sumByOrigin(
      ofKind.filter((finding) => matches(finding) || mayMatch(finding)),
      ({ isShared }) => (isShared ? Infinity : 1),
    ),
  };
}

export function read(limit: Limit, evidence: RunEvidence): Reading {
  const { run, firstModelCallAt } = evidence;
  const peak = (value: number | null): Reading =>
    value === null ? { missing: 'only `outgate run` measures it, and this run has no figure' } : { value };
  switch (limit.measure) {
    case 'denied':
    case 'bytes-sent':
      return readTraffic(limit, evidence);
    case 'findings':
      return readFindings(limit, evidence);
    case 'first-model-call':
      return firstModelCallAt
        ? { value: Date.parse(firstModelCallAt) - Date.parse(run.startedAt) }
        : { missing: "no model call was seen. A model host of your own must be named in the policy's `catalog.model`" };
    case 'peak-memory':
      return peak(run.peakMemoryBytes);
    case 'peak-cpu':
      return peak(run.peakCpuPercent);
  }
}

/** "refusals of the agent toward pypi.org" */
export function subjectOf({ measure, kind, origin, category, host }: Limit): string {
  const what = {
    denied: 'refusals',
    findings: kind ? `${FINDING_TEXT[kind]} findings` : 'findings',
    'bytes-sent': 'bytes sent',
    'first-model-call': 'time to the first model call',
    'peak-memory': 'peak memory',
    'peak-cpu': 'peak CPU',
  }[measure];
  const whose = origin && `${measure === 'bytes-sent' ? 'by' : 'of'} ${ORIGIN_TEXT[origin]}`;
  return [what, whose, category && `in the category ${category}`, host && `toward ${host}`].filter(Boolean).join(' ');
}
