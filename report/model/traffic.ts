// A run's traffic: its totals, destinations, refusals and inventories.
import type { Finding } from '../../core/finding.ts';
import type {
  Category,
  Channel,
  InspectionResult,
  Origin,
  Reason,
  RefusalReason,
  UpstreamFailure,
  Verdict,
} from '../../core/vocabulary.ts';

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
