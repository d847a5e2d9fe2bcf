// The rules for a client whose processes cannot be seen, as in another container. Only its tool calls are known.
import { currentMoment } from '../../linux/proc.ts';
import { type Call, isOverdue, mayHaveLeftProcess, mayUseNetwork, namesHost, runsProgram } from '../tools/calls.ts';
import { hasWord } from '../tools/words.ts';
import {
  type AttemptFacts,
  agent,
  type Inference,
  isRoutine,
  mayBeFetchOfRoutineHost,
  namedBy,
  runtime,
  unaskedEntry,
  unknown,
} from './facts.ts';

const INSTALLERS = 'pip pip3 uv uvx pipx poetry npm npx pnpm yarn bun cargo go gem apt apt-get apk conda mvn'.split(
  ' ',
);

export function inferWithoutProcess(facts: AttemptFacts): Inference {
  const { host, category, calls, usedBefore, isInference, profile } = facts;
  const doubt = unknown('no-process');
  if (!calls.areKnown) return doubt;
  const open = calls.open.filter(mayUseNetwork);
  const possible = [...open, ...calls.all.filter((call) => call.closed && mayHaveLeftProcess(call))];
  const naming = possible.filter((call) => namesHost(call, host));
  if (isInference || isRoutine(facts) || (category === 'messaging' && naming.length === 0)) {
    if (naming.some(runsProgram) || (!isInference && mayBeFetchOfRoutineHost(facts))) return doubt;
    return runtime(category === 'model' ? 'model-call' : 'host-used-before');
  }
  if (naming.length > 0) {
    const stillOpen = naming.filter(({ closed }) => !closed);
    if (usedBefore === 'request' || (usedBefore && stillOpen.length === 0)) return doubt;
    return namedBy(stillOpen.length > 0 ? stillOpen : naming, host);
  }

  const unbounded = possible.filter((call) => !call.isSelfContained);
  if (unbounded.length === 0 && !calls.hasForgotten) {
    return runtime(open.length > 0 ? 'outside-tool-calls' : 'between-tool-calls');
  }
  const unasked = unaskedEntry(facts);
  if (unasked && !unasked.shared) return runtime('known-unasked');
  if (usedBefore === 'request' && category !== 'package-registry' && unbounded.every(({ kind }) => kind !== 'mcp')) {
    return runtime('host-used-before');
  }
  const mayBeRuntime = usedBefore || profile?.unasked.some(({ hosts }) => hosts.includes(host));
  const explains = (call: Call) =>
    category === 'package-registry'
      ? INSTALLERS.some((name) => hasWord(call.command, name))
      : category === 'other' &&
        !mayBeRuntime &&
        call.hosts.length === 0 &&
        (call.kind === 'web' || call.kind === 'mcp');
  const explaining = open.filter((call) => explains(call) && !isOverdue(call, currentMoment()));
  return explaining.length > 0 ? agent('during-tool-call', explaining, host) : doubt;
}
