// What is kept of a runtime's conversation with its model: names, ids, hosts, counts and times, and no text.

/** One inference request, reported when it ends. Times are in milliseconds, `startedAt` since the epoch. */
export interface ModelCall {
  /** Counts up within a run. */
  id: number;
  host: string;
  model?: string;
  /** Absent where no response came. */
  status?: number;
  /** The status was 2xx, the reply came whole, and it held no error. Only such a call is a model's reply. */
  succeeded: boolean;
  startedAt: number;
  firstByteMs?: number;
  durationMs: number;
  inputTokens?: number;
  outputTokens?: number;
  /** The names of the tools that the reply called. */
  tools: string[];
  /** A turn runs from a prompt to the reply that calls no tool. A side call, such as for a title, has none. */
  turn?: string;
  /** The criterion or scenario step whose own process made the call. */
  step?: string;
}

/** One tool call, reported when a reply names it and again when a request returns its result. */
export interface ToolCallSpan {
  id: string;
  name: string;
  turn?: string;
  /** The `id` of the model call whose reply named it. */
  modelCall: number;
  /** The hosts that its input names. */
  hosts: string[];
  startedAt: number;
  endedAt?: number;
  step?: string;
}
