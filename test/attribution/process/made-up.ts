import { describeTraits } from '../../../attribution/process/traits.ts';

/** Above any pid that Linux gives out. */
let lastPid = 5_000_000;

/** A process as the finder would describe it. By default it was started before anything else happened. */
export function madeUpProcess(command: string, parent = undefined, tick = -1) {
  const pid = ++lastPid;
  return {
    ...describeTraits(command.split(' '), '', []),
    id: `${pid}@${tick}`,
    started: { pid, tick },
    parent,
    info: { pid, command, parents: [] },
  };
}
