import type { Log } from '../../log/log.ts';
import type { LoadedPolicy } from '../../policy/load.ts';
import { type PolicyWatcher, watchPolicy } from '../../policy/watch.ts';
import type { Engine } from '../engine/engine.ts';
import type { PolicyFlags } from '../flags.ts';
import { describePolicy } from './banner.ts';

/** Applies each good edit of the policy, and says so of each broken one. */
export function followPolicy(flags: PolicyFlags, first: LoadedPolicy, engine: Engine, log: Log): PolicyWatcher {
  const { gate, journal, metrics } = engine;
  let inForce = first;
  return watchPolicy(flags, first, {
    onLoaded(loaded) {
      gate.reload(loaded.policy);
      metrics.policyReloaded('success');
      journal.update({ policyError: '' });
      if (loaded.text !== inForce.text) {
        const namesModel = loaded.policy.namedModels !== 'none';
        journal.update({ mode: loaded.mode, policyPath: loaded.path, policyText: loaded.text, namesModel });
        journal.note(
          'The policy was changed during the run. Each event names its rule, but only the last policy is kept.',
        );
      }
      inForce = loaded;
      log.info(`Policy reloaded: ${describePolicy(loaded)}.`);
    },
    onError(message) {
      metrics.policyReloaded('failure');
      journal.update({ policyError: message });
      log.warn(`The policy was not reloaded, and the last good one stays in force.\n${message}`);
    },
  });
}
