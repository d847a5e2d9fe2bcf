import { UsageError } from '../core/errors.ts';
import { printable } from '../core/text/printable.ts';
import { RunReader, UnreadableRun } from './reader.ts';
import { listRunFiles, type RunFile } from './run-files.ts';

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

  #find(reference: string): RunFile {
    const files = listRunFiles(this.directory);
    const [latest] = files;
    if (!latest)
      throw new NoSuchRun(`There are no runs in ${this.directory}. \`outgate run\` and \`outgate serve\` record one.`);
    if (reference === 'latest') return latest;
    const exact = files.find(({ id }) => id === reference) ?? findByName(files, reference);
    if (exact) return exact;
    const [match, ...rivals] = files.filter(({ id }) => reference !== '' && id.startsWith(reference));
    const quoted = `"${printable(reference)}"`;
    if (!match)
      throw new NoSuchRun(`No run in ${this.directory} has the id or name ${quoted}. \`outgate runs\` lists them.`);
    if (rivals[0])
      throw new NoSuchRun(`${quoted} starts several ids, such as ${match.id} and ${rivals[0].id}. Give more of it.`);
    return match;
  }
}

/** The newest run of that name. */
function findByName(files: RunFile[], name: string): RunFile | undefined {
  return files.find((file) => tryToRead(file, (reader) => reader.run().name) === name);
}

function tryToRead<Result>(file: RunFile, work: (reader: RunReader) => Result): Result | UnreadableRun {
  try {
    return RunReader.read(file, work);
  } catch (error) {
    if (error instanceof UnreadableRun) return error;
    throw error;
  }
}
