// The API's response types, besides the report's own. The server and the page both import this file.
import type { Strength } from '../attribution/evidence.ts';
import type { PendingApproval } from '../core/approval.ts';
import type { PublicEvent, SettledEvent } from '../core/public-event.ts';
import type { Category, Origin, Verdict } from '../core/vocabulary.ts';
import type { RuleDescription } from '../policy/edit/new-rule.ts';
import type { Comparison, RunDiff } from '../report/model/comparison.ts';
import type { ReportedModelCall, ReportedToolCall, TokenCounts, Turn } from '../report/model/conversation.ts';
import type { Advice, FailedDestination, Inventories, Refusal, Span, Summary } from '../report/model/traffic.ts';
import type { Judgement, RunInfo } from '../report/model/verdict.ts';

/** The header in which an answer to a question carries the approval secret. */
export const SECRET_HEADER = 'outgate-approval-secret';

export interface Questions {
  /** Of every live run of the store, oldest first. */
  pending: PendingApproval[];
  secretFile: string;
}

interface ServerInfo {
  /** The run that this server records, and the proxy that feeds it. */
  liveRun: string | null;
  proxyUrl: string | null;
}

/** What every view needs: the run that it shows, and that run's place in the store. */
export interface Status extends ServerInfo {
  run?: RunInfo;
  /** Why there is no `run`. Both are absent where the store is empty. */
  problem?: string;
  /** How many of the run's events retention has removed. They are still in its totals. */
  eventsTrimmed?: number;
  /** Why a live run rejected the latest edit of its policy. */
  policyError?: string;
  /** The nearest readable runs before and after `run`. */
  previous?: RunInfo;
  next?: RunInfo;
  recent: RunInfo[];
  runCount: number;
}

export interface RunList extends ServerInfo {
  /** One page of the runs that match, newest first. */
  runs: RunInfo[];
  /** How many runs match, on all pages. */
  total: number;
  /** A sentence for each run of the store whose file cannot be read. */
  unreadable: string[];
}

/** The first screen. The verdict, the criteria and the findings are of the whole run, and the rest of the period. */
export interface Overview
  extends Omit<Judgement, 'run'>,
    Pick<Summary, 'totals' | 'searchSuffixTries' | 'findings' | 'refusals' | 'timeline'> {
  /** Events of scenario steps and criteria commands, which are in no total. */
  stepEvents: number;
  /** `refusals` holds each origin's most frequent. These counts are of all. */
  refusalCounts: Record<'rows' | 'hosts', Record<Origin, number>>;
}

/** The events of a refusal that one allow rule would cover. */
export interface RefusalVariant {
  /** The id of one of these events. */
  event: number;
  port: number | null;
  client?: string;
  /** The method and path, or the package. */
  request?: string;
}

export interface RefusalDetail {
  refusal: Refusal;
  /** In the order of their first event. */
  variants: RefusalVariant[];
  /** The refusal has too many events to read them all, so later ones may be of other variants. */
  moreVariants: boolean;
}

/** Two runs, the earlier one first. */
export interface RunPair {
  comparison: Comparison;
  diff: RunDiff;
}

/** Events that went to one destination, or made one request, and were decided alike. */
export interface TrafficLine {
  /** The id of one of these events. */
  event: number;
  origin: Origin;
  verdict: Verdict;
  category?: Category;
  host: string;
  port: number | null;
  method?: string;
  path?: string;
  status?: number;
  failure?: FailedDestination['failure'];
  count: number;
}

export interface ToolTraffic {
  name: string;
  /** Absent where only a hook named the call, or where parallel calls could not be told apart. */
  call?: ReportedToolCall;
  traffic: TrafficLine[];
}

export interface TurnTraffic {
  /** Null for the time before the first turn, and for the time from a restart of the command to the next turn. */
  turn: Turn | null;
  restartedAt?: string;
  tools: ToolTraffic[];
  /** Events of the turn's tools that `tools` leaves out. */
  eventsNotListed: number;
  /** The model calls, and the traffic outside tool calls, from the start of this entry to the start of the next. */
  modelCalls: ReportedModelCall[];
  meanwhile: TrafficLine[];
}

export interface ConversationPage {
  turns: TurnTraffic[];
  /** The remaining fields are of the whole run. `total` counts its turns. */
  total: number;
  modelCalls: number;
  tokens: TokenCounts | null;
  callsDropped: number;
}

export type RequestRow = TrafficLine & Span & { bytesSent: number; bytesReceived: number };

export interface RequestsPage extends Inventories {
  /** The most frequent, out of `total`. */
  requests: RequestRow[];
  total: number;
}

export interface UpstreamProblem extends Omit<FailedDestination, 'failure'> {
  failure: FailedDestination['failure'] | 'server-error' | 'no-response';
  /** The status of a `server-error`. */
  status?: number;
}

/** An event as `events --json` prints it. */
export type ShownEvent = PublicEvent<SettledEvent> & { id: number };

export interface EventPage {
  events: ShownEvent[];
  more: boolean;
}

/** What the reader may change in an offered rule. */
export interface RuleChoices {
  private?: boolean;
  anyRequest?: boolean;
}

export interface RuleOffer extends RuleDescription {
  kind: 'rule';
  caution?: string;
  /** The policy's path is relative, so in another folder the command would miss it or edit another policy. */
  needsStartFolder: boolean;
  /** The run is a live `serve` that follows its policy file. */
  appliesAtOnce: boolean;
  /** The choices that apply to this event, as the rule has them. */
  choices: RuleChoices;
}

export interface EventDetail {
  event: ShownEvent;
  /** How the origin is known. */
  evidence: { strength: Strength; sentence: string };
  /** Null for an event that was allowed. */
  advice: RuleOffer | Extract<Advice, { kind: 'warning' }> | null;
  /** What the same process tried next, or the same origin where the process is not known. */
  next: ShownEvent[];
  moreNext: boolean;
}
