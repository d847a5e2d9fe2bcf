// The run and the criteria that `report`, `check` and `export` grade.
import type { Option } from 'commander';
import { supplyCriteria } from '../report/criteria/commands.ts';
import type { SuppliedCriteria } from '../report/criteria/criterion.ts';
import type { RunReader } from '../store/reader.ts';
import { Store } from '../store/store.ts';
import { flag } from './flags.ts';

export interface GradedRunFlags {
  data: string;
  run: string;
  criteria?: string;
}

export function criteriaFlag(): Option {
  return flag('--criteria <file>', 'grade by this file and run its commands (default: those fixed for the run)');
}

/** The run is found first, so that a wrong name runs no command, and a command that makes a run does not change `latest`. */
export async function readGraded<Result>(
  { data, run, criteria }: GradedRunFlags,
  read: (reader: RunReader, supplied?: SuppliedCriteria) => Result,
): Promise<Result> {
  const store = new Store(data);
  const id = store.read(run, (reader) => reader.run().id);
  const supplied = criteria === undefined ? undefined : await supplyCriteria(criteria);
  return store.read(id, (reader) => read(reader, supplied));
}
