// What `report --format json` prints. Users' scripts read the names in this folder, so add fields and never rename one.
// Times are ISO 8601. Hosts, commands and tool names may have been written by the agent.
import type { UsageSample } from '../../core/run.ts';
import type { ReportedModelCall, ReportedToolCall, TokenCounts, Turn } from './conversation.ts';
import type { Inventories, Summary } from './traffic.ts';
import type { Judgement } from './verdict.ts';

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

export interface Report extends Judgement, Summary, ReportLists {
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
