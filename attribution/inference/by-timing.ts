// The rules that turn a process's place in a runtime's tree into an origin. Each says `unknown` rather than guess.
import type { Category } from '../../core/vocabulary.ts';
import { currentMoment, isAfter, type Moment, TICKS_PER_SECOND } from '../../linux/proc.ts';
import type { Attribution } from '../attributor.ts';
import type { Evidence } from '../evidence.ts';
import { isMaintenance } from '../process/program.ts';
import { mayHaveLostMarker, type Placement } from '../process/runtime-trees.ts';
import { type SeenProcess, takesInput } from '../process/table.ts';
import { listsHost, type Profile, type Unasked } from '../profile.ts';
import { isOverdue, type ToolCalls, toolAmong } from '../tools/calls.ts';

/** How long after the model's first answer a process from start-up may still be at its start-up work. */
const SETTLING_TICKS = 2 * TICKS_PER_SECOND;

export interface OriginFacts extends Placement {
  process: SeenProcess;
  host: string;
  category: Category;
  /** The profiles whose markers count: the runtime's, or all where it has none. */
  profiles: readonly Profile[];
  calls: ToolCalls | undefined;
  knowsModelHost: boolean;
  /** This process has gone to this host before, at a time when that was the runtime's doing. */
  usedBefore: boolean;
}

const runtime = (evidence: Evidence): Attribution => ({ origin: 'runtime', evidence });
const unknown = (evidence: Evidence): Attribution => ({ origin: 'unknown', evidence });
const atStartup = (evidence: Evidence): Attribution => ({ origin: 'runtime', evidence, startup: true });

export function infer(facts: OriginFacts): Attribution {
  const { earliest, isSettled } = facts.runtime.clock;
  if (!earliest && facts.standing === 'member' && facts.knowsModelHost) return atStartup('before-model');
  const attribution = facts.branch.length === 0 ? inferForOwnProcess(facts) : inferForChild(facts, earliest);
  return isSettled && attribution.origin === 'runtime' ? { startup: false, ...attribution } : attribution;
}

/** What a process is when it is known to be a tool, with the call that started it. */
export function asTool(evidence: Evidence, { branch, process, calls, host }: OriginFacts): Attribution {
  // A shell may outlive the call that started it, so the nearest process that a call accounts for decides.
  const during = [process, ...branch]
    .map(({ started }) => calls?.openAt(started) ?? [])
    .find(({ length }) => length > 0);
  return { origin: 'agent', evidence, tool: toolAmong(during ?? [], host) };
}

function inferForOwnProcess(facts: OriginFacts): Attribution {
  const { host, category, calls, usedBefore, standing } = facts;
  const working = calls?.open.filter(({ works }) => works === 'in-process') ?? [];
  // The runtime talks to its model and its messaging API all the while, whatever a tool is told to fetch.
  const isRoutine = usedBefore && (category === 'model' || category === 'messaging');
  if (!isRoutine && working.some(({ hosts }) => hosts.includes(host))) {
    return { origin: 'agent', evidence: 'hook', tool: toolAmong(working, host) };
  }
  if (category === 'model' && standing !== 'outsider') return runtime('model-call');
  const unasked = unaskedBy(facts, ({ programs }) => programs.length === 0);
  if (unasked && !unasked.shared && standing !== 'outsider') return runtime('known-unasked');
  if (usedBefore) return runtime('host-used-before');
  if (calls?.areAnnounced && calls.open.length === 0) return runtime('between-tool-calls');

  const isHousekeeping = unasked || category === 'telemetry' || category === 'update' || category === 'messaging';
  if (!isHousekeeping && working.some((call) => !isOverdue(call, currentMoment()))) {
    return { origin: 'agent', evidence: 'during-tool-call', tool: toolAmong(working, host) };
  }
  const { earliest, answered } = facts.runtime.clock;
  return unknown(answered ? 'own-process' : earliest ? 'unclear-timing' : whyNoClock(facts));
}

function inferForChild(facts: OriginFacts, earliest: Moment | undefined): Attribution {
  const { branch, host, category, calls, standing } = facts;
  const { profile, callsThroughChildren, clock } = facts.runtime;
  const isLate = ({ started }: SeenProcess) => earliest !== undefined && isAfter(started, earliest);
  // Where every tool carries a marker, a child without one is none, unless it has lost what carried it.
  const marksTools = profile !== undefined && profile.tools.length > 0;
  const replacedItsShell = branch.slice(-1).some((top) => mayHaveLostMarker(top, facts.runtime));
  const lacksMarker = marksTools && !replacedItsShell && standing !== 'detached' && standing !== 'outsider';
  const runs = ({ programs }: Unasked) => branch.some(({ program }) => programs.includes(program));
  if (isHelper(facts)) return inferForHelper(facts);
  if (lacksMarker && unaskedBy(facts, runs)) {
    const isNamed = calls?.open.some(({ hosts, works }) => works === 'in-child' && hosts.includes(host));
    if (!isNamed) return earliest && !branch.every(isLate) ? atStartup('known-unasked') : runtime('known-unasked');
  }
  if (!earliest) return unknown(whyNoClock(facts));
  if (category === 'model' && callsThroughChildren) return runtime('model-call');

  const late = branch.findLast(isLate);
  const parent = late && branch[branch.indexOf(late) + 1];
  const isFromStartup = !late || (parent !== undefined && parent.role !== 'shell');
  if (isFromStartup) return standing === 'member' ? inferForEarlyChild(facts, earliest) : unknown('long-lived-child');
  if (!clock.answered || !isAfter(late.started, clock.answered)) return unknown('unclear-timing');

  const during = calls?.openAt(late.started) ?? [];
  if (during.some(({ hosts, works }) => works !== 'offline' && hosts.includes(host))) return asTool('hook', facts);
  if (replacedItsShell && during.some(({ works }) => works === 'in-child')) return asTool('during-tool-call', facts);
  if (marksTools || (calls?.areAnnounced && during.length === 0)) return unknown('unmarked-child');
  // Runtimes list their models, and then update and install. Tools go through a shell.
  const mayBeMaintenance =
    !clock.isSettled &&
    branch.some(({ program }) => isMaintenance(program)) &&
    !branch.some(({ cameFromShell }) => cameFromShell);
  return mayBeMaintenance ? unknown('unclear-timing') : asTool('started-after-model', facts);
}

/** Start-up traffic races the first answer, and may land after it. A server from start-up may work for tools. */
function inferForEarlyChild({ branch, process, host, usedBefore }: OriginFacts, earliest: Moment): Attribution {
  const isFixedJob = branch.every(
    ({ role, runsWhatItReads }) => (role === 'one-shot' || role === 'script') && !runsWhatItReads,
  );
  if (isFixedJob) return atStartup('started-before-model');
  if (isAfter(process.started, earliest)) return unknown('long-lived-child');
  if (usedBefore) return runtime('host-used-before');
  const isSettling = currentMoment().tick - earliest.tick < SETTLING_TICKS;
  const hasItsOrders =
    process.info.command.includes(host) || !branch.some((each) => takesInput(each, each === process ? 1 : 0));
  return isSettling && hasItsOrders ? atStartup('started-before-model') : unknown('long-lived-child');
}

function inferForHelper({ calls, host }: OriginFacts): Attribution {
  const working = calls?.open.filter(({ works }) => works === 'in-process') ?? [];
  const tool = toolAmong(working, host);
  if (working.some(({ hosts }) => hosts.includes(host))) return { origin: 'agent', evidence: 'hook', tool };
  const isServing = working.some((call) => call.tool.name.startsWith('mcp_') && !isOverdue(call, currentMoment()));
  return isServing ? { origin: 'agent', evidence: 'during-tool-call', tool } : unknown('helper-process');
}

function isHelper({ branch, profiles }: OriginFacts): boolean {
  return branch.some(
    ({ looksLikeHelper, markers }) =>
      looksLikeHelper || profiles.some(({ helpers }) => helpers.some((marker) => markers.includes(marker))),
  );
}

function unaskedBy(
  { runtime: { profile }, host }: OriginFacts,
  fits: (entry: Unasked) => boolean,
): Unasked | undefined {
  return profile?.unasked.find((entry) => listsHost(entry, host) && fits(entry));
}

function whyNoClock({ knowsModelHost }: OriginFacts): Evidence {
  return knowsModelHost ? 'outside-runtime' : 'no-model-host';
}
