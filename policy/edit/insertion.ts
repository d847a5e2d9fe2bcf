// Where a new item goes in the text of a policy. The text is spliced, because a YAML writer would lay all of it out anew.

import { isMap, isScalar, isSeq, type Pair, type ParsedNode, parseDocument, type YAMLMap, type YAMLSeq } from 'yaml';
import type { Splice } from '../../core/text/splice.ts';

type ParsedPair = Pair<ParsedNode, ParsedNode | null>;

/** In the order of the text. Nothing where the list cannot be found, or is an alias of another. */
export function planInsertion(text: string, client: string | undefined, item: string): Splice[] | undefined {
  // Both replacements keep every offset.
  const { contents: root } = parseDocument(text.replace(/\r(?!\n)/g, '\n').replaceAll('\u00a0', ' '));
  const layout = new Layout(text);
  if (client === undefined && isEmpty(root)) return [layout.atEnd(['allow:', `  - ${item}`])];
  const section = client === undefined ? root : pairOf(pairOf(root, 'clients')?.value, client)?.value;
  if (!isMap(section)) return undefined;
  const pair = pairOf(section, 'allow');
  if (!pair) return addKey(layout, section as YAMLMap.Parsed, item);
  const { key, value: list } = pair;
  if (isSeq(list)) return addItem(layout, list as YAMLSeq.Parsed, item);
  if (!isEmpty(list)) return undefined;

  const [start, end] = list?.range ?? [key.range[1], key.range[1]];
  const isSpelledOut = end > start;
  if (section.flow || isSpelledOut) return [{ start, end, text: `${isSpelledOut ? '' : ' '}[${item}]` }];
  return [layout.below(key.range[1], [`${' '.repeat(layout.columnOf(key.range[0]) + 2)}- ${item}`])];
}

function addKey(layout: Layout, map: YAMLMap.Parsed, item: string): Splice[] {
  const last = map.items.at(-1);
  const end = (last?.value ?? last?.key)?.range[1];
  if (map.flow)
    return addInBrackets(layout, map, last?.key.range[0], end, `${layout.isJson ? '"allow"' : 'allow'}: [${item}]`);
  const column = layout.columnOf(map.range[0]);
  const indent = ' '.repeat(column);
  return [layout.below(layout.endOfBlock(end ?? map.range[1], column), [`${indent}allow:`, `${indent}  - ${item}`])];
}

function addItem(layout: Layout, list: YAMLSeq.Parsed, item: string): Splice[] {
  const [start, end] = list.items.at(-1)?.range ?? [];
  if (list.flow) return addInBrackets(layout, list, start, end, item);
  const column = layout.columnOf(list.range[0]);
  return [layout.below(layout.endOfBlock(end ?? list.range[1], column), [`${' '.repeat(column)}- ${item}`])];
}

/** `start` and `end` are those of the last entry, if there is one. */
function addInBrackets(
  layout: Layout,
  { range }: ParsedNode,
  start: number | undefined,
  end: number | undefined,
  entry: string,
): Splice[] {
  if (start === undefined || end === undefined) return [{ start: range[0] + 1, end: range[0] + 1, text: entry }];
  const hasOwnLine = layout.startsLine(start) && layout.endOfLine(end) < range[1];
  if (!hasOwnLine) return [{ start: end, end, text: `, ${entry}` }];
  // The new entry gets a line of its own, so that a comment stays beside the entry that it speaks of.
  const indent = layout.text.slice(start - layout.columnOf(start), start);
  const hasComma = /^\s*,/.test(layout.text.slice(end, layout.endOfLine(end)));
  const line = layout.below(end, [`${indent}${entry}${hasComma ? ',' : ''}`]);
  return hasComma ? [line] : [{ start: end, end, text: ',' }, line];
}

function isEmpty(node: ParsedNode | null): boolean {
  return node === null || (isScalar(node) && node.value === null);
}

/** A policy's own keys may be in any case. A client's name is matched exactly first. */
function pairOf(map: unknown, name: string): ParsedPair | undefined {
  const pairs = isMap(map) ? (map.items as ParsedPair[]) : [];
  const nameOf = ({ key }: ParsedPair) => (isScalar(key) ? String(key.source) : '');
  return pairs.find((pair) => nameOf(pair) === name) ?? pairs.find((pair) => nameOf(pair).toLowerCase() === name);
}

/** The lines of a text, whichever line ends it has. */
class Layout {
  readonly text: string;
  readonly #lineEnd: string;

  constructor(text: string) {
    this.text = text;
    this.#lineEnd = /\r\n?|\n/.exec(text)?.[0] ?? '\n';
  }

  get isJson(): boolean {
    return looksLikeJson(this.text);
  }

  columnOf(offset: number): number {
    const before = this.text.slice(0, offset);
    return offset - Math.max(before.lastIndexOf('\n'), before.lastIndexOf('\r')) - 1;
  }

  startsLine(offset: number): boolean {
    return this.text.slice(offset - this.columnOf(offset), offset).trim() === '';
  }

  endOfLine(offset: number): number {
    return offset + this.text.slice(offset).search(/[\r\n]|$/);
  }

  /** The end of an entry's last line. Comments that are indented under the entry belong to it. */
  endOfBlock(entryEnd: number, column: number): number {
    const end = this.endOfLine(this.text.slice(0, entryEnd).trimEnd().length);
    const comments = new RegExp(`^(?:(?:\\r\\n?|\\n) {${column + 1},}#.*)*`);
    return end + (comments.exec(this.text.slice(end))?.[0].length ?? 0);
  }

  below(offset: number, lines: string[]): Splice {
    const end = this.endOfLine(offset);
    return { start: end, end, text: lines.map((line) => this.#lineEnd + line).join('') };
  }

  atEnd(lines: string[]): Splice {
    const end = this.text.length;
    const lead = this.columnOf(end) === 0 ? '' : this.#lineEnd;
    return { start: end, end, text: lead + lines.map((line) => line + this.#lineEnd).join('') };
  }
}

/** JSON is YAML too, and a program that wrote the policy as JSON must still be able to read it. */
export function looksLikeJson(text: string): boolean {
  return /^\s*\{\s*["}]/.test(text);
}
