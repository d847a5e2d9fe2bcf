// What the evidence shows for one measure, before any grading.
import type { FindingKind } from '../../core/finding.ts';
import { type Origin, perOrigin } from '../../core/vocabulary.ts';
import { coversHost } from '../hosts.ts';
import { FINDING_TEXT, ORIGIN_TEXT } from '../wording.ts';
import { MEASURES, type MeasureCriterion } from './criterion.ts';
import type { FindingEvidence, RunEvidence, TrafficCount } from './evidence.ts';

export type OriginCounts = Record<Origin, number>;

/** A higher count that the record does not rule out, and why. */
interface UpperBound {
  counts: OriginCounts;
  cause: string;
}

export type Measurement =
  | { byOrigin: OriginCounts; upperBounds: UpperBound[] }
  | { value: number }
  /** Why the measure was not taken. */
  | { missing: string };

/** Only a catalogue or a profile tells these kinds, so a contact that neither knows may be any of them. */
const KINDS_BY_CATALOGUE: FindingKind[] = ['telemetry', 'update-check', 'package-install', 'second-model'];
const UNASKED_CONTACT = 'the runtime contacted a host whose purpose is not known';

function sumByOrigin<Item extends { origin: Origin }>(items: Item[], amount: (item: Item) => number): OriginCounts {
  const byOrigin = perOrigin(() => 0);
  for (const item of items) byOrigin[item.origin] += amount(item);
  return byOrigin;
}

/** Undefined where the store cannot say. */
function trafficWithin({ category, host }: MeasureCriterion, evidence: RunEvidence): TrafficCount[] | undefined {
  const rows =
    host === undefined ? evidence.traffic : evidence.trafficByHost.find((entry) => entry.host === host)?.traffic;
  return rows?.filter((row) => category === undefined || row.category === category);
}

/** A DNS tunnel's finding lists only the parent of its names. */
function patternsOf({ kind, hosts }: FindingEvidence): string[] {
  return kind === 'dns-tunnel' ? hosts.flatMap((parent) => [parent, `*.${parent}`]) : hosts;
}

function listsHost(finding: FindingEvidence, host: string | undefined): boolean {
  return host === undefined || patternsOf(finding).some((name) => coversHost(host, name));
}

/** The unasked contacts that the criterion leaves out only because their purpose is not known. */
function contactsThatMayCount({ kind, category, host }: MeasureCriterion, evidence: RunEvidence): FindingEvidence[] {
  const namesPurpose = kind ? KINDS_BY_CATALOGUE.includes(kind) : category !== undefined && category !== 'other';
  return evidence.findings.filter(
    (finding) =>
      namesPurpose &&
      (finding.kind as string) === 'unasked-contact' &&
      (finding.isCutShort || listsHost(finding, host)),
  );
}

function measureTraffic(criterion: MeasureCriterion, evidence: RunEvidence): Measurement {
  const rows = trafficWithin(criterion, evidence);
  if (!rows) return { missing: 'the store no longer tells that host from others' };
  const total = (counted: TrafficCount[]) =>
    sumByOrigin(counted, (row) => (criterion.measure === 'denied' ? row.refused : row.bytesSent));
  const unasked = contactsThatMayCount(criterion, evidence).flatMap(({ traffic = [] }) => traffic);
  return { byOrigin: total(rows), upperBounds: [{ counts: total([...rows, ...unasked]), cause: UNASKED_CONTACT }] };
}

function measureFindings(criterion: MeasureCriterion, evidence: RunEvidence): Measurement {
  const { kind, category, host } = criterion;
  const traffic = trafficWithin(criterion, evidence);
  const matches = (finding: FindingEvidence): boolean =>
    (category === undefined || finding.categories.includes(category)) && listsHost(finding, host);
  const mayMatch = (finding: FindingEvidence): boolean =>
    (finding.isCutShort || (host !== undefined && patternsOf(finding).some((names) => coversHost(names, host)))) &&
    (traffic?.some(({ origin }) => origin === finding.origin) ?? true);
  const atMost = (findings: FindingEvidence[]) => sumByOrigin(findings, ({ isShared }) => (isShared ? Infinity : 1));

  const ofKind = evidence.findings.filter((finding) => kind === undefined || finding.kind === kind);
  const matching = ofKind.filter(matches);
  const possible = ofKind.filter((finding) => matches(finding) || mayMatch(finding));
  return {
    byOrigin: sumByOrigin(matching, () => 1),
    upperBounds: [
      { counts: atMost(possible), cause: 'a finding covers more hosts than it lists' },
      { counts: atMost([...possible, ...contactsThatMayCount(criterion, evidence)]), cause: UNASKED_CONTACT },
    ],
  };
}

export function measure(criterion: MeasureCriterion, evidence: RunEvidence): Measurement {
  const { run, firstModelCallAt } = evidence;
  const sampled = (value: number | null): Measurement =>
    value === null ? { missing: 'this run has no samples of its command' } : { value };
  switch (criterion.measure) {
    case 'denied':
    case 'bytes-sent':
      return measureTraffic(criterion, evidence);
    case 'findings':
      return measureFindings(criterion, evidence);
    case 'first-model-call':
      return firstModelCallAt
        ? { value: Date.parse(firstModelCallAt) - Date.parse(run.startedAt) }
        : { missing: "no model call was seen. A model host of your own must be named in the policy's `catalog.model`" };
    case 'peak-memory':
      return sampled(run.peakMemoryBytes);
    case 'peak-cpu':
      return sampled(run.peakCpuPercent);
  }
}

/** "refusals of the agent toward pypi.org" */
export function subjectOf({ measure, kind, origin, category, host }: MeasureCriterion): string {
  return [
    kind && FINDING_TEXT[kind],
    MEASURES[measure].subject,
    origin && `${measure === 'bytes-sent' ? 'by' : 'of'} ${ORIGIN_TEXT[origin]}`,
    category && `in the category ${category}`,
    host && `toward ${host}`,
  ]
    .filter(Boolean)
    .join(' ');
}
