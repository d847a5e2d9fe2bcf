// The messages between the admin server and its query worker.

export interface QueryContext {
  dataDir: string;
  /** The run that this process records. The page opens on it. */
  liveRun?: string;
  /** Where an agent should point its proxy. A page that has seen no traffic shows it. */
  proxyUrl?: string;
}

export type StoreQueryKind = 'status' | 'runs' | 'diff' | 'compare';
export type ExportKind = 'csv' | 'jsonl';
export type RunQueryKind =
  | 'report'
  | 'html'
  | 'verdict'
  | 'overview'
  | 'summary'
  | 'refusal'
  | 'conversation'
  | 'requests'
  | 'upstream'
  | 'events'
  | 'event';

export interface Query {
  kind: StoreQueryKind | ExportKind | RunQueryKind;
  run?: string;
  event?: string;
  /** The URL's parameters, not yet checked. */
  parameters: unknown;
  /** The events that an export has yet to send. */
  remaining?: { afterId: number; beforeId: number };
}

export interface QueryResult {
  /** The worker serialises the result, so that the proxy's thread never handles a large object. */
  text: string;
  /** The query for the next chunk of an export. */
  next?: Query;
}

export interface QueryError {
  status: number;
  error: string;
}
