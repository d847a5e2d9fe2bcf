import { errorMessage, UsageError } from '../core/errors.ts';
import { printable } from '../core/text/printable.ts';
import { RunReader, UnreadableRun } from './reader.ts';
import { listRunFiles, type RunFile, removeRunFiles } from './run-files.ts';

export class NoSuchRun extends UsageError {}

/** The runs in a data directory. Holds nothing open, creates nothing, and a directory that is missing has no runs. */
export class Store {
  readonly directory: string;

  constructor(directory: string) {
    this.directory = directory;
  }

  /** Does the work on one snapshot of a run. `reference` is `latest`, an id, a name or the start of an id. */
  read<Result>(reference: string, work: (reader: RunReader) => Result): Result {
    return RunReader.read(this.#find(reference), work);
  }

  /** For work that takes its time, such as following or exporting. The caller closes it. */
  open(reference: string): RunReader {
    return new RunReader(this.#find(reference));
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

  /** Removes runs that are over or cannot be read, and yields each. One wrong reference, and none is removed. */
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
        removeRunFiles(run);
      } catch (error) {
        throw new UsageError(`Run ${run.id} cannot be deleted: ${errorMessage(error)}.`);
      }
      yield run;
    }
  }

  #find(reference: string): RunFile {
    const files = listRunFiles(this.directory);
    const [latest] = files;
    if (!latest)
      throw new NoSuchRun(`There are no runs in ${this.directory}. \`outgate run\` and \`outgate serve\` record one.`);
    if (reference === 'latest') return latest;
    const exact = files.find(({ id }) => id === reference);
    if (exact) return exact;
    const { named, unreadable } = findByName(files, reference);
    if (named && !unreadable) return named;
    const [match, ...rivals] = files.filter(({ id }) => reference !== '' && id.startsWith(reference));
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

/** The newest run of that name, and the first newer one whose name cannot be read. */
function findByName(files: RunFile[], name: string): { named?: RunFile; unreadable?: UnreadableRun } {
  let unreadable: UnreadableRun | undefined;
  for (const file of files) {
    const found = tryToRead(file, (reader) => reader.run().name);
    if (found === name) return { named: file, unreadable };
    if (found instanceof UnreadableRun) unreadable ??= found;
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
