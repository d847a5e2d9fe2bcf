// The rules for a runtime whose tool calls are not known. All that they have is when its model first answered.
import { isAfter } from '../../linux/proc.ts';
import type { Evidence } from '../evidence.ts';
import { isMaintenance } from '../process/program.ts';
import { lacksToolMarker } from '../process/runtime-trees.ts';
import type { SeenProcess } from '../process/table.ts';
import {
  atStartup,
  type Inference,
  isFixedJob,
  isHelper,
  isRoutine,
  isTelemetryOrUpdate,
  type ProcessFacts,
  runtime,
  unaskedEntry,
  unknown,
} from './facts.ts';

export function inferByTiming(facts: ProcessFacts): Inference {
  return facts.branch.length === 0 ? inferForOwnProcess(facts) : inferForChild(facts);
}

/** An in-process tool can go wherever the runtime goes, so a host that the runtime has used proves nothing. */
function inferForOwnProcess(facts: ProcessFacts): Inference {
  const { host, category, usedBefore, membership, isInference, profile } = facts;
  const { earliest, answered } = facts.runtime.conversation.clock;
  if (membership !== 'outsider') {
    const isItsModel = !earliest || usedBefore || profile?.needs.some((need) => need.host === host);
    if (isInference || (category === 'model' && isItsModel)) return runtime('model-call');
    const unasked = unaskedEntry(facts);
    if (unasked && !unasked.shared) return runtime('known-unasked');
  }
  if (usedBefore === 'request' || isRoutine(facts) || (usedBefore && isTelemetryOrUpdate(facts))) {
    return runtime('host-used-before');
  }
  return unknown(answered ? 'own-process' : earliest ? 'unclear-timing' : whyNoClock(facts));
}

function inferForChild(facts: ProcessFacts): Inference {
  const { branch, category, membership, profile } = facts;
  const { callsThroughChildren, conversation } = facts.runtime;
  const { earliest, answered } = conversation.clock;
  const isLate = ({ started }: SeenProcess) => earliest !== undefined && isAfter(started, earliest);
  if (isHelper(facts)) return unknown('helper-process');
  if (lacksToolMarker(facts) && unaskedEntry(facts, branch)) {
    return earliest && !branch.every(isLate) ? atStartup('known-unasked') : runtime('known-unasked');
  }
  if (!earliest) return unknown(whyNoClock(facts));
  if (category === 'model' && callsThroughChildren) return runtime('model-call');

  const late = branch.findLast(isLate);
  const parent = late && branch[branch.indexOf(late) + 1];
  const isFromStartup = !late || (parent !== undefined && parent.role !== 'shell');
  if (isFromStartup) return membership === 'member' ? inferForEarlyChild(facts) : unknown('long-lived-child');
  if (!answered || !isAfter(late.started, answered)) return unknown('unclear-timing');

  // Runtimes start git, installers and reporters for themselves at any time, while their tools go through a shell.
  const mayBeMaintenance =
    (isTelemetryOrUpdate(facts) || branch.some(({ program }) => isMaintenance(program))) &&
    !branch.some(({ cameFromShell }) => cameFromShell);
  const isUnclear = mayBeMaintenance || conversation.isEncrypted || (profile?.tools.length ?? 0) > 0;
  return isUnclear ? unknown('unmarked-child') : { origin: 'agent', evidence: 'started-after-model' };
}

/** Start-up traffic races the first answer, and may land after it. A server from start-up may work for tools. */
function inferForEarlyChild({ branch, process, host, usedBefore, runtime: tree }: ProcessFacts): Inference {
  const { earliest } = tree.conversation.clock;
  if (isFixedJob(branch)) return atStartup('started-before-model');
  if (earliest && isAfter(process.started, earliest)) return unknown('long-lived-child');
  if (usedBefore === 'request') return runtime('host-used-before');
  return process.info.command.includes(host) ? atStartup('started-before-model') : unknown('long-lived-child');
}

function whyNoClock({ seesModelCalls }: ProcessFacts): Evidence {
  return seesModelCalls ? 'outside-runtime' : 'no-model-host';
}
