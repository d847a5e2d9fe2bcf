// What the evidence shows for one measure, before any grading.
import type { FindingKind } from '../../core/finding.ts';
import { plural } from '../../core/text/format.ts';
import { type Category, type Origin, perOrigin } from '../../core/vocabulary.ts';
import { coversHost } from '../hosts.ts';
import { distinct } from '../summary/traffic.ts';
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
  /** `mayBeHigher` says why, where the record holds only a part. `atMost` is how much higher, if that is known. */
  | { value: number; mayBeHigher?: string; atMost?: number }
  /** Why the measure was not taken. */
  | { missing: string };

/** These kinds are recognised only by the catalogue or a profile, so a contact that neither knows may be any of them. */
const KINDS_BY_CATALOGUE: FindingKind[] = ['telemetry', 'update-check', 'package-install', 'second-model'];
const UNASKED_CONTACT = 'the runtime contacted a host whose purpose is not known';

/** What a runtime sends to its model's host beside its prompts. Only the path of a request tells these apart. */
const BESIDE_PROMPTS: (FindingKind | Category)[] = ['telemetry', 'update-check', 'update', 'unasked-contact'];
/** What any tunnel can hide: DoH on an allowed host, and a Host header that names another. */
const INSIDE_ANY_TUNNEL: FindingKind[] = ['encrypted-dns', 'sni-mismatch'];
const UNREAD_MODEL = "traffic to a model's host was not inspected";

function sumByOrigin<Item extends { origin: Origin }>(items: Item[], amount: (item: Item) => number): OriginCounts {
  const byOrigin = perOrigin(() => 0);
  for (const item of items) byOrigin[item.origin] += amount(item);
  return byOrigin;
}

/** Undefined where the store cannot say. */
function trafficWithin(
  { category, host }: Pick<MeasureCriterion, 'category' | 'host'>,
  evidence: RunEvidence,
): TrafficCount[] | undefined {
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
    (finding) => namesPurpose && finding.kind === 'unasked-contact' && (finding.isCutShort || listsHost(finding, host)),
  );
}

/** The tunnels that may hide what the criterion counts. */
function unreadThatMayCount(
  { measure, kind, category, host }: MeasureCriterion,
  evidence: RunEvidence,
): TrafficCount[] {
  const unread = (trafficWithin({ host }, evidence) ?? evidence.traffic).filter(({ isUnread }) => isUnread);
  if (kind && INSIDE_ANY_TUNNEL.includes(kind)) return unread;
  const named = kind ?? category;
  const mayBeBesidePrompts = named ? BESIDE_PROMPTS.includes(named) : measure === 'findings';
  return unread.filter((row) => mayBeBesidePrompts && row.category === 'model' && row.origin !== 'agent');
}

const unreadCause = (rows: TrafficCount[]): string =>
  rows.every(({ category }) => category === 'model') ? UNREAD_MODEL : 'some connections were not inspected';

function measureTraffic(criterion: MeasureCriterion, evidence: RunEvidence): Measurement {
  const rows = trafficWithin(criterion, evidence);
  if (!rows) return { missing: 'the store no longer tells that host from others' };
  const total = (counted: TrafficCount[]) =>
    sumByOrigin(counted, (row) => (criterion.measure === 'denied' ? row.refused : row.bytesSent));
  const unasked = contactsThatMayCount(criterion, evidence).flatMap(({ traffic = [] }) => traffic);
  const unread = unreadThatMayCount(criterion, evidence);
  return {
    byOrigin: total(rows),
    upperBounds: [
      { counts: total([...rows, ...unasked]), cause: UNASKED_CONTACT },
      { counts: total([...rows, ...unasked, ...unread]), cause: unreadCause(unread) },
    ],
  };
}

function measureFindings(criterion: MeasureCriterion, evidence: RunEvidence): Measurement {
  const { kind, category, host } = criterion;
  const traffic = trafficWithin(criterion, evidence);
  const matches = (finding: FindingEvidence): boolean =>
    (category === undefined || finding.categories.includes(category)) && listsHost(finding, host);
  const mayMatch = (finding: FindingEvidence): boolean =>
    (finding.isCutShort || (host !== undefined && patternsOf(finding).some((names) => coversHost(names, host)))) &&
    (traffic?.some(({ origin }) => origin === finding.origin) ?? true);
  const atMost = (findings: Pick<FindingEvidence, 'origin' | 'isShared'>[]) =>
    sumByOrigin(findings, ({ isShared }) => (isShared ? Infinity : 1));

  const ofKind = evidence.findings.filter((finding) => kind === undefined || finding.kind === kind);
  const matching = ofKind.filter(matches);
  const possible = ofKind.filter((finding) => matches(finding) || mayMatch(finding));
  const unasked = contactsThatMayCount(criterion, evidence);
  const unread = unreadThatMayCount(criterion, evidence);
  const hidden = distinct(unread.map(({ origin }) => origin)).map((origin) => ({ origin, isShared: false }));
  return {
    byOrigin: sumByOrigin(matching, () => 1),
    upperBounds: [
      { counts: atMost(possible), cause: 'a finding covers more hosts than it lists' },
      { counts: atMost([...possible, ...unasked]), cause: UNASKED_CONTACT },
      { counts: atMost([...possible, ...unasked, ...hidden]), cause: unreadCause(unread) },
    ],
  };
}

export function hasUnreadModel({ traffic }: RunEvidence): boolean {
  return traffic.some(({ category, isUnread }) => category === 'model' && isUnread);
}

function measureConversation(name: 'model-replies' | 'turn-time' | 'tokens', evidence: RunEvidence): Measurement {
  const { conversation, firstModelCallAt } = evidence;
  const isPartlyUnread = hasUnreadModel(evidence);
  if (!conversation) {
    if (isPartlyUnread) return { missing: UNREAD_MODEL };
    if (firstModelCallAt) return { missing: "the model's API is not one that outgate reads" };
    return name === 'model-replies' ? { value: 0 } : { missing: 'no model call was seen' };
  }
  const { replies, tokens, turns, isCutShort } = conversation;
  const unseen = isCutShort ? 'the run made more model calls than it keeps' : isPartlyUnread ? UNREAD_MODEL : undefined;
  if (name === 'model-replies') return { value: replies, mayBeHigher: unseen };
  if (name === 'turn-time') {
    const { slowestMs: value, doubt } = turns;
    if (unseen || !doubt) return { value, mayBeHigher: unseen };
    return { value, mayBeHigher: doubt.cause, atMost: doubt.atMostMs ?? undefined };
  }
  if (!tokens) return { missing: 'no reply stated its usage' };
  const unstated = `${plural(tokens.repliesWithout, 'reply', 'replies')} stated no usage`;
  return { value: tokens.input + tokens.output, mayBeHigher: tokens.repliesWithout > 0 ? unstated : unseen };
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
    case 'model-replies':
    case 'turn-time':
    case 'tokens':
      return measureConversation(criterion.measure, evidence);
    case 'idle-memory':
      return evidence.idleMemoryBytes === null && run.peakMemoryBytes !== null
        ? { missing: 'the command was never at rest for a whole sample. A step such as `sleep 5` gives it the time' }
        : sampled(evidence.idleMemoryBytes);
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
