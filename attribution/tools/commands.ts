// Ties a process to the tool call whose command it runs.
import { isAfter } from '../../linux/proc.ts';
import type { SeenProcess } from '../process/table.ts';
import type { Call, ToolCalls } from './calls.ts';
import { hasAll, hasWord } from './words.ts';

/** The calls whose command this process or one above it runs. Of the nearest such process, since shells are reused. */
export function callsBehind(branch: readonly SeenProcess[], calls: ToolCalls, isDetached: boolean): Call[] {
  // A command may start a program after its call has closed, but only from a shell that is still running it.
  const mayBeLate = isDetached || branch.some(({ role, runsWhatItReads }) => role === 'shell' || runsWhatItReads);
  for (const process of branch) {
    const during = calls.openAt(process.started).filter((call) => runsCommand(process, call));
    if (during.length > 0) return during;
  }
  if (!mayBeLate) return [];
  const isFrom = (call: Call) => (process: SeenProcess) =>
    isAfter(process.started, call.opened) && isQuotedBy(process, call);
  const latest = calls.all.findLast((call) => branch.some(isFrom(call)));
  return latest ? [latest] : [];
}

function runsCommand(process: SeenProcess, call: Call): boolean {
  if (isQuotedBy(process, call)) return true;
  if (call.kind !== 'command' || !process.cameFromShell) return false;
  // A shell that is wrapped around the command, or the command's program with its variables filled in.
  return hasAll(process.words.all, call.command) || (!process.isShell && hasWord(call.command, process.program));
}

function isQuotedBy(process: SeenProcess, call: Call): boolean {
  return hasAll(call.command, process.words.own);
}
