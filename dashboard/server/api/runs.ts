import { statSync } from 'node:fs';
import { UsageError } from '../../../core/errors.ts';
import type { RunInfo } from '../../../report/model/verdict.ts';
import { runInfoOf } from '../../../report/summary/run-info.ts';
import { RunReader, UnreadableRun } from '../../../store/reader.ts';
import { listRunFiles, type RunFile } from '../../../store/run-files.ts';
import { NoSuchRun, Store } from '../../../store/store.ts';
import type { RunList, Status } from '../../api.ts';
import type { ParametersOf } from './parameters.ts';
import type { QueryContext } from './query.ts';

/** The run picker offers this many. The Runs view has the rest. */
const RECENT_RUNS = 15;

type Entry = RunInfo | UnreadableRun;

const isReadable = (entry: Entry | undefined): entry is RunInfo => !!entry && !(entry instanceof UnreadableRun);

/** The runs of a store, newest first. An open page asks every second, so an ended run's file is opened only once. */
export class RunIndex {
  readonly #context: QueryContext;
  readonly #store: Store;
  readonly #ended = new Map<string, { changedAt: number | undefined; run: RunInfo }>();

  constructor(context: QueryContext) {
    this.#context = context;
    this.#store = new Store(context.dataDir);
  }

  /** A run that is missing or damaged gives a `problem`. No other run ever stands in for it. */
  status(wanted: string | undefined): Status {
    const { dataDir, liveRun = null, proxyUrl = null } = this.#context;
    const files = listRunFiles(dataDir);
    const recent = files.slice(0, RECENT_RUNS).map((file) => this.#entry(file));
    const status = { recent: recent.filter(isReadable), runCount: files.length, liveRun, proxyUrl };
    const reference = wanted ?? liveRun ?? (files.length > 0 ? 'latest' : undefined);
    if (reference === undefined) return status;
    try {
      const run = this.#store.read(reference, (reader) => reader.run());
      const index = files.findIndex(({ id }) => id === run.id);
      const previous = this.#firstReadable(files.slice(index + 1));
      const next = this.#firstReadable(files.slice(0, index).reverse());
      const policyError = (run.state === 'live' && run.policyError) || undefined;
      return { ...status, run: runInfoOf(run), previous, next, eventsTrimmed: run.eventsTrimmed, policyError };
    } catch (error) {
      if (error instanceof NoSuchRun && reference === liveRun) {
        return { ...status, problem: 'The live run is not in the store. If it stays so, the log says why.' };
      }
      if (error instanceof UsageError) return { ...status, problem: error.message };
      throw error;
    }
  }

  list({ search, skip, limit, include }: ParametersOf<'runs'>): RunList {
    const { dataDir, liveRun = null, proxyUrl = null } = this.#context;
    const entries = listRunFiles(dataDir).map((file) => this.#entry(file));
    const matches = entries.filter(isReadable).filter(mentions(search));
    const runs = matches.slice(skip, skip + limit);
    const included = include === undefined ? undefined : this.#find(include);
    if (included && !runs.some(({ id }) => id === included.id)) runs.push(included);
    const unreadable = entries.filter((entry) => entry instanceof UnreadableRun).map(({ message }) => message);
    return { runs, total: matches.length, unreadable, liveRun, proxyUrl };
  }

  /** The ids of two runs, the earlier one first. */
  inOrder(one: string, other: string): [string, string] {
    const ids = [one, other].map((reference) => this.#store.read(reference, ({ file }) => file.id));
    const [later, earlier] = listRunFiles(this.#context.dataDir).filter(({ id }) => ids.includes(id));
    if (!later || !earlier) throw new UsageError('A run cannot be compared with itself. Choose another run.');
    return [earlier.id, later.id];
  }

  #find(reference: string): RunInfo | undefined {
    try {
      return this.#store.read(reference, (reader) => runInfoOf(reader.run()));
    } catch (error) {
      if (error instanceof NoSuchRun || error instanceof UnreadableRun) return undefined;
      throw error;
    }
  }

  #firstReadable(files: RunFile[]): RunInfo | undefined {
    for (const file of files) {
      const entry = this.#entry(file);
      if (isReadable(entry)) return entry;
    }
    return undefined;
  }

  #entry(file: RunFile): Entry {
    const changedAt = statSync(file.path, { throwIfNoEntry: false })?.ctimeMs;
    const known = this.#ended.get(file.id);
    if (known && known.changedAt === changedAt) return known.run;
    try {
      const run = RunReader.read(file, (reader) => runInfoOf(reader.run()));
      if (run.state === 'ended') this.#ended.set(file.id, { changedAt, run });
      return run;
    } catch (error) {
      if (error instanceof UnreadableRun) return error;
      throw error;
    }
  }
}

/** Every word of the search must occur in the run's id, name, command, profile, mode, state or start. */
function mentions(search: string): (run: RunInfo) => boolean {
  const words = search.toLowerCase().split(/\s+/);
  return ({ id, name, command, profile, mode, state, startedAt }) => {
    const text = [id, name, command ?? 'outgate serve', profile, mode, state, startedAt].join(' ').toLowerCase();
    return words.every((word) => text.includes(word));
  };
}
