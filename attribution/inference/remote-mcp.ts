// The rule for a runtime's traffic to a remote MCP server whose list of tools was read.
import type { Evidence } from '../evidence.ts';
import { isOverdue } from '../tools/calls.ts';
import { looksLikeMcp } from '../tools/remote-mcp.ts';
import { type AttemptFacts, agent, type Inference, isRoutine, runtime, unknown } from './facts.ts';

/** Yields nothing where the attempt is not for such a server, or no open call is for one of its tools. */
export function inferForRemoteMcp(facts: AttemptFacts, otherwise: Evidence): Inference | undefined {
  const { host, path, calls, isInference, posts } = facts;
  if (!calls.remoteServers.has(host) || isInference) return undefined;
  // A gateway may serve the model too, and then only a request's path tells the two apart.
  const mayCarryCall =
    path === undefined ? !isRoutine(facts) && host !== calls.modelHost : posts && looksLikeMcp(host, path);
  if (!mayCarryCall) return undefined;
  const listed = calls.open.filter((call) => calls.remoteServers.lists(call, host));
  if (listed.length === 0) return undefined;
  const waiting = listed.filter((call) => !call.atServer && !isOverdue(call));
  if (waiting.length > 0) return agent('during-tool-call', waiting, host);
  const areAnswered = listed.every(({ atServer }) => atServer === 'answered') && listed.length === calls.open.length;
  return areAnswered ? runtime('host-used-before') : unknown(otherwise);
}
