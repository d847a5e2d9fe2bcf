// The rules for a client whose processes cannot be seen, as in another container. Only its tool calls are known.
import { builtInCatalog } from '../../policy/catalog.ts';
import { packageManagersFor } from '../process/package-managers.ts';
import { type Call, isOverdue, mayHaveLeftProcess, mayUseNetwork, namesHost, runsProgram } from '../tools/calls.ts';
import { hasWord } from '../tools/words.ts';
import {
  type AttemptFacts,
  agent,
  type Inference,
  isRoutine,
  mayBeToolsRequest,
  mayPostFor,
  namedBy,
  reconnectsToModel,
  runtime,
  unaskedEntry,
  unknown,
} from './facts.ts';
import { inferForRemoteMcp } from './remote-mcp.ts';

export function inferWithoutProcess(facts: AttemptFacts): Inference {
  const { host, category, calls, usedBefore, isInference } = facts;
  const doubt = unknown('no-process');
  if (!calls.areKnown) return doubt;
  const forServer = inferForRemoteMcp(facts, 'no-process');
  if (forServer) return forServer;
  const open = calls.open.filter(mayUseNetwork);
  const possible = [...open, ...calls.all.filter((call) => call.closed && mayHaveLeftProcess(call))];
  const naming = possible.filter((call) => namesHost(call, host));
  if (naming.length === 0 && reconnectsToModel(facts)) return runtime('model-call');
  if (isInference || isRoutine(facts) || (category === 'messaging' && naming.length === 0)) {
    if (naming.some(runsProgram) || mayBeToolsRequest(facts)) return doubt;
    return runtime(category === 'model' ? 'model-call' : 'host-used-before');
  }
  if (naming.length > 0) {
    const stillOpen = naming.filter(({ closed }) => !closed);
    if (usedBefore === 'request' || (usedBefore && stillOpen.length === 0)) return doubt;
    return namedBy(stillOpen.length > 0 ? stillOpen : naming, host, 'no-process');
  }

  const openEnded = possible.filter((call) => !call.isSelfContained);
  if (openEnded.length === 0 && !calls.hasForgotten) {
    // Even a short command may have left a daemon, or have given one work.
    const mayGoOn = (call: Call) => runsProgram(call) && !call.isSelfContained && namesHost(call, host);
    if (!usedBefore && calls.all.some(mayGoOn)) return doubt;
    return runtime(open.length > 0 ? 'outside-tool-calls' : 'between-tool-calls');
  }
  const unasked = unaskedEntry(facts);
  if (unasked && !unasked.shared) return runtime('known-unasked');
  if (category === 'package-registry') {
    const installing = open.filter((call) => runsInstallerFor(host, call) && !isOverdue(call));
    return installing.length > 0 ? agent('during-tool-call', installing, host) : doubt;
  }
  // A remote MCP server gets the same request for a tool as for the runtime.
  const isRepeat =
    usedBefore === 'request' && openEnded.every(({ kind }) => kind !== 'mcp') && !mayPostFor(open, facts);
  return isRepeat ? runtime('host-used-before') : doubt;
}

function runsInstallerFor(registry: string, { command }: Call): boolean {
  const ecosystem = builtInCatalog().find({ kind: 'name', text: registry })?.operator;
  return packageManagersFor(ecosystem).some((name) => hasWord(command, name));
}
