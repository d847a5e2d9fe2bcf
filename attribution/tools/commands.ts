// Ties a process to the tool call whose command it runs.
import { isAfter } from '../../linux/proc.ts';
import type { SeenProcess } from '../process/table.ts';
import type { Call, ToolCalls } from './calls.ts';
import { hasAll, hasWord } from './words.ts';

/** The calls whose command a process of the branch runs. The nearest such process decides, since shells are reused. */
export function callsBehind(branch: readonly SeenProcess[], calls: ToolCalls, isDetached: boolean): Call[] {
  // A command may start a program after its call has closed, but only from a shell that is still running it.
  const mayBeLate = isDetached || branch.some(({ role, runsWhatItReads }) => role === 'shell' || runsWhatItReads);
  for (const fits of [runsCommand, runsProgramOf]) {
    for (const process of branch) {
      const during = calls.openAt(process.started).filter((call) => fits(process, call));
      if (during.length > 0) return during;
    }
  }
  if (!mayBeLate) return [];
  const isFrom = (call: Call) => (process: SeenProcess) =>
    isAfter(process.started, call.opened) && isPartOf(process, call);
  const latest = calls.all.findLast((call) => branch.some(isFrom(call)));
  return latest ? [latest] : [];
}

/** The process is the command, a part of it, or a shell that is wrapped around it. */
function runsCommand(process: SeenProcess, call: Call): boolean {
  return (
    isPartOf(process, call) || (call.kind === 'command' && process.isShell && hasAll(process.words.all, call.command))
  );
}

/** A shell has replaced itself with a program of the command, and filled in variables that hide the rest. */
function runsProgramOf({ cameFromShell, isShell, program }: SeenProcess, call: Call): boolean {
  return call.kind === 'command' && cameFromShell && !isShell && hasWord(call.command, program);
}

/** All words of the process's own command line are in the call's command. */
function isPartOf(process: SeenProcess, call: Call): boolean {
  return hasAll(call.command, process.words.own);
}
