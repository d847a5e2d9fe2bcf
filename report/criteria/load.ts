import { z } from 'zod';
import { UsageError } from '../../core/errors.ts';
import { FINDING_KINDS } from '../../core/finding.ts';
import type { StoredCriteria } from '../../core/run.ts';
import { parseQuantity } from '../../core/text/quantity.ts';
import { CATEGORIES, ORIGINS } from '../../core/vocabulary.ts';
import { InvalidFileError, type Problem } from '../../policy/files/problem.ts';
import { readText } from '../../policy/files/text-file.ts';
import { parseYaml } from '../../policy/files/yaml-file.ts';
import { parseTarget } from '../../policy/rules/parse-target.ts';
import { formatPattern } from '../../policy/rules/pattern.ts';
import { presetCalled } from '../../policy/rules/presets.ts';
import {
  type CommandCriterion,
  type CriteriaFile,
  type Criterion,
  DEFAULT_EXIT_CODES,
  MEASURES,
  type Measure,
} from './criterion.ts';
import { digestOf, isStoredForm, maskCriteria, type WrittenCommand } from './masking.ts';

/** Long enough for a test suite, and yet a command that hangs does not hold up a build for ever. */
const DEFAULT_TIMEOUT_MS = 10 * 60_000;
/** A timer can count no further than 24 days. */
const LONGEST_TIMEOUT_MS = 24 * 3_600_000;
/** A step is stopped at this multiple of its `max`, so that a near miss still shows by how much. */
const STEP_OVERRUN = 2;
const HIGHEST_EXIT_CODE = 255;

const amount = z.union([z.string(), z.number()]);
const name = z.union([z.string().trim().min(1), z.number()]);
// To YAML, the programs `true` and `false` are booleans.
const command = z.union([z.string().trim().min(1), z.boolean()]);

const criterionSchema = z.strictObject({
  name,
  measure: z.enum(Object.keys(MEASURES) as Measure[]).optional(),
  min: amount.optional(),
  max: amount.optional(),
  kind: z.enum(FINDING_KINDS).optional(),
  origin: z.enum(ORIGINS).optional(),
  category: z.enum(CATEGORIES).optional(),
  host: z.string().optional(),
  command: command.optional(),
  timeout: amount.optional(),
});
const stepSchema = z.strictObject({ name, command, max: amount.optional(), timeout: amount.optional() });

const fileSchema = z.strictObject({
  'exit-codes': z.union([amount, z.array(amount).min(1)]).optional(),
  criteria: z.array(criterionSchema).min(1).optional(),
  scenario: z
    .array(z.union([z.string(), stepSchema]))
    .min(1)
    .optional(),
});

type Entry = z.infer<typeof criterionSchema>;
type Key = keyof Entry;

/** A fault in one item of a list, at one of its keys. */
class EntryError extends UsageError {
  readonly key: Key;

  constructor(key: Key, message: string) {
    super(message);
    this.key = key;
  }
}

function readKey<Value>(entry: Entry, key: Key, read: (written: string) => Value): Value | undefined {
  try {
    return entry[key] === undefined ? undefined : read(String(entry[key]));
  } catch (error) {
    throw error instanceof UsageError ? new EntryError(key, error.message) : error;
  }
}

function readHost(written: string): string {
  const { pattern, ports } = parseTarget(written);
  if (pattern.kind === 'range' || pattern.kind === 'label') {
    throw new UsageError('A criterion takes no range or partial name. Write one name, .domain or address.');
  }
  if (ports) throw new UsageError(`A criterion counts every port of a host. Write ${formatPattern(pattern)}.`);
  return formatPattern(pattern);
}

function refuseSlips({ host = '', command = '' }: Entry): void {
  // Such a command would pass for the one whose digest it ends in, whatever it does.
  if (isStoredForm(String(command))) {
    throw new EntryError('command', 'This is a masked command from a stored run. Write the original.');
  }
  // A limit toward `pypi` or `telemetry` would hold whatever happened.
  const word = host.trim().toLowerCase();
  if (!presetCalled(word) && !CATEGORIES.some((category) => category === word)) return;
  const fix = `Write a whole name or a "category". For a host that is called so, write "${word}." with its dot.`;
  throw new EntryError('host', `"${word}" names a preset or a category, not a host. ${fix}`);
}

function readCommand(entry: Entry): CommandCriterion {
  const readTime = (key: Key) =>
    readKey(entry, key, (written) => {
      const ms = parseQuantity(written, 'ms');
      if (ms > 0 && ms <= LONGEST_TIMEOUT_MS) return ms;
      throw new UsageError(`"${key}" must be more than 0 and at most 24h.`);
    });
  const maxMs = readTime('max');
  const timeoutMs = readTime('timeout') ?? (maxMs === undefined ? DEFAULT_TIMEOUT_MS : maxMs * STEP_OVERRUN);
  if (maxMs !== undefined && timeoutMs <= maxMs) {
    throw new EntryError('timeout', '"timeout" would stop the step within its "max". Make it longer, or leave it out.');
  }
  return { name: String(entry.name), command: String(entry.command), timeoutMs, maxMs };
}

function readCriterion(entry: Entry): Criterion {
  const { name, measure, command, ...further } = entry;
  if ((measure === undefined) === (command === undefined)) {
    throw new EntryError(
      'name',
      'A criterion needs exactly one of "measure" and "command". Check the dashes and indentation.',
    );
  }
  // A key that its criterion would ignore is an error: its writer believes in a limit that is not there.
  const known: string[] = measure ? ['min', 'max', ...MEASURES[measure].narrowedBy] : ['timeout'];
  const stray = (Object.keys(further) as Key[]).find((key) => !known.includes(key));
  if (stray) {
    const what = measure ? `"measure: ${measure}"` : 'a command';
    throw new EntryError(stray, `"${stray}" does not go with ${what}, which takes only: ${known.join(', ')}.`);
  }
  if (measure === undefined) return readCommand(entry);

  const readBound = (written: string) =>
    parseQuantity(written, MEASURES[measure].unit, measure === 'bytes-sent' ? 1 : undefined);
  const [min, max] = [readKey(entry, 'min', readBound), readKey(entry, 'max', readBound)];
  if (min === undefined && max === undefined) {
    throw new EntryError('measure', '"max" is missing. Write the highest value that passes, or "min" for the lowest.');
  }
  if ((min ?? 0) > (max ?? Infinity)) throw new EntryError('min', '"min" is above "max", so nothing could pass.');
  const { kind, origin, category } = entry;
  return { name: String(name), measure, min, max, kind, origin, category, host: readKey(entry, 'host', readHost) };
}

function readRestart(written: string): 'restart' {
  if (written.trim().toLowerCase() === 'restart') return 'restart';
  throw new UsageError(`"${written}" is not a step. Write restart, or { name: …, command: … }.`);
}

function readExitCode(written: string | number): number {
  const code = parseQuantity(String(written), 'count');
  if (code <= HIGHEST_EXIT_CODE) return code;
  throw new UsageError(`An exit code is at most ${HIGHEST_EXIT_CODE}. Write several as a list, such as [0, 1].`);
}

/** Stored criteria are spared the checks that only catch a writer's slip, since an earlier release let those pass. */
function parse({ file, text, digest = digestOf(text) }: StoredCriteria, isStored: boolean): CriteriaFile {
  const { value, placeOf, spanOf } = parseYaml(text, file, fileSchema);
  const problems: Problem[] = [];
  const names = new Set<string>();
  const commands: WrittenCommand[] = [];
  type Path = [list: string, index: number];

  function readList<Item, Value>(list: string, items: Item[], read: (item: Item, path: Path) => Value): Value[] {
    return items.flatMap((item, index) => {
      try {
        return [read(item, [list, index])];
      } catch (error) {
        if (!(error instanceof UsageError)) throw error;
        const path = error instanceof EntryError ? [list, index, error.key] : [list, index];
        problems.push({ ...placeOf(path), message: error.message });
        return [];
      }
    });
  }

  /** Checks the entry's name, and undoes or refuses what YAML made of its values. */
  function asWritten(entry: Entry, path: Path): Entry {
    if (names.has(String(entry.name))) {
      throw new EntryError('name', `Two criteria are named "${entry.name}". Give each a name of its own.`);
    }
    names.add(String(entry.name));
    // YAML takes the `!` of an unquoted `! test …` for a tag and drops it, which would turn the criterion around.
    const commandSpan = spanOf([...path, 'command']);
    if (commandSpan && /:\s+!\s+$/.test(text.slice(0, commandSpan[0]))) {
      throw new EntryError('command', 'YAML drops a "!" at the start of a value. Put the whole command in quotes.');
    }
    if (commandSpan) commands.push({ command: String(entry.command), span: commandSpan });
    if (!isStored) refuseSlips(entry);
    const written = { ...entry };
    // YAML has already made 1 of 1.000, which may mean a thousand.
    for (const bound of ['min', 'max'] as const) {
      const span = typeof entry[bound] === 'number' && spanOf([...path, bound]);
      if (span) written[bound] = text.slice(...span);
    }
    return written;
  }

  const exitCodes = readList('exit-codes', [value['exit-codes'] ?? DEFAULT_EXIT_CODES].flat(), readExitCode);
  const criteria = readList('criteria', value.criteria ?? [], (entry, path) => readCriterion(asWritten(entry, path)));
  const scenario = readList('scenario', value.scenario ?? [], (step, path) =>
    typeof step === 'string' ? readRestart(step) : readCommand(asWritten(step, path)),
  );
  if (names.size === 0 && problems.length === 0) {
    problems.push({ ...placeOf([]), message: '"criteria" is missing. List at least one criterion or step.' });
  }
  if (problems.length > 0) throw new InvalidFileError(problems);
  return { file, text: maskCriteria(text, commands), digest, exitCodes, criteria, scenario };
}

/** Throws a `UsageError` with the file, line and cause of every fault. */
export function parseCriteria(text: string, file: string): CriteriaFile {
  return parse({ file, text }, false);
}

export function parseStoredCriteria(stored: StoredCriteria): CriteriaFile {
  return parse(stored, true);
}

export function loadCriteria(path: string): CriteriaFile {
  return parseCriteria(readText(path), path);
}
