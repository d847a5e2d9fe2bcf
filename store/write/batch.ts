import type { DecisionEvent, Outcome } from '../../core/event.ts';

/** One stored event: a decision, or several identical ones of the same second. */
export interface Row {
  /** The ordinal of its first decision within the run. */
  id: number;
  time: number;
  lastTime: number;
  count: number;
  event: DecisionEvent;
  /** Bytes are sums and durations the longest. An open connection has bytes alone. */
  outcome: Partial<Outcome> | undefined;
}

/** News of a connection that was stored while it was open. */
export interface Progress extends Row {
  storedSent: number;
  storedReceived: number;
}

/** What goes into the store in one transaction. */
export interface Batch {
  rows: Iterable<Row>;
  progress: Iterable<Progress>;
  /** Look-ups that are already counted, and have since failed upstream. */
  failedLookups: Iterable<Row>;
}
