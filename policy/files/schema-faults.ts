// Turns zod's issues into sentences for the person who wrote the file.
import type { z } from 'zod';
import { spellingAdvice } from './problem.ts';

export type Path = readonly PropertyKey[];

export interface Fault {
  path: Path;
  message: string;
  /** Set where only the case of the letters is wrong, which leaves no doubt about the meaning. */
  miscased?: 'key' | 'value';
}

const SHAPES: Record<string, string> = {
  array: 'a list, with "- " before each item',
  object: 'a set of "key: value" lines',
  record: 'a set of "key: value" lines',
  string: 'text',
  number: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
};

export function check<T>(schema: z.ZodType<T>, data: unknown): { value: T } | { faults: Fault[] } {
  const result = schema.safeParse(data, { error: describe, reportInput: true, jitless: true });
  return result.success
    ? { value: result.data }
    : { faults: result.error.issues.flatMap((issue) => faultsOf(issue, [])) };
}

/** The default messages, for schemas that give none of their own. An issue about keys carries the known ones to `faultsOf`. */
function describe(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === 'unrecognized_keys') return Object.keys((issue.inst as z.ZodObject).shape).join(' ');
  if (issue.code === 'invalid_value') return spellingAdvice(String(issue.input), issue.values.map(String));
  if (issue.code === 'invalid_type') return `${SHAPE_PREFIX}${SHAPES[issue.expected] ?? issue.expected}`;
  if (issue.code === 'too_small' && issue.origin !== 'number' && issue.minimum === 1) return 'cannot be empty.';
  if (issue.code === 'too_small' && issue.origin === 'number' && issue.inclusive) {
    return `must be at least ${issue.minimum}.`;
  }
  if (issue.code === 'too_big' && issue.origin === 'number' && issue.inclusive)
    return `must be at most ${issue.maximum}.`;
  return undefined;
}

const SHAPE_PREFIX = 'must be ';

function faultsOf(issue: z.core.$ZodIssue, parent: Path): Fault[] {
  const path = [...parent, ...issue.path];
  switch (issue.code) {
    case 'unrecognized_keys':
      return issue.keys.map((key) => unknownKey([...path, key], issue.message.split(' ')));
    case 'invalid_value':
      return [unknownValue(path, issue.input, issue.values.map(String), issue.message)];
    case 'invalid_key':
      return issue.issues.flatMap((inner) => faultsOf(inner, path));
    case 'invalid_union':
      return unionFaults(issue, path);
    case 'invalid_type':
      return [wrongShape(path, issue.input, issue.message)];
    default:
      // A message that starts in lower case is the rest of a sentence about the key.
      return [{ path, message: /^[a-z]/.test(issue.message) ? `${subject(path)} ${issue.message}` : issue.message }];
  }
}

/** The writer meant the alternative that has the shape of what they wrote, and fits it best. */
function unionFaults(issue: z.core.$ZodIssueInvalidUnion, path: Path): Fault[] {
  if ('options' in issue && Array.isArray(issue.options) && issue.discriminator) {
    const written = (issue.input as Record<string, unknown>)[issue.discriminator];
    return [unknownValue(path, written, issue.options.filter(Boolean).map(String))];
  }
  const isOtherShape = ([first]: z.core.$ZodIssue[]) => first?.code === 'invalid_type' && first.path.length === 0;
  const [meant] = issue.errors
    .filter((issues) => !isOtherShape(issues))
    .map((issues) => issues.flatMap((inner) => faultsOf(inner, path)))
    .sort((a, b) => a.length - b.length);
  if (meant) return meant;
  const shapes = new Set(issue.errors.map(([first]) => first?.message.replace(SHAPE_PREFIX, '')));
  if (shapes.size === 0) return [{ path, message: `${subject(path)}: ${issue.message}` }];
  return [wrongShape(path, issue.input, SHAPE_PREFIX + [...shapes].join(', or '))];
}

function unknownKey(path: Path, known: string[]): Fault {
  const key = String(path.at(-1));
  const advice = key.includes('.')
    ? 'After a host, write the port with no space: host:443.'
    : spellingAdvice(key, known);
  return { path, message: `Unknown key "${key}". ${advice}`, miscased: isMiscased(key, known) ? 'key' : undefined };
}

function unknownValue(path: Path, written: unknown, known: string[], advice?: string): Fault {
  if (typeof written !== 'string') return wrongShape(path, written, `${SHAPE_PREFIX}one of: ${known.join(', ')}`);
  const message = `${subject(path)} cannot be "${written}". ${advice ?? spellingAdvice(written, known)}`;
  return { path, message, miscased: isMiscased(written, known) ? 'value' : undefined };
}

/** Never repeats the value, which may be a secret. */
function wrongShape(path: Path, written: unknown, demand: string): Fault {
  if (!demand.startsWith(SHAPE_PREFIX)) return { path, message: demand };
  const state = written === undefined ? 'is missing. It ' : written === null ? 'is empty. It ' : '';
  return { path, message: `${subject(path)} ${state}${demand}.` };
}

function isMiscased(word: string, known: string[]): boolean {
  return known.includes(word.toLowerCase());
}

function subject(path: Path): string {
  const key = path.findLast((step) => typeof step === 'string');
  if (key === undefined) return path.length === 0 ? 'The file' : 'This item';
  return typeof path.at(-1) === 'number' ? `An item of "${key}"` : `"${key}"`;
}
