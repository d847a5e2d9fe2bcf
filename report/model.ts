// What `report --format json` prints and the dashboard shows. Users' scripts read these names: add, never rename.
// Times are ISO 8601. Hosts, commands and tool names may have been written by the agent. Browsers import this file.
import type { Finding } from '../core/finding.ts';
import type { UsageSample } from '../core/run.ts';
import type {
  Category,
  Channel,
  InspectionResult,
  Mode,
  Origin,
  Reason,
  RefusalReason,
  UpstreamFailure,
  Verdict,
} from '../core/vocabulary.ts';

export interface VerdictCounts {
  allowed: number;
  denied: number;
  wouldDeny: number;
}

/** Search-suffix tries of allowed names are in none of the counts. */
export interface OriginTotals extends VerdictCounts {
  bytesSent: number;
  bytesReceived: number;
}

export interface Span {
  count: number;
  firstAt: string;
  lastAt: string;
}

/** The DNS queries for a name are a destination of their own, with no port. */
export interface DestinationTotals extends Span {
  host: string;
  port: number | null;
  origin: Origin;
  verdict: Verdict;
  /** How many of `count` were HTTP requests that outgate read. The rest are connections, queries and packets. */
  requests: number;
  category: Category;
  channels: Channel[];
  reasons: Reason[];
  rule?: string;
  bytesSent: number;
  bytesReceived: number;
}

/** What to do about a refusal: the YAML list item to put under `allow:`, or why there should be none. */
export type Advice = { kind: 'rule'; yaml: string; caution?: string } | { kind: 'warning'; text: string };

/** One way in which an attempt was tried. `host` differs from the story's where a packet named only the address. */
export interface RefusalStep extends Span {
  channel: Channel;
  host: string;
  port: number | null;
  protocol?: string;
  reason: Reason;
}

/** The refusals of one origin, destination and cause: DNS queries, connections and packets together. */
export interface Refusal extends Span {
  key: string;
  origin: Origin;
  host: string;
  /** What its events name: the host, its addresses, its tries under a search suffix. For a tunnel, one pattern. */
  hosts: string[];
  ports: number[];
  verdict: Exclude<Verdict, 'allow'>;
  reason: RefusalReason;
  category: Category;
  rule?: string;
  /** In the order of their first try. */
  steps: RefusalStep[];
  /** How many `hosts` and `steps` are left out, as of a port scan. */
  notListed: { hosts: number; steps: number };
  /** The steps in words: "2 DNS queries, then 1 connection to port 443, then 16 UDP packets to port 443". */
  story: string;
  advice: Advice;
}

export interface FailedDestination extends Span {
  host: string;
  port: number | null;
  origin: Origin;
  failure: UpstreamFailure;
}

export interface Timeline {
  from: string;
  to: string;
  bucketMs: number;
  /** Every bucket from `from` on, empty ones too. */
  buckets: Record<Origin, VerdictCounts>[];
  /** Of the whole run, whatever the filter. */
  firstModelCallAt: string | null;
}

/** The traffic of a run, or of the part of it that a filter leaves. Lists have the most frequent first. */
export interface Summary {
  totals: Record<Origin, OriginTotals>;
  /** Refused DNS queries that were only an allowed name tried under a search-list suffix. */
  searchSuffixTries: number;
  /** Worst first. */
  findings: Finding[];
  destinations: DestinationTotals[];
  refusals: Refusal[];
  upstreamFailures: FailedDestination[];
  timeline: Timeline;
  /** Events that are in the totals but in no list, because the run has more destinations than a list holds. */
  eventsNotListed: number;
  /** How many rows each list leaves out. */
  rowsNotListed: Record<'destinations' | 'refusals' | 'upstreamFailures', number>;
}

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
  /** The worst status among the criteria; null where there are none. */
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

export interface TokenCounts {
  input: number;
  output: number;
  /** Replies that did not state their usage, and so are in neither number. */
  repliesWithout: number;
}

export interface ReportedModelCall {
  host: string;
  model: string | null;
  /** Null where no response came. */
  status: number | null;
  succeeded: boolean;
  startedAt: string;
  firstByteMs: number | null;
  durationMs: number;
  inputTokens: number | null;
  outputTokens: number | null;
  /** The tools that the reply called. */
  tools: string[];
  /** Null for a side call, such as one for a title or to a goal's judge. */
  turn: string | null;
}

export interface ReportedToolCall {
  id: string;
  name: string;
  turn: string | null;
  hosts: string[];
  startedAt: string;
  /** Null where no result went back to the model. */
  durationMs: number | null;
}

/** Its counts are of the traffic that its tools caused. */
export interface Turn extends Span, VerdictCounts {
  session: string | null;
  turn: string | null;
  tools: string[];
  hosts: string[];
  refusedHosts: string[];
  modelCalls: number;
  tokens: TokenCounts | null;
}

type Tried = Span & { host: string; port: number | null; origin: Origin };

export interface Inventories {
  /** Tunnels that were relayed unread. */
  notInspected: (Tried & { cause: Exclude<InspectionResult, 'inspected'>; bytesSent: number })[];
  /** `versions` are those of downloads. With none, only the package's metadata was asked for. */
  packages: (Span & VerdictCounts & { ecosystem: string; name: string; versions: string[]; origin: Origin })[];
  /** Requests with a secret's placeholder. `wasSent`: the real value went out in its place. */
  secrets: (Span & { name: string; origin: Origin; wasSent: boolean; hosts: string[] })[];
  /** Attempts that a person decided. An unanswered question is not approved. */
  approvals: (Tried & { approved: boolean })[];
  /** The traffic of scenario steps and criteria commands, which is in no total. */
  stepTraffic: (Span & VerdictCounts & { step: string; hosts: string[]; refusedHosts: string[] })[];
}

/** Something that the run could not see. `kind` is stable; `text` is for people. */
export interface BlindSpot {
  kind: string;
  text: string;
}

/** The lists of a report that it cuts at their end. */
export type ReportLists = Inventories & {
  turns: Turn[];
  modelCalls: ReportedModelCall[];
  toolCalls: ReportedToolCall[];
};

export interface Report extends Summary, ReportLists {
  run: RunInfo;
  verdict: RunVerdict;
  criteria: CriterionResult[];
  /** Of all model calls. Null where no reply stated its usage. */
  tokens: TokenCounts | null;
  idleMemoryBytes: number | null;
  /** When the command was started: once, and again at each `restart`. */
  starts: string[];
  steps: { name: string; startedAt: string; durationMs: number }[];
  usage: UsageSample[];
  blindSpots: BlindSpot[];
  rowsNotListed: Summary['rowsNotListed'] & Record<keyof ReportLists, number>;
}

export type Judgement = Pick<Report, 'run' | 'verdict' | 'criteria'>;

export interface ComparedRun extends Judgement, Pick<Report, 'totals' | 'findings' | 'tokens' | 'idleMemoryBytes'> {
  /** The hosts of the runtime's findings. */
  unaskedHosts: string[];
  /** A finding had more hosts than it lists. */
  hasMoreUnaskedHosts: boolean;
}

export interface Comparison {
  runs: ComparedRun[];
}

export interface DestinationChange {
  host: string;
  port: number | null;
  category: Category;
  /** Who tried it in each run, and what was decided; empty where that run did not. */
  before: { origin: Origin; verdict: Verdict; count: number; bytesSent: number }[];
  after: { origin: Origin; verdict: Verdict; count: number; bytesSent: number }[];
}

export interface FindingChange {
  before: Finding;
  after: Finding;
}

export interface CriterionChange {
  name: string;
  /** Null where that run had no criterion of this name. */
  before: CriterionResult | null;
  after: CriterionResult | null;
  worse: boolean;
}

export interface RunDiff {
  before: RunInfo;
  after: RunInfo;
  verdicts: { before: RunVerdict; after: RunVerdict };
  /** Those whose status or threshold differs. */
  criteria: CriterionChange[];
  destinations: Record<
    'new' | 'gone' | 'originChanged' | 'nowAllowed' | 'nowRefused' | 'sentMore',
    DestinationChange[]
  >;
  findings: {
    new: Finding[];
    gone: Finding[];
    originChanged: FindingChange[];
    /** `added` names its new packages, hosts or severity. */
    grown: (FindingChange & { added: string[] })[];
  };
  /** Changes within a destination, which only inspected requests show. Each item is a line for people. */
  requests: { nowAllowed: string[]; newPackages: string[]; newSecretUses: string[] };
  /** Each kind of change for the worse, as a sentence. */
  regressions: string[];
  /** There is a regression: `diff` exits 1. */
  foundNew: boolean;
  /** Why the comparison may be incomplete. */
  cautions: string[];
}
