import type { ProcessInfo, ToolCall } from './event.ts';
import type { Origin } from './vocabulary.ts';

/** A question that waits for a person. Every text in it may have been written by the agent. Times are ISO 8601. */
export interface PendingApproval {
  id: string;
  run: string;
  host: string;
  /** Absent where a DNS query asks. Its approval opens ports 80 and 443, as a rule with no port does. */
  port?: number;
  origin: Origin;
  client?: string;
  process?: ProcessInfo;
  tool?: ToolCall;
  askedAt: string;
  expiresAt: string;
  /** How many connections and queries wait for this one answer. */
  waiting: number;
}

/** `always` approves, and also writes the rule to the policy file. */
export const APPROVAL_ANSWERS = ['approve', 'always', 'refuse'] as const;
export type ApprovalAnswer = (typeof APPROVAL_ANSWERS)[number];

export function destinationOf({ host, port }: Pick<PendingApproval, 'host' | 'port'>): string {
  if (port === undefined) return host;
  return host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`;
}
