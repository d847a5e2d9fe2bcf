// YAML that people write: policies, criteria and profiles. Every fault is reported with its file, line and cause.
import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  type Node,
  parseDocument,
  visit,
} from 'yaml';
import type { z } from 'zod';
import { errorMessage } from '../../core/errors.ts';
import { type FileLocation, InvalidFileError, type Problem } from './problem.ts';
import { check, type Fault, type Path } from './schema-faults.ts';
import { readText } from './text-file.ts';

export interface YamlFile<T> {
  readonly value: T;
  readonly text: string;
  /** Where this key or item is written, or else its nearest parent. */
  placeOf(path: Path): FileLocation;
  /** Where in `text` the value at this path starts and ends. */
  spanOf(path: Path): [start: number, end: number] | undefined;
}

/** Values that YAML takes for syntax unless they are quoted: `*.example.com`, `[::1]:8080`, `@scope/name`. */
const NEEDS_QUOTES =
  /(?:^|[\s[,])(\*[^\s,\]"']*\.[^\s,\]"']+|\*(?=\s*(?:$|[,\]]))|\[[\da-f:./]+\][:/][\d:-]+|(?:\|\||@|\*\*\/)[^\s,\]"']+)/i;

const BARE_HOST_ITEM = /^\s*- +("?[\w*-]*\.[\w.-]+(?::\d+)?"?|localhost(?::\d+)?)\s*$/;

/** Where text copied from a web page has no-break spaces that YAML would take for part of a key. */
const LAYOUT = /^[ \u00a0-]+|:\u00a0/gm;

const SYNTAX_CAUSES: Record<string, string> = {
  TAB_AS_INDENT: 'A tab is used to indent. Use spaces.',
  DUPLICATE_KEY: 'This key appears twice. Merge the two.',
  MULTIPLE_DOCS: 'A second document starts here. Remove the "---".',
  MULTILINE_IMPLICIT_KEY:
    'This is neither "key: value" nor "- item". Check the colon, the dash and the space after it.',
  BLOCK_AS_IMPLICIT_KEY: 'A value cannot hold ": " or run into the next key. Check the indentation, or quote it.',
  BAD_INDENT: 'The indentation does not line up with the lines above, or a bracket is left open.',
  TAG_RESOLVE_FAILED: 'A value cannot start with "!". Remove it, or quote the value.',
  UNEXPECTED_TOKEN: 'This does not fit here. Check the indentation, quotes and brackets.',
};

/** Throws `UsageError` if the file cannot be read, and `InvalidFileError` if it does not fit the schema. */
export function readYaml<T>(path: string, schema: z.ZodType<T>): YamlFile<T> {
  return parseYaml(readText(path), path, schema);
}

/** An empty file reads as `{}`. Use `z.strictObject`, so that a misspelt key is an error. */
export function parseYaml<T>(written: string, file: string, schema: z.ZodType<T>): YamlFile<T> {
  const text = written.replace(LAYOUT, (layout) => layout.replaceAll('\u00a0', ' '));
  const lineCounter = new LineCounter();
  const document = withinBounds(file, () =>
    parseDocument(text, { lineCounter, prettyErrors: false, stringKeys: true, logLevel: 'error' }),
  );
  const placeAt = (offset: number): FileLocation => ({ file, line: Math.max(1, lineCounter.linePos(offset).line) });
  const placeOf = (path: Path) => placeAt(locate(document, path).mark?.range?.[0] ?? 0);
  const spanOf = (path: Path): [number, number] | undefined => {
    const range = locate(document, path).value?.range;
    return range ? [range[0], range[1]] : undefined;
  };

  const syntax = withinBounds(file, () => syntaxProblem(document, text, placeAt));
  if (syntax) throw new InvalidFileError([syntax]);
  for (;;) {
    const result = check(schema, withinBounds(file, () => document.toJS()) ?? {});
    if ('value' in result) return { value: result.value, text, placeOf, spanOf };
    if (result.faults.filter((fault) => fixCase(document, fault)).length > 0) continue;
    const problems = result.faults.map(({ path, message }) => ({ ...placeOf(path), message }));
    throw new InvalidFileError(problems.sort((a, b) => (a.line ?? 0) - (b.line ?? 0)));
  }
}

/** Only the first syntax error is reported, because later ones mostly follow from it. */
function syntaxProblem(
  document: Document,
  text: string,
  placeAt: (offset: number) => FileLocation,
): Problem | undefined {
  const faults = [...document.errors, ...document.warnings].map(({ pos, code, message }) => ({
    offset: pos[0],
    cause: SYNTAX_CAUSES[code] ?? `${message}.`,
  }));
  const anchors = new Set<string | undefined>();
  visit(document, {
    Value: (_, node) => void anchors.add(node.anchor),
    Alias(_, { source, range }) {
      if (!anchors.has(source))
        faults.push({ offset: range?.[0] ?? 0, cause: 'A value that starts with * needs quotes.' });
    },
  });
  const [first] = faults.sort((a, b) => a.offset - b.offset);
  if (!first) return undefined;
  const place = placeAt(first.offset);
  const [above = '', line = '', below = ''] = ['', ...text.split('\n')]
    .slice((place.line ?? 1) - 1, (place.line ?? 1) + 2)
    .map((written) => written.replace(/\s#.*/, ''));
  const typo = typoInLine(line) ?? keyUnderBareHost(line, below) ?? keyUnderBareHost(above, line);
  return { ...place, message: typo ?? first.cause };
}

/** Typos that the YAML library reports as something else. */
function typoInLine(line: string): string | undefined {
  const unquoted = NEEDS_QUOTES.exec(line)?.[1];
  if (unquoted) return `YAML misreads ${unquoted} without quotes. Write "${unquoted}".`;
  if (line.startsWith('```')) return 'This is a Markdown fence. Remove it, and the one at the end.';
  return /^\s*-[^\s-]/.test(line) ? 'Put a space after the dash.' : undefined;
}

function keyUnderBareHost(line: string, next: string): string | undefined {
  const host = BARE_HOST_ITEM.exec(line)?.[1];
  const hasKeyBelow = /^\s+[a-z]+:/i.test(next) && next.search(/\S/) > line.indexOf('-');
  return host && hasKeyBelow ? `With keys below it, the host needs one too. Write "- host: ${host}".` : undefined;
}

/** The YAML library throws on nesting that is too deep, and on aliases that multiply without end. */
function withinBounds<T>(file: string, walk: () => T): T {
  try {
    return walk();
  } catch (error) {
    throw new InvalidFileError([{ file, message: `The YAML is too deep or too large. ${errorMessage(error)}.` }]);
  }
}

/** The value at a path, if it is there, and the key or item nearest to it, which marks its line. */
function locate(document: Document, path: Path): { value?: Node; mark?: Node } {
  let value: unknown = document.contents;
  let mark = value;
  for (const step of path) {
    const pair = isMap(value) ? value.items.find(({ key }) => isScalar(key) && key.value === step) : undefined;
    value = isSeq(value) && typeof step === 'number' ? value.items[step] : pair?.value;
    mark = pair?.key ?? value ?? mark;
    if (isAlias(value)) value = value.resolve(document);
  }
  return { value: isNode(value) ? value : undefined, mark: isNode(mark) ? mark : undefined };
}

/** Reads `Mode: Enforce` as `mode: enforce`, unless the key is there in both spellings. */
function fixCase(document: Document, { path, miscased }: Fault): boolean {
  if (!miscased) return false;
  const { value, mark } = locate(document, path);
  const node = miscased === 'key' ? mark : value;
  if (!isScalar(node) || typeof node.value !== 'string') return false;
  const lowered = node.value.toLowerCase();
  if (lowered === node.value) return false;
  if (miscased === 'key' && (node.value !== path.at(-1) || document.hasIn([...path.slice(0, -1), lowered])))
    return false;
  node.value = lowered;
  return true;
}
