// The rules for a runtime whose tool calls are known, from its conversation or its hooks.
import { currentMoment, isAfter } from '../../linux/proc.ts';
import { lacksToolMarker } from '../process/runtime-trees.ts';
import type { SeenProcess } from '../process/table.ts';
import { type Call, isOverdue, mayUseNetwork, namesHost, runsProgram, type ToolCalls } from '../tools/calls.ts';
import { callsBehind } from '../tools/commands.ts';
import { hasWord } from '../tools/words.ts';
import {
  agent,
  atStartup,
  type Inference,
  isFixedJob,
  isHelper,
  isRoutine,
  mayBeFetchOfRoutineHost,
  namedBy,
  type ProcessFacts,
  runtime,
  unaskedEntry,
  unknown,
} from './facts.ts';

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
  const startedDuring = (process: SeenProcess) => calls.openAt(process.started).filter(mayUseNetwork);
  const during = startedDuring(top);
  const programs = branch.map(({ program }) => program);
  if (during.length > 0) {
    const naming = during.filter((call) => namesHost(call, host));
    const isKnownJob = lacksToolMarker(facts) && unaskedEntry(facts, programs);
    if (isHelper(facts)) return inferForServer(facts);
    if (naming.length > 0) return isKnownJob ? unknown('unmarked-child') : namedBy(naming, host);
    if (isKnownJob) return runtime('known-unasked');
    // The runtime stays the parent of what it starts, so an orphan was left by a command that has ended.
    const leaving =
      membership === 'detached' ? during.filter((call) => runsProgram(call) && !call.isSelfContained) : [];
    if (leaving.length > 0) return agent('during-tool-call', leaving, host);
    const isOwnJob = membership !== 'detached' && during.every((call) => worksElsewhere(call, facts));
    return isOwnJob ? runtime('outside-tool-calls') : unknown('unmarked-child');
  }

  const mayBeLeftOver = membership === 'detached' || branch.some(({ role }) => role === 'shell');
  if (mayBeLeftOver && (calls.hasForgotten || calls.all.some(mayRunAnything))) {
    const naming = calls.open.filter((call) => namesHost(call, host));
    return naming.length > 0 ? namedBy(naming, host) : unknown('long-lived-child');
  }
  if (!isFixedJob(branch)) return inferForServer(facts);
  const { earliest } = tree.conversation.clock;
  if (earliest && !isAfter(top.started, earliest)) return atStartup('started-before-model');
  return runtime(unaskedEntry(facts, programs) ? 'known-unasked' : 'between-tool-calls');
}

/** Whether an open call cannot have started this branch, which runs none of its commands. */
function worksElsewhere(call: Call, facts: ProcessFacts): boolean {
  const { branch } = facts;
  if (call.kind === 'command' && (call.isSelfContained || lacksToolMarker(facts))) return true;
  // A script may replace itself with any program, and a fetch tool may hand its URL to curl.
  const isMentioned = ({ program, words }: SeenProcess) =>
    hasWord(call.words, program) || call.hosts.some((host) => hasWord(words.all, host));
  const isPlain =
    call.kind === 'web' ? call.hosts.length > 0 : (call.kind === 'command' || call.kind === 'mcp') && !call.mayDetach;
  return isPlain && isFixedJob(branch) && !branch.some(isMentioned);
}

const mayRunAnything = (call: Call): boolean => runsProgram(call) || call.kind === 'other';

/** A child that stays: an MCP server, a browser or a kernel. It works for tool calls, and may have a schedule too. */
function inferForServer(facts: ProcessFacts): Inference {
  const { host, calls, usedBefore, branch, isInference } = facts;
  const looksLikeHelper = isHelper(facts);
  const mayServe = (call: Call) => mayUseNetwork(call) && !(looksLikeHelper && runsProgram(call));
  const served = calls.open.filter(mayServe);
  const naming = served.filter((call) => namesHost(call, host));
  const doubt = unknown(looksLikeHelper ? 'helper-process' : 'long-lived-child');
  if (naming.length > 0) return usedBefore === 'request' ? doubt : namedBy(naming, host);

  const unbounded = served.filter((call) => !call.isSelfContained);
  if (unbounded.length === 0) {
    if (usedBefore) return runtime('host-used-before');
    // A kernel or a worker may still be running what a call gave it.
    const mayBeWorking = calls.all.some((call) => mayServe(call) && (namesHost(call, host) || call.mayDetach));
    return mayBeWorking ? doubt : runtime(isInference ? 'model-call' : outsideCalls(calls));
  }
  const hostless = unbounded.filter(({ hosts }) => hosts.length === 0);
  if (usedBefore) return usedBefore === 'request' || hostless.length === 0 ? runtime('host-used-before') : doubt;
  const top = branch.at(-1) as SeenProcess;
  const isItsCall = (call: Call) =>
    (call.kind === 'mcp' || (looksLikeHelper && call.tool !== undefined)) &&
    !isAfter(top.started, call.opened) &&
    isTimely(call);
  const serving = hostless.filter(isItsCall);
  return serving.length > 0 && !isHousekeeping(facts) ? agent('during-tool-call', serving, host) : doubt;
}

function inferForOwnProcess(facts: ProcessFacts): Inference {
  const { host, calls, usedBefore, isInference, runtime: tree } = facts;
  if (isInference) return runtime('model-call');
  if (isRoutine(facts)) {
    if (mayBeFetchOfRoutineHost(facts)) return unknown('own-process');
    return runtime(facts.category === 'model' ? 'model-call' : 'host-used-before');
  }
  // Some runtimes relay their commands' traffic through their own process.
  const mayServe = (call: Call) => mayUseNetwork(call) && !(call.kind === 'command' && tree.toolsConnectThemselves);
  const served = calls.open.filter(mayServe);
  const naming = served.filter((call) => namesHost(call, host));
  if (naming.length > 0) return usedBefore === 'request' ? unknown('own-process') : namedBy(naming, host);

  const unasked = unaskedEntry(facts);
  if ((unasked && !unasked.shared) || isHousekeeping(facts)) return runtime('known-unasked');
  const unbounded = served.filter((call) => !call.isSelfContained);
  const hostless = unbounded.filter(({ hosts }) => hosts.length === 0);
  // A remote MCP server, or a search API, gets the same request for a tool as for the runtime.
  if (usedBefore) {
    const mayBeShared = unbounded.some(({ kind }) => kind === 'mcp') || hostless.some(({ kind }) => kind !== 'command');
    return mayBeShared && !unasked ? unknown('own-process') : runtime('host-used-before');
  }
  if (unbounded.length === 0) {
    const mayBeNamedWork = calls.all.some((call) => (call.kind !== 'command' || !call.closed) && namesHost(call, host));
    if (mayBeNamedWork && !unasked) return unknown('own-process');
    return runtime(facts.category === 'model' ? 'model-call' : outsideCalls(calls));
  }
  const searching = hostless.filter((call) => call.kind === 'web' && isTimely(call));
  const isNew = !unasked && facts.category !== 'model' && facts.category !== 'messaging';
  return searching.length > 0 && isNew ? agent('during-tool-call', searching, host) : unknown('own-process');
}

const isTimely = (call: Call): boolean => !isOverdue(call, currentMoment());
const isHousekeeping = ({ category }: ProcessFacts): boolean => category === 'telemetry' || category === 'update';
const outsideCalls = ({ open }: ToolCalls) => (open.some(mayUseNetwork) ? 'outside-tool-calls' : 'between-tool-calls');
