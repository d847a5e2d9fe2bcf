// The rules for a runtime whose tool calls are known, from its conversation or its hooks.
import { isAfter } from '../../linux/proc.ts';
import { hasReplacedShell, lacksToolMarker } from '../process/runtime-trees.ts';
import type { SeenProcess } from '../process/table.ts';
import {
  type Call,
  isFresh,
  isOverdue,
  mayUseNetwork,
  namesHost,
  runsProgram,
  type ToolCalls,
} from '../tools/calls.ts';
import { callsBehind } from '../tools/commands.ts';
import { hasWord } from '../tools/words.ts';
import {
  agent,
  atStartup,
  type Inference,
  isFixedJob,
  isHelper,
  isRoutine,
  isTelemetryOrUpdate,
  mayBeToolsRequest,
  mayPostFor,
  namedBy,
  type ProcessFacts,
  reconnectsToModel,
  runtime,
  unaskedEntry,
  unknown,
} from './facts.ts';
import { inferForRemoteMcp } from './remote-mcp.ts';

export function inferByToolCalls(facts: ProcessFacts): Inference {
  return facts.branch.length === 0 ? inferForOwnProcess(facts) : inferForChild(facts);
}

function inferForChild(facts: ProcessFacts): Inference {
  const { branch, host, calls, membership, category, runtime: tree } = facts;
  if (category === 'model' && tree.callsThroughChildren && tree.modelHost === host) return runtime('model-call');
  const behind = callsBehind(branch, calls, membership === 'detached');
  if (behind.length > 0) return agent('tool-command', behind, host);

  const top = branch.at(-1) as SeenProcess;
  if (top.predatesOutgate) return unknown('long-lived-child');
  const during = calls.openAt(top.started).filter(mayUseNetwork);
  if (during.length > 0) return isHelper(facts) ? inferForServer(facts) : inferForChildStartedDuring(during, facts);

  const mayBeLeftOver = membership === 'detached' || branch.some(({ role }) => role === 'shell');
  if (mayBeLeftOver && (calls.hasForgotten || calls.all.some(mayRunAnything))) {
    const naming = calls.open.filter((call) => namesHost(call, host));
    return naming.length > 0 ? namedBy(naming, host, 'long-lived-child') : unknown('long-lived-child');
  }
  if (!isFixedJob(branch)) return inferForServer(facts);
  const { earliest } = tree.conversation.clock;
  if (earliest && !isAfter(top.started, earliest)) return atStartup('started-before-model');
  if (unaskedEntry(facts, branch)) return runtime('known-unasked');
  // The runtime may start a command after its call has closed, from a queue or on a schedule that the call has set.
  return callsBehind(branch, calls, true).length > 0 ? unknown('unmarked-child') : runtime('between-tool-calls');
}

/** For a child that was started while these calls were open, and that runs none of their commands. */
function inferForChildStartedDuring(during: readonly Call[], facts: ProcessFacts): Inference {
  const { branch, host, membership } = facts;
  const naming = during.filter((call) => namesHost(call, host));
  const isKnownJob = lacksToolMarker(facts) && unaskedEntry(facts, branch);
  if (isKnownJob) return naming.length > 0 ? unknown('unmarked-child') : runtime('known-unasked');
  if (naming.length > 0) return namedBy(naming, host, 'unmarked-child');
  if (membership === 'detached') {
    // The runtime stays the parent of what it starts, so an orphan was left by a command that has ended.
    const leaving = during.filter((call) => runsProgram(call) && !call.isSelfContained);
    return leaving.length > 0 ? agent('during-tool-call', leaving, host) : unknown('unmarked-child');
  }
  const isOwnJob = during.every((call) => worksElsewhere(call, facts));
  return isOwnJob ? runtime('outside-tool-calls') : unknown('unmarked-child');
}

/** Whether an open call cannot have started this branch, which runs none of its commands. */
function worksElsewhere(call: Call, facts: ProcessFacts): boolean {
  const { branch } = facts;
  const { kind, hosts, words, isSelfContained, mayDetach } = call;
  if (kind === 'command' && (isSelfContained || lacksToolMarker(facts))) return true;
  // A fetch tool may hand its URL to curl.
  const isMentioned = (process: SeenProcess) =>
    hasWord(words, process.program) || hosts.some((host) => hasWord(process.words.all, host));
  if (!isFixedJob(branch) || branch.some(isMentioned)) return false;
  if (kind === 'web') return hosts.length > 0;
  // A script may replace itself with any program, so that nothing of the command is left to see.
  if (kind === 'command') return !mayDetach && !hasReplacedShell(branch.at(-1) as SeenProcess);
  return kind === 'mcp' && !mayDetach;
}

const mayRunAnything = (call: Call): boolean => runsProgram(call) || call.kind === 'other';

/** A child that stays: an MCP server, a browser or a kernel. It works for tool calls, and may have a schedule too. */
function inferForServer(facts: ProcessFacts): Inference {
  const { host, calls, usedBefore, branch, isInference } = facts;
  const looksLikeHelper = isHelper(facts);
  const mayServe = (call: Call) => mayUseNetwork(call) && !(looksLikeHelper && runsProgram(call));
  const served = calls.open.filter(mayServe);
  const naming = served.filter((call) => namesHost(call, host));
  const unclear = looksLikeHelper ? 'helper-process' : 'long-lived-child';
  if (naming.length > 0) return usedBefore === 'request' ? unknown(unclear) : namedBy(naming, host, unclear);

  const openEnded = served.filter((call) => !call.isSelfContained);
  if (openEnded.length === 0) {
    if (usedBefore) return runtime('host-used-before');
    // A kernel or a worker may still be running what a call gave it.
    const mayBeWorking = calls.all.some((call) => mayServe(call) && (namesHost(call, host) || call.mayDetach));
    return mayBeWorking ? unknown(unclear) : runtime(isInference ? 'model-call' : outsideCalls(calls));
  }
  const hostless = openEnded.filter(({ hosts }) => hosts.length === 0);
  if (usedBefore) {
    const isOwn = (usedBefore === 'request' || hostless.length === 0) && !mayPostFor(openEnded, facts);
    return isOwn ? runtime('host-used-before') : unknown(unclear);
  }
  const { started } = branch.at(-1) as SeenProcess;
  const serving = hostless.filter((call) => !isAfter(started, call.opened) && mayBeForMcpServer(call, facts));
  // Servers update themselves and fetch what they need whenever they choose.
  const isForCall = serving.length > 0 && !isTelemetryOrUpdate(facts) && facts.category !== 'package-registry';
  return isForCall ? agent('during-tool-call', serving, host) : unknown(unclear);
}

/**
 * Many runtimes do not mark an MCP tool's name, so a tool that is not known may be one. It may also run in the runtime
 * and wait for long, so it accounts only for what an MCP server does at once.
 */
function mayBeForMcpServer(call: Call, { branch, calls }: ProcessFacts): boolean {
  if (calls.remoteServers.lists(call)) return false;
  if (call.kind === 'mcp') return !isOverdue(call);
  if (!call.tool || runsProgram(call) || call.kind === 'delegate' || !isFresh(call)) return false;
  const [prefix = ''] = call.tool.name.toLowerCase().match(/[a-z\d]+/) ?? [];
  return branch.some(
    ({ looksLikeMcpServer, program }) =>
      (looksLikeMcpServer && call.kind === 'other') || program.split(/[-_]/).includes(prefix),
  );
}

function inferForOwnProcess(facts: ProcessFacts): Inference {
  const { host, category, calls, usedBefore, isInference, runtime: tree } = facts;
  const forServer = inferForRemoteMcp(facts, 'own-process');
  if (forServer) return forServer;
  if (reconnectsToModel(facts)) return runtime('model-call');
  if (isInference || isRoutine(facts)) {
    if (mayBeToolsRequest(facts)) return unknown('own-process');
    return runtime(category === 'model' ? 'model-call' : 'host-used-before');
  }
  // Some runtimes relay their commands' traffic through their own process.
  const mayServe = (call: Call) => mayUseNetwork(call) && !(call.kind === 'command' && tree.toolsConnectThemselves);
  const served = calls.open.filter(mayServe);
  const naming = served.filter((call) => namesHost(call, host));
  if (naming.length > 0)
    return usedBefore === 'request' ? unknown('own-process') : namedBy(naming, host, 'own-process');

  const unasked = unaskedEntry(facts);
  if ((unasked && !unasked.shared) || isTelemetryOrUpdate(facts)) return runtime('known-unasked');
  const openEnded = served.filter((call) => !call.isSelfContained);
  if (usedBefore) {
    // A remote MCP server, or a search API, gets the same request for a tool as for the runtime.
    const mayShare = ({ kind, hosts }: Call) => kind === 'mcp' || (kind !== 'command' && hosts.length === 0);
    return (openEnded.some(mayShare) || mayPostFor(openEnded, facts)) && !unasked
      ? unknown('own-process')
      : runtime('host-used-before');
  }
  // An in-process tool may go on with its work after it has returned a result.
  const mayGoOn = (call: Call) => (call.kind !== 'command' || !call.closed) && namesHost(call, host);
  if (openEnded.length > 0 || (!unasked && calls.all.some(mayGoOn))) return unknown('own-process');
  return runtime(category === 'model' ? 'model-call' : outsideCalls(calls));
}

const outsideCalls = ({ open }: ToolCalls) => (open.some(mayUseNetwork) ? 'outside-tool-calls' : 'between-tool-calls');
