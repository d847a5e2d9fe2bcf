import { createRequire } from 'node:module';
import type * as Levenshtein from 'fastest-levenshtein';
import { UsageError } from '../../core/errors.ts';
import { lazy } from '../../core/lazy.ts';
import { printable } from '../../core/text/printable.ts';

const loadLevenshtein = lazy(() => createRequire(import.meta.url)('fastest-levenshtein') as typeof Levenshtein);

/** A line of a file. A flag is a place with no line. */
export interface FileLocation {
  readonly file: string;
  readonly line?: number;
}

export interface Problem extends FileLocation {
  /** The cause, then the fix. */
  readonly message: string;
}

/** A wrong file given by mistake should not fill the screen. */
const MAX_PROBLEMS_SHOWN = 20;
const MAX_MESSAGE_LENGTH = 500;

export function formatPlace({ file, line }: FileLocation): string {
  return line === undefined ? file : `${file}:${line}`;
}

export function formatProblem(problem: Problem): string {
  const { message } = problem;
  const brief = message.length > MAX_MESSAGE_LENGTH ? `${message.slice(0, 200)}…${message.slice(-200)}` : message;
  return printable(`${formatPlace(problem)}: ${brief}`);
}

/** A file that could be read but is wrong. The message has one `file:line: cause` per line. */
export class InvalidFileError extends UsageError {
  readonly problems: readonly Problem[];

  constructor(problems: readonly Problem[]) {
    const lines = problems.slice(0, MAX_PROBLEMS_SHOWN).map(formatProblem);
    if (problems.length > lines.length) lines.push(`and ${problems.length - lines.length} more`);
    super(lines.join('\n'));
    this.problems = problems;
  }
}

/** The fix for a word that is not one of `known`: the word that was probably meant, or else all of them. */
export function spellingAdvice(word: string, known: readonly string[]): string {
  const { closest, distance } = loadLevenshtein();
  const typed = word.toLowerCase();
  const nearest = known.length > 0 ? closest(typed, [...known]) : '';
  const isNear = distance(typed, nearest) <= Math.max(2, typed.length / 3) && typed.length > 2;
  const meant = isNear
    ? nearest
    : known.find((candidate) => typed.startsWith(candidate) || candidate.startsWith(`${typed}-`));
  return meant ? `Write "${meant}".` : `Choose from: ${known.join(', ')}.`;
}
