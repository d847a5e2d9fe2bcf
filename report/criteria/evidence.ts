// Reads from a run all that grading needs, so that grading itself is a pure function.
import { isIP } from 'node:net';
import type { Finding } from '../../core/finding.ts';
import type { Run, StepResult } from '../../core/run.ts';
import type { Category, Origin } from '../../core/vocabulary.ts';
import { OTHERS } from '../../findings/detector.ts';
import { MAX_LISTED } from '../../findings/event-group.ts';
import { CATALOG_CATEGORIES } from '../../policy/catalog.ts';
import type { Filter } from '../../store/filter.ts';
import { OTHER_HOSTS } from '../../store/host-budget.ts';
import type { Seal } from '../../store/seal.ts';
import type { TokenCounts } from '../model/conversation.ts';
import type { Summary } from '../model/traffic.ts';
import type { RunInfo } from '../model/verdict.ts';
import { type ConversationSummary, readConversation, tokensOf } from '../summary/conversation.ts';
import { idleMemoryOf } from '../summary/idle-memory.ts';
import { firstModelCallOf, neverLeftStartup } from '../summary/run-info.ts';
import type { RunSummary } from '../summary/summary.ts';
import {
  distinct,
  isConnection,
  isServerError,
  isUnread,
  isUpstreamFailure,
  type RunRecord,
  readKinds,
  type TrafficKind,
} from '../summary/traffic.ts';
import type { CommandResult, CriteriaFile, Criterion } from './criterion.ts';
import { parseStoredCriteria } from './load.ts';
import { type TurnTimes, turnTimesOf } from './turn-time.ts';

export interface TrafficCount {
  origin: Origin;
  category: Category;
  refused: number;
  bytesSent: number;
  /** Whether these are tunnels that were relayed unread, and so may hold any request. */
  isUnread: boolean;
}

/** Null where no conversation with a model was read. */
type ConversationEvidence = null | {
  replies: number;
  tokens: TokenCounts | null;
  turns: TurnTimes;
  /** The run made more calls than it keeps. */
  isCutShort: boolean;
};

/** A finding is a summary of bounded size. Grading has to know what that summary may have left out. */
export interface FindingEvidence extends Pick<Finding, 'kind' | 'origin' | 'hosts'> {
  categories: Category[];
  /** It may concern any host besides those that it lists. */
  isCutShort: boolean;
  /** It stands for an unknown number of findings. */
  isShared: boolean;
  /** Of an `unasked-contact`: the traffic toward its hosts, whose true category is not known. */
  traffic?: TrafficCount[];
}

/** Plain JSON, since it also travels to a `check` inside the sandbox. */
export interface RunEvidence {
  run: RunInfo;
  isAskedFromInside: boolean;
  seal: Seal;
  attemptsDropped: number;
  fixedCriteria: CriteriaFile | undefined;
  commandResults: CommandResult[];
  stepResults: StepResult[];
  totals: Summary['totals'];
  traffic: TrafficCount[];
  trafficByHost: { host: string; traffic: TrafficCount[] }[];
  findings: FindingEvidence[];
  allFailedUpstream: boolean;
  /** How many destinations a person let through during the run. */
  approvals: number;
  namesModel: boolean;
  firstModelCallAt: string | null;
  neverLeftStartup: boolean;
  missedStart: boolean;
  conversation: ConversationEvidence;
  idleMemoryBytes: number | null;
}

export function hostsNamedBy(criteria: readonly Criterion[] = []): string[] {
  return distinct(criteria.map((criterion) => ('measure' in criterion ? criterion.host : undefined)));
}

function countsIn(kinds: TrafficKind[]): TrafficCount[] {
  return kinds.map((row) => {
    const { origin, category, verdict, count, bytesSent } = row;
    return { origin, category, refused: verdict === 'allow' ? 0 : count, bytesSent, isUnread: isUnread(row) };
  });
}

const countTraffic = (record: RunRecord, filter: Filter): TrafficCount[] => countsIn(readKinds(record, filter));

/** An address also takes in what went there under a name, such as a fallback address or a metadata service's alias. */
export const towardHost = (host: string | undefined): Filter => (host && isIP(host) ? { address: host } : { host });

function trafficByHost(record: RunRecord, { eventsTrimmed }: Run, hosts: string[]): RunEvidence['trafficByHost'] {
  // Only the single events hold every address, and after a flood every name. Retention may have removed some of them.
  const hasAllNames = () => !record.tally({ by: ['host'] }).some(({ host }) => host.startsWith(OTHER_HOSTS));
  const known = eventsTrimmed === 0 ? hosts : hasAllNames() ? hosts.filter((host) => !isIP(host)) : [];
  return known.map((host) => ({ host, traffic: countTraffic(record, towardHost(host)) }));
}

function findingEvidenceOf(record: RunRecord, findings: readonly Finding[]): FindingEvidence[] {
  const known =
    findings.length > 0 ? record.tally({ by: ['host', 'category'], filter: { category: CATALOG_CATEGORIES } }) : [];
  const categoriesOf = (host: string): Category[] => {
    const categories = known.filter((row) => row.host === host).map(({ category }) => category);
    return categories.length > 0 ? categories : ['other'];
  };
  return findings.map(({ key, kind, origin, hosts }) => {
    const isShared = key.endsWith(`/${OTHERS}`);
    const isCutShort = isShared || hosts.length >= MAX_LISTED;
    const traffic =
      kind === 'unasked-contact'
        ? countTraffic(record, { origin, category: 'other', host: isCutShort ? undefined : hosts })
        : undefined;
    return { kind, origin, hosts, categories: distinct(hosts.flatMap(categoriesOf)), isCutShort, isShared, traffic };
  });
}

/** An approved DNS query has no port, and is no destination beside the connections that followed it. */
function countApprovals(record: RunRecord): number {
  const rows = record.tally({ by: ['host', 'port'], filter: { reason: 'approved' } });
  const connected = new Set(rows.filter(({ port }) => port !== undefined).map(({ host }) => host));
  return rows.filter(({ host, port }) => port !== undefined || !connected.has(host)).length;
}

function wasServed(row: TrafficKind): boolean {
  const { ended, bytesReceived } = row;
  if (isServerError(row) || (isUpstreamFailure(ended) && ended !== 'upstream-reset')) return false;
  // A client that gives up on a host that hangs leaves no failure, only a connection that carried nothing.
  return ended === 'closed' || bytesReceived > 0;
}

/** If the run made connections, only those count: a name that resolved does not show that its host was reached. */
function allFailedUpstream(kinds: TrafficKind[]): boolean {
  const passed = kinds.filter(({ verdict }) => verdict !== 'deny');
  // An inspected tunnel ends at outgate. Its requests show whether the host answered.
  const connections = passed.filter((row) => isConnection(row) && row.inspection !== 'inspected');
  if (connections.length === 0) return passed.length > 0 && passed.every(({ ended }) => isUpstreamFailure(ended));
  return !connections.some(wasServed);
}

function conversationEvidenceOf(run: Run, { calls }: ConversationSummary): ConversationEvidence {
  if (calls.length === 0) return null;
  return {
    replies: calls.filter(({ succeeded }) => succeeded).length,
    tokens: tokensOf(calls),
    turns: turnTimesOf(calls, run),
    isCutShort: (run.callsDropped ?? 0) > 0,
  };
}

/** Counts by host are taken for `hosts`, and for those that the run's own criteria name. */
export function gatherEvidence(summary: RunSummary, hosts: readonly string[] = []): RunEvidence {
  const { record, kinds } = summary;
  const run = record.run();
  const fixedCriteria = run.criteria && parseStoredCriteria(run.criteria);
  const asked = distinct([...hosts, ...hostsNamedBy(fixedCriteria?.criteria)]);
  const conversation = readConversation(record);
  const firstModelCallAt = firstModelCallOf(record, run);
  return {
    run: summary.run,
    isAskedFromInside: false,
    seal: record.seal(),
    attemptsDropped: run.attemptsDropped ?? 0,
    fixedCriteria,
    commandResults: run.commandResults ?? [],
    stepResults: run.stepResults ?? [],
    totals: summary.totals,
    traffic: countsIn(kinds),
    trafficByHost: trafficByHost(record, run, asked),
    findings: findingEvidenceOf(record, summary.findings),
    approvals: countApprovals(record),
    allFailedUpstream: allFailedUpstream(kinds),
    // Release 0.1.0 did not record this, so for its runs an allowed model host is the sign.
    namesModel: run.namesModel ?? kinds.some(({ category, verdict }) => category === 'model' && verdict === 'allow'),
    firstModelCallAt,
    missedStart: run.missedStart ?? false,
    neverLeftStartup: neverLeftStartup(kinds, firstModelCallAt),
    conversation: conversationEvidenceOf(run, conversation),
    idleMemoryBytes: idleMemoryOf(run, conversation),
  };
}
