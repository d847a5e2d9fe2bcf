import type { ProcessInfo, ToolCall } from '../core/event.ts';
import type { Peer } from '../core/peer.ts';
import type { Category, Channel, KnownOrigin, Origin } from '../core/vocabulary.ts';
import type { Evidence } from './evidence.ts';

export interface Declaration {
  origin: KnownOrigin;
  by: 'proxy-user' | 'listener';
}

/** The process behind a socket. The gate keeps it for the life of a connection and reads only `info`. */
export interface ClientProcess {
  readonly info: ProcessInfo;
}

export interface Clues {
  process: ClientProcess | undefined;
  declared: Declaration | undefined;
  /** The client's address, where it is not on this machine. */
  source: string | undefined;
  channel: Channel;
  host: string;
  port: number | undefined;
  category: Category;
  /** HTTP requests only. The path is the raw one, without its query. */
  method?: string;
  path?: string;
}

/** Sees the bytes of a tunnel that is relayed unread, to tell when a model has answered. It keeps no chunk. */
export interface TunnelWatcher {
  /** Each returns false once it has seen enough, after which neither is called again. */
  fromClient(chunk: Buffer): boolean;
  fromServer(chunk: Buffer): boolean;
}

/** By lower-case name. */
export type ObservedHeaders = Readonly<Record<string, string | string[] | number | undefined>>;

/**
 * Reads one allowed HTTP exchange as it goes by. No method throws or keeps a chunk. Bodies come without their transfer
 * coding and with their content coding. After a 101 they are the raw frames of each direction.
 */
export interface HttpObserver {
  request(headers: ObservedHeaders): void;
  requestBody(chunk: Buffer): void;
  requestEnd(): void;
  response(status: number, headers: ObservedHeaders): void;
  /** Called before the client gets the chunk, so that a tool call is open before the runtime can act on it. */
  responseBody(chunk: Buffer): void;
  /** Called exactly once. `complete` is false where the exchange failed or was cut. */
  end(complete: boolean): void;
}

export interface Attribution {
  origin: Origin;
  evidence: Evidence;
  startup?: boolean;
  tool?: ToolCall;
  /** Replaces the host's category, where the request's path shows what it is for. */
  category?: Category;
  /** The criterion or scenario step whose own traffic this is. */
  step?: string;
  watcher?: TunnelWatcher;
  observer?: HttpObserver;
}

/** Synchronous, because a short-lived client may be gone a moment after its refusal. No method throws. */
export interface Attributor {
  /** `heardAt` is when the client last spoke, by `performance.now()`. Nothing that was read before then is relied on. */
  findProcess(peer: Peer, heardAt?: number): ClientProcess | undefined;
  attribute(clues: Clues): Attribution;
  /** Takes the JSON of a runtime's hook. The tool waits for the reply, so call this first. */
  hook(body: string, process: ClientProcess | undefined, source: string | undefined): void;
  /** outgate has started the command, or with `step` a criterion's or a scenario's. Each has a clock of its own. */
  started(pid: number, step: string | undefined): void;
}
