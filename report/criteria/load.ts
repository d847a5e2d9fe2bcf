import { z } from 'zod';
import { UsageError } from '../../core/errors.ts';
import { FINDING_KINDS } from '../../core/finding.ts';
import { parseQuantity } from '../../core/text/quantity.ts';
import { CATEGORIES, ORIGINS } from '../../core/vocabulary.ts';
import { InvalidFileError, type Problem } from '../../policy/files/problem.ts';
import { readText } from '../../policy/files/text-file.ts';
import { parseYaml } from '../../policy/files/yaml-file.ts';
import { parseTarget } from '../../policy/rules/parse-target.ts';
import { formatPattern } from '../../policy/rules/pattern.ts';
import { type CriteriaFile, type Criterion, type Measure, UNIT_OF_MEASURE } from './criterion.ts';

/** Long enough for a test suite, and yet a command that hangs does not hold up a build for ever. */
const DEFAULT_TIMEOUT_MS = 10 * 60_000;
/** A timer can count no further than 24 days. */
const LONGEST_TIMEOUT_MS = 24 * 3_600_000;

const amount = z.union([z.string(), z.number()]);

const entrySchema = z.strictObject({
  name: z.union([z.string().trim().min(1), z.number()]),
  measure: z.enum(Object.keys(UNIT_OF_MEASURE) as Measure[]).optional(),
  max: amount.optional(),
  kind: z.enum(FINDING_KINDS).optional(),
  origin: z.enum(ORIGINS).optional(),
  category: z.enum(CATEGORIES).optional(),
  host: z.string().optional(),
  // To YAML, the programs `true` and `false` are booleans.
  command: z.union([z.string().trim().min(1), z.boolean()]).optional(),
  timeout: amount.optional(),
});
type Entry = z.infer<typeof entrySchema>;
type Key = keyof Entry;

const fileSchema = z.strictObject({ criteria: z.array(entrySchema).min(1) });

const NARROWING: Key[] = ['origin', 'category', 'host'];

/** A key that its criterion would ignore is an error: its writer believes in a limit that is not there. */
const FURTHER_KEYS: Record<Measure | 'command', Key[]> = {
  denied: ['max', ...NARROWING],
  findings: ['max', 'kind', ...NARROWING],
  'bytes-sent': ['max', ...NARROWING],
  'first-model-call': ['max'],
  'peak-memory': ['max'],
  'peak-cpu': ['max'],
  command: ['timeout'],
};

class EntryError extends Error {
  readonly key: Key;

  constructor(key: Key, message: string) {
    super(message);
    this.key = key;
  }
}

function readValue<Value>(key: Key, read: () => Value): Value {
  try {
    return read();
  } catch (error) {
    throw error instanceof UsageError ? new EntryError(key, error.message) : error;
  }
}

function readHost(written: string): string {
  const { pattern, ports } = parseTarget(written);
  if (pattern.kind === 'range') throw new UsageError('A criterion takes no range. Write one name, .domain or address.');
  if (ports) throw new UsageError(`A criterion counts every port of a host. Write ${formatPattern(pattern)}.`);
  return formatPattern(pattern);
}

function readTimeout(written: Entry['timeout']): number {
  const timeoutMs = written === undefined ? DEFAULT_TIMEOUT_MS : parseQuantity(String(written), 'ms');
  if (timeoutMs > 0 && timeoutMs <= LONGEST_TIMEOUT_MS) return timeoutMs;
  throw new UsageError('"timeout" must be more than 0 and at most 24h.');
}

function readEntry(entry: Entry): Criterion {
  const { name, measure, command, ...further } = entry;
  if ((measure === undefined) === (command === undefined)) {
    throw new EntryError(
      'name',
      'A criterion needs exactly one of "measure" and "command". Check the dashes and indentation.',
    );
  }
  const known = FURTHER_KEYS[measure ?? 'command'];
  const stray = (Object.keys(further) as Key[]).find((key) => !known.includes(key));
  if (stray) {
    const what = measure ? `"measure: ${measure}"` : 'a command';
    throw new EntryError(stray, `"${stray}" does not go with ${what}, which takes only: ${known.join(', ')}.`);
  }
  if (measure === undefined) {
    return {
      name: String(name),
      command: String(command),
      timeoutMs: readValue('timeout', () => readTimeout(entry.timeout)),
    };
  }

  const { max, kind, origin, category, host } = entry;
  if (max === undefined)
    throw new EntryError('measure', '"max" is missing. Write the highest value that passes, such as max: 0.');
  const bareWorth = measure === 'bytes-sent' ? 1 : undefined;
  return {
    name: String(name),
    measure,
    max: readValue('max', () => parseQuantity(String(max), UNIT_OF_MEASURE[measure], bareWorth)),
    kind,
    origin,
    category,
    host: host === undefined ? undefined : readValue('host', () => readHost(host)),
  };
}

/** YAML takes the `!` of an unquoted `! test …` for a tag and drops it, which would turn the criterion around. */
function refuseLostNegation(text: string, span: [start: number, end: number] | undefined): void {
  if (span && /:\s+!\s+$/.test(text.slice(0, span[0]))) {
    throw new EntryError('command', 'YAML drops a "!" at the start of a value. Put the whole command in quotes.');
  }
}

/** Throws a `UsageError` with the file, line and cause of every fault. */
export function parseCriteria(text: string, file: string): CriteriaFile {
  const { value, placeOf, spanOf } = parseYaml(text, file, fileSchema);
  const criteria: Criterion[] = [];
  const problems: Problem[] = [];
  for (const [index, entry] of value.criteria.entries()) {
    try {
      refuseLostNegation(text, spanOf(['criteria', index, 'command']));
      // As it was written: YAML has already made 1 of 1.000, which may mean a thousand.
      const span = typeof entry.max === 'number' && spanOf(['criteria', index, 'max']);
      const criterion = readEntry(span ? { ...entry, max: text.slice(...span) } : entry);
      if (criteria.some(({ name }) => name === criterion.name)) {
        throw new EntryError('name', `Two criteria are named "${criterion.name}". Give each a name of its own.`);
      }
      criteria.push(criterion);
    } catch (error) {
      if (!(error instanceof EntryError)) throw error;
      problems.push({ ...placeOf(['criteria', index, error.key]), message: error.message });
    }
  }
  if (problems.length > 0) throw new InvalidFileError(problems);
  return { file, text, criteria };
}

export function loadCriteria(path: string): CriteriaFile {
  return parseCriteria(readText(path), path);
}
