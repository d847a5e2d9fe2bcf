// A policy that is being made from another tool's file, with a note for each line whose meaning changes on the way.
import { basename } from 'node:path';
import { printable } from '../../core/text/printable.ts';
import { builtInCatalog } from '../catalog.ts';
import { readRules } from '../document/read-rules.ts';
import { Sources } from '../document/sources.ts';
import { formatItem, formatScalar, type NewRule } from '../edit/new-rule.ts';
import type { FileLocation } from '../files/problem.ts';
import { RuleSet } from '../lint/rule-set.ts';
import { formatPattern, formatTarget, type Pattern } from '../rules/pattern.ts';
import type { Effect, Rule } from '../rules/rule.ts';

/** A value in the other tool's file. */
export interface SourceItem {
  readonly text: string;
  readonly place: FileLocation;
}

/** `wider`: the policy may allow what the other tool refused. `narrower` and `left out`: it refuses more. */
export interface ImportNote {
  readonly change: 'wider' | 'narrower' | 'left out' | 'note';
  readonly place: FileLocation;
  readonly message: string;
}

export interface DraftEntry {
  readonly effect: Effect;
  readonly item: SourceItem;
  readonly written: NewRule;
  readonly rule: Rule;
}

export class Draft {
  readonly notes: ImportNote[] = [];
  entries: DraftEntry[] = [];
  /** By name, the line that says how each client is recognised. */
  readonly clients = new Map<string, string>();
  requiresClient = false;

  /** A rule that would not load is left out, with the cause. Leaving out a deny rule widens the policy. */
  add(effect: Effect, item: SourceItem, written: NewRule): void {
    const { host, ports, methods, client } = written;
    const sources = new Sources();
    const entry = { host, ports: ports && [...ports], methods: methods && [...methods] };
    const [rule, ...others] = readRules(entry, { effect, client, place: item.place }, sources);
    if (rule && others.length === 0) {
      const canonical = rule.ports && !ports ? formatTarget(rule) : formatPattern(rule.pattern);
      // Without its final dot, a host called `gitlab` would be taken for the preset.
      const text = /^[\w-]+$/.test(canonical) && canonical !== 'localhost' ? `${canonical}.` : canonical;
      this.entries.push({ effect, item, written: { ...written, host: text }, rule });
    } else {
      this.skip(effect, item, sources.problems[0]?.message ?? 'It holds more than one host.');
    }
  }

  skip(effect: Effect, item: SourceItem, cause: string): void {
    if (effect === 'allow') this.note('left out', item, cause);
    else this.note('wider', item, `This denial is not carried over. ${cause}`);
  }

  note(change: ImportNote['change'], { text, place }: SourceItem, message: string): void {
    // A URL's credentials and query may be secrets.
    const shown = text.replace(/(?<=^|\/\/)[^\s/]*@/, '').replace(/(?<=\/[^?\s]*)\?\S+/, '');
    this.notes.push({ change, place, message: shown ? `${shown.slice(0, 200)}: ${message}` : message });
  }

  /** Takes a port from every allow rule so far, for tools that can deny it on all hosts. */
  closePorts(isClosed: (port: number) => boolean, cause: SourceItem): void {
    const before = this.entries;
    this.entries = [];
    for (const entry of before) {
      const ranges = entry.rule.ports ?? [80, 443].map((port) => ({ first: port, last: port }));
      const all = ranges.flatMap(({ first, last }) => Array.from({ length: last - first + 1 }, (_, n) => first + n));
      const open = entry.effect === 'allow' ? all.filter((port) => !isClosed(port)) : all;
      if (open.length === all.length) this.entries.push(entry);
      else if (open.length === 0) this.note('note', entry.item, `It needs no rule, since "${cause.text}" denies it.`);
      else
        this.add('allow', entry.item, {
          ...entry.written,
          host: formatPattern(entry.rule.pattern),
          ports: asRanges(open),
        });
    }
  }

  /** The policy's text. `origin` says what kind of file it came from. */
  render(file: string, origin: string): string {
    const notes = this.notes.map(({ change, place, message }) => `${LABELS[change]}${lineOf(place, file)}: ${message}`);
    const header = [
      `Imported from ${basename(file)}, read as ${origin}.`,
      'A deny rule wins, then an allow rule, and all else is refused. Check it with "outgate lint".',
      ...(notes.length > 0 ? ['', ...notes] : []),
    ];
    const section = (client: string | undefined, indent: string) =>
      (['allow', 'deny'] as const).flatMap((effect) => {
        const entries = this.entries.filter((entry) => entry.effect === effect && entry.written.client === client);
        const items = new Map(entries.map(({ written, item }) => [formatItem(written), item.place]));
        const lines = [...items].map(([text, place]) => `${indent}  - ${text} #${lineOf(place, file).slice(1)}`);
        return lines.length > 0 ? [`${indent}${effect}:`, ...lines] : [];
      });
    const clients = [...this.clients].flatMap(([name, identity]) => [
      `  ${formatScalar(name)}:`,
      `    ${identity}`,
      ...section(name, '    '),
    ]);
    const lines = [
      ...header.map((line) => `# ${line}`.trimEnd()),
      '',
      'mode: enforce',
      ...(this.requiresClient ? ['require-client: true'] : []),
      ...section(undefined, ''),
      ...(clients.length > 0 ? ['clients:', ...clients] : []),
    ];
    return `${lines.map(printable).join('\n')}\n`;
  }
}

const LABELS: Record<ImportNote['change'], string> = {
  wider: 'WIDER',
  narrower: 'Narrower',
  'left out': 'Left out',
  note: 'Note',
};

function lineOf({ file, line }: FileLocation, mainFile: string): string {
  if (line === undefined) return '';
  return file === mainFile ? `, line ${line}` : `, ${basename(file)} line ${line}`;
}

/** Sorted ports as numbers, and runs of them as `first-last`. */
export function asRanges(ports: readonly number[]): (number | string)[] {
  const firsts = ports.filter((port, index) => ports[index - 1] !== port - 1);
  const lasts = ports.filter((port, index) => ports[index + 1] !== port + 1);
  return firsts.map((first, index) => (first === lasts[index] ? first : `${first}-${lasts[index]}`));
}

/** For each of these entries, those of the others that share a host with it. */
export function overlapsOf(
  entries: readonly DraftEntry[],
  others: readonly DraftEntry[],
): Map<DraftEntry, DraftEntry[]> {
  const coveringIn = (group: readonly DraftEntry[]) => {
    const ruleSet = new RuleSet(
      group.map(({ rule }) => rule),
      builtInCatalog(),
    );
    const byRule = new Map(group.map((entry) => [entry.rule, entry]));
    return (pattern: Pattern) => ruleSet.around(pattern).flatMap((rule) => byRule.get(rule) ?? []);
  };
  const [inEntries, inOthers] = [coveringIn(entries), coveringIn(others)];
  const overlaps = new Map(entries.map((entry) => [entry, inOthers(entry.rule.pattern)]));
  for (const other of others) {
    for (const entry of inEntries(other.rule.pattern)) overlaps.get(entry)?.push(other);
  }
  return overlaps;
}
