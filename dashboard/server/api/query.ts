// The messages between the admin server and its query thread.

export interface QueryContext {
  dataDir: string;
  /** The run that this process records, which the page opens on. */
  liveRun?: string;
  /** Where an agent should point its proxy, for a page that has seen nothing yet. */
  proxyUrl?: string;
}

export type Topic =
  'runs' | 'report' | 'overview' | 'verdict' | 'summary' | 'diff' | 'events' | 'event' | 'html' | 'csv' | 'jsonl';

export interface Query {
  topic: Topic;
  run?: string;
  event?: string;
  /** The URL's parameters, not yet checked. */
  query: unknown;
  /** The events that an export has yet to send. */
  remaining?: { afterId: number; beforeId: number };
}

/** Text, so that the proxy's thread neither copies nor serialises a large object. */
export interface QueryResult {
  text: string;
  /** What to ask for the next piece, where there is one. */
  next?: Query;
}

export interface QueryError {
  status: number;
  error: string;
}
