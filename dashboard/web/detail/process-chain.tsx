import { useState } from 'preact/hooks';
import type { ShownEvent } from '../../api.ts';
import { inView } from '../state/route.ts';
import { Link } from '../ui/link.tsx';

/** Enough for a tool, its shell and its runtime. Above them are usually just terminals and init. */
const PARENTS_AT_FIRST = 3;
const CHARACTERS_AT_FIRST = 200;

/** From the outermost ancestor down to the process that held the socket. */
export function ProcessChain({ event: { process, source } }: { event: ShownEvent }) {
  const [isWhole, setWhole] = useState(false);
  if (!process) {
    return (
      <p class="aside">
        {source ? `The client is on another machine, ${source}, so its process is` : 'The process is'} not known.
      </p>
    );
  }
  const whole = [...process.parents.toReversed(), process];
  const shown = isWhole ? whole : whole.slice(-PARENTS_AT_FIRST - 1);
  const isCut = (command: string) => !isWhole && command.length > CHARACTERS_AT_FIRST;
  return (
    <>
      <ol class="process-chain" aria-label="Process chain">
        {shown.map(({ pid, command }) => (
          <li key={pid}>
            <code>{isCut(command) ? `${command.slice(0, CHARACTERS_AT_FIRST)}…` : command}</code>
            <Link to={inView('events', { pid: String(pid) })} aria-label={`Events of process ${pid}`}>
              {pid}
            </Link>
          </li>
        ))}
      </ol>
      {(isWhole || shown.length < whole.length || shown.some(({ command }) => isCut(command))) && (
        <button type="button" class="text-button" aria-expanded={isWhole} onClick={() => setWhole(!isWhole)}>
          {isWhole ? 'Show less' : 'Show the whole chain'}
        </button>
      )}
    </>
  );
}
