import { errorMessage } from '../../core/errors.ts';
import { closingSummary } from '../../report/formats/closing-summary.ts';
import { Store } from '../../store/store.ts';
import { unlessDefault } from '../flags.ts';
import { say } from './messages.ts';

/** Prints the summary of a run that has ended, as the store now holds it. */
export async function summarise(dataDir: string, runId: string): Promise<void> {
  try {
    const reader = new Store(dataDir).open(runId);
    process.stderr.write(
      await closingSummary(reader, process.stderr, unlessDefault(dataDir)).finally(() => reader.close()),
    );
  } catch (error) {
    say(`no summary of this run: ${errorMessage(error)}`);
  }
}
