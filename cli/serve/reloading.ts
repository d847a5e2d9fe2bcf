import { errorMessage } from '../../core/errors.ts';
import type { Log } from '../../log/log.ts';
import type { LoadedPolicy } from '../../policy/load.ts';
import { type PolicyWatcher, watchPolicy } from '../../policy/watch.ts';
import type { Engine } from '../engine/engine.ts';
import type { PolicyFlags } from '../flags.ts';
import { describePolicy } from './banner.ts';

/** Applies each good edit of the policy, and reports each broken one. */
export function followPolicy(flags: PolicyFlags, first: LoadedPolicy, engine: Engine, log: Log): PolicyWatcher {
  const { journal, metrics } = engine;
  let inForce = first;
  let applying = Promise.resolve();

  async function apply(loaded: LoadedPolicy): Promise<void> {
    await engine.reload(loaded.policy);
    metrics.policyReloaded('success');
    journal.update({ policyError: '' });
    if (loaded.text !== inForce.text) {
      journal.update({ mode: loaded.mode, policyPath: loaded.path, policyText: loaded.text });
      journal.note(
        'The policy was changed during the run. Each event names its rule, but only the last policy is kept.',
      );
    }
    log.info(`Policy reloaded: ${describePolicy(loaded)}.`);
    for (const warning of lostDenials(inForce, loaded)) log.warn(warning);
    inForce = loaded;
  }

  function onError(message: string): void {
    metrics.policyReloaded('failure');
    journal.update({ policyError: message });
    log.warn(`The policy was not reloaded, and the last good one stays in force.\n${message}`);
  }

  return watchPolicy(flags, first, {
    onLoaded(loaded) {
      applying = applying.then(() => apply(loaded)).catch((error) => onError(errorMessage(error)));
    },
    onError,
  });
}

/** A download that failed leaves an empty list, which loads without an error and opens what the list had closed. */
function lostDenials(before: LoadedPolicy, after: LoadedPolicy): string[] {
  const filesOf = ({ rules }: LoadedPolicy) =>
    new Set(rules.filter(({ effect }) => effect === 'deny').map(({ place }) => place.file));
  const stillDenying = filesOf(after);
  return [...filesOf(before)]
    .filter((file) => !stillDenying.has(file))
    .map((file) => `The deny list in ${file} is now empty or gone. What it refused is no longer refused by it.`);
}
