// What the API answers with, besides the report's own types. The page imports this file.
import type { Strength } from '../attribution/evidence.ts';
import type { PublicEvent, SettledEvent } from '../core/public-event.ts';
import type { Advice, Judgement, RunInfo, Summary } from '../report/model.ts';

export interface RunList {
  /** Newest first. */
  runs: RunInfo[];
  /** A sentence for each run whose file cannot be read. */
  unreadable: string[];
  /** The run that this server records, and the proxy that feeds it. */
  liveRun: string | null;
  proxyUrl: string | null;
}

export type RefusedTraffic = Pick<Summary, 'totals' | 'searchSuffixTries' | 'findings' | 'refusals' | 'timeline'>;

export type Overview = Omit<Judgement, 'run'> & RefusedTraffic;

/** An event as `events --json` prints it. */
export type ShownEvent = PublicEvent<SettledEvent> & { id: number };

export interface EventPage {
  events: ShownEvent[];
  more: boolean;
}

export interface EventDetail {
  event: ShownEvent;
  /** How the origin is known. */
  evidence: { strength: Strength; sentence: string };
  /** Null for an event that was allowed. */
  advice: Advice | null;
  /** What the same process tried next, or the same origin where the process is not known. */
  next: ShownEvent[];
}
