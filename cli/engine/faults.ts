import { errorCode, errorMessage } from '../../core/errors.ts';
import { ThrottledWarning } from '../../core/throttled-warning.ts';
import type { Journal } from './journal.ts';

// An agent that has found a way to cause an internal error must not be able to flood the log with it.
const MAX_FAULTS_LOGGED = 20;
const SHORTAGES = ['EMFILE', 'ENFILE'];

/** Tells the operator, and the run's record, of attempts that were dropped without a decision. */
export function faultReporter(journal: Journal, warn: (text: string) => void): (error: unknown) => void {
  let faults = 0;
  let unread = 0;
  const shortage = new ThrottledWarning((count) => {
    journal.note('outgate ran out of file descriptors. The connections that it closed unread have no event.');
    warn(`No file descriptors are left, so connections are closed unread (${count} so far). Raise ulimit -n.`);
  });
  return (error) => {
    if (SHORTAGES.includes(errorCode(error) ?? '')) shortage.update(++unread);
    else if (++faults <= MAX_FAULTS_LOGGED) {
      journal.note('outgate met an internal error. The attempt that caused it was dropped, and may have no event.');
      warn(`An internal error dropped an attempt: ${(error instanceof Error && error.stack) || errorMessage(error)}`);
    }
    journal.update({ attemptsDropped: faults + unread });
  };
}
