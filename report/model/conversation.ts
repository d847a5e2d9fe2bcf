// A run's model calls, tool calls and turns.
import type { Span, VerdictCounts } from './traffic.ts';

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
