import { existsSync } from 'node:fs';
import { errorMessage, UsageError } from '../core/errors.ts';
import { printable } from '../core/text/printable.ts';
import { RunReader, UnreadableRun } from './reader.ts';
import { listRunFiles, newestFirst, type RunFile, removeRun, runsFolder } from './run-files.ts';
import { canMarkStart, digestOfName, listStarts, type RunStart } from './starts.ts';

/** A name such as "2" or "b" that no run has would otherwise pick, or delete, whichever id happens to start so. */
const SHORTEST_ID_PREFIX = 4;

export class NoSuchRun extends UsageError {}

/** The runs in a data directory. Holds nothing open, creates nothing, and a directory that is missing has no runs. */
export class Store {
  readonly directory: string;

  constructor(directory: string) {
    this.directory = directory;
  }

  /** Does the work on one snapshot of a run. `reference` is `latest`, an id, a name or the start of an id. */
  read<Result>(reference: string, work: (reader: RunReader) => Result): Result {
    return RunReader.read(this.#findRecorded(reference), work);
  }

  /** For a gate. Throws where `reference` means the newest run, and a newer one may have failed without a trace. */
  requireNewestKnown(reference: string): void {
    if (canMarkStart(runsFolder(this.directory))) return;
    const { id, state } = this.read(reference, (reader) => reader.run());
    if (id.startsWith(reference) || state === 'live') return;
    throw new UsageError(
      `The store in ${this.directory} cannot be written, so a later run may have failed to start. The newest on record for "${printable(reference)}" is ${id}: give that id if you mean it.`,
    );
  }

  /** For work that takes its time, such as following or exporting. The caller closes it. */
  open(reference: string): RunReader {
    return new RunReader(this.#findRecorded(reference));
  }

  /** What `describe` makes of each run, newest first, and a sentence for each that cannot be read. */
  list<Entry>(describe: (reader: RunReader) => Entry, limit?: number): { runs: Entry[]; unreadable: string[] } {
    const runs: Entry[] = [];
    const unreadable: string[] = [];
    for (const file of listRunFiles(this.directory).slice(0, limit)) {
      const result = tryToRead(file, describe);
      if (result instanceof UnreadableRun) unreadable.push(result.message);
      else runs.push(result);
    }
    return { runs, unreadable };
  }

  /** Removes runs that are over or cannot be read, and yields each. If any reference is wrong, nothing is removed. */
  *delete(references: string[]): Generator<{ id: string; name?: string }> {
    const files = new Map(references.map((reference) => this.#find(reference)).map((file) => [file.path, file]));
    const runs = [...files.values()].map((file) => {
      const read = tryToRead(file, (reader) => ({ name: reader.run().name, isOver: reader.isOver() }));
      if (read instanceof UnreadableRun) return file;
      if (!read.isOver) throw new UsageError(`Run ${file.id} is still recording. Stop it first.`);
      return { ...file, name: read.name };
    });
    for (const run of runs) {
      try {
        removeRun(run);
      } catch (error) {
        throw new UsageError(`Run ${run.id} cannot be deleted: ${errorMessage(error)}.`);
      }
      yield run;
    }
  }

  #findRecorded(reference: string): RunFile {
    const file = this.#find(reference);
    if (existsSync(file.path)) return file;
    throw new NoSuchRun(
      `"${printable(reference)}" means run ${file.id}, which has no record: it did not start, is still starting, or its file ${file.path} was deleted. For an earlier run give its id, which \`outgate runs\` lists.`,
    );
  }

  /** The file may be missing, where a start is all that is left of the run. */
  #find(reference: string): RunFile {
    const recorded = listRunFiles(this.directory);
    if (recorded.length === 0)
      throw new NoSuchRun(`There are no runs in ${this.directory}. \`outgate run\` and \`outgate serve\` record one.`);
    const starts = listStarts(runsFolder(this.directory));
    const files = newestFirst([...new Map([...recorded, ...starts].map((file) => [file.path, file])).values()]);
    const exact = files.find(({ id }) => reference === 'latest' || id === reference);
    if (exact) return exact;
    const { named, unreadable } = findByName(files, reference);
    if (named && !unreadable) return named;
    const [match, ...rivals] = files.filter(
      ({ id }) => reference.length >= SHORTEST_ID_PREFIX && id.startsWith(reference),
    );
    const quoted = `"${printable(reference)}"`;
    if (unreadable && (named || !match)) {
      const older = named ? ` The newest that can be read is ${named.id}: give that id if you mean it.` : '';
      throw new UnreadableRun(unreadable.file, unreadable.cause, `It may be the newest run named ${quoted}.${older}`);
    }
    if (!match)
      throw new NoSuchRun(`No run in ${this.directory} has the id or name ${quoted}. \`outgate runs\` lists them.`);
    if (rivals[0])
      throw new NoSuchRun(`${quoted} starts several ids, such as ${match.id} and ${rivals[0].id}. Give more of it.`);
    return match;
  }
}

/** Finds the newest run of that name, and any newer run that is unreadable and so may have the name too. */
function findByName(files: (RunFile | RunStart)[], name: string): { named?: RunFile; unreadable?: UnreadableRun } {
  const digest = name === '' ? undefined : digestOfName(name);
  let unreadable: UnreadableRun | undefined;
  for (const file of files) {
    const isNamed =
      'nameDigest' in file ? file.nameDigest === digest : tryToRead(file, (reader) => reader.run().name === name);
    if (isNamed instanceof UnreadableRun) unreadable ??= isNamed;
    else if (isNamed) return { named: file, unreadable };
  }
  return { unreadable };
}

function tryToRead<Result>(file: RunFile, work: (reader: RunReader) => Result): Result | UnreadableRun {
  try {
    return RunReader.read(file, work);
  } catch (error) {
    if (error instanceof UnreadableRun) return error;
    throw error;
  }
}
