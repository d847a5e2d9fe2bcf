import { isIP } from 'node:net';
import { dirname, isAbsolute, join, resolve } from 'node:path';
import { UsageError } from '../../core/errors.ts';
import type { FileLocation, Problem } from '../files/problem.ts';
import { isPipe, readText, versionOf } from '../files/text-file.ts';
import { detectFormat, FORMATS } from '../import/formats.ts';

/** Ten times the largest policy that is benchmarked, and a bound on the memory that lists can take. */
const MAX_LISTED_HOSTS = 1_000_000;

/** Also the header and the `!` comments of an Adblock list. `!a.test` is left in, since it may be meant as an exception. */
const COMMENT = /(?:^|\s)(?:#|\/\/).*|^\s*(?:!(?![\w*.-]*\.[a-z]+\s*$).*|\[Adblock.*)/;
/** Lists that were copied out of YAML, JSON or Markdown keep their bullets and quotes. */
const BULLET = /^[-*•]\s+/;
const QUOTED = /^(["'`])(.*)\1$/;
/** A bare word on a line of several hosts may be a remark, a port or a column's value, so it is not taken for a host. */
const LOOKS_LIKE_HOST = /\.\w|:\w|::|^localhost$/;
/** Where a block list in the form of a hosts file sends its names. */
const SINKHOLE = /^(?:0\.0\.0\.0|127\.0\.0\.1|::1?)$/;
/** Such a list starts with what every hosts file needs. Taken for rules, that would refuse a model on localhost. */
const BOILERPLATE = /^(?:local|localhost[46]?(?:\.localdomain[46]?)?|broadcasthost|ip6-[a-z]+|0\.0\.0\.0)$/i;

/** A rule in its short form, as it is written. */
export interface ListEntry {
  readonly text: string;
  readonly place: FileLocation;
}

/** One reading of a policy: the files that it drew on, and every problem found on the way. */
export class Sources {
  /** Each file's version before it was read, by absolute path. A missing file counts: its arrival is worth a reload. */
  readonly versions = new Map<string, string>();
  readonly problems: Problem[] = [];
  readonly #isReload: boolean;
  #listedHosts = 0;

  constructor({ isReload = false } = {}) {
    this.#isReload = isReload;
  }

  /** Notes a failure at this place and goes on, so that one reading reports every mistake. */
  attempt<T>(place: FileLocation, step: () => T): T | undefined {
    try {
      return step();
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      this.problems.push({ ...place, message: error.message });
      return undefined;
    }
  }

  read(path: string): string {
    this.versions.set(resolve(path), versionOf(path));
    // An exhausted pipe would read as an empty policy, which has lost its deny rules.
    if (this.#isReload && isPipe(path)) throw new UsageError(`Cannot read ${path} again: it is a pipe or a device.`);
    return readText(path);
  }

  /** The hosts of a hosts-per-line file that the policy names at `place`. */
  readList(name: string, place: FileLocation, mayBeHostsFile: boolean): ListEntry[] {
    const file = pathBeside(place, name);
    const list = this.read(file);
    // Other tools' settings show what they are at their start, and a list may have a million lines.
    const format = detectFormat(list.slice(0, 64 * 1024));
    if (format)
      throw new UsageError(`${file} is ${FORMATS[format]}, not a list. Convert it with: outgate import ${file}`);
    const lines = list.split('\n');
    const entries: ListEntry[] = [];
    for (const [index, line] of lines.entries()) {
      const here = { file, line: index + 1 };
      for (const text of entriesOfLine(line, mayBeHostsFile)) {
        if (++this.#listedHosts > MAX_LISTED_HOSTS) {
          throw new UsageError(`The lists hold more than the limit of ${MAX_LISTED_HOSTS} hosts.`);
        }
        entries.push({ text, place: here });
      }
    }
    return entries;
  }
}

/** Paths in a policy are relative to the policy, wherever outgate was started. */
export function pathBeside(place: FileLocation, name: string): string {
  return isAbsolute(name) ? name : join(dirname(place.file), name);
}

/** The rules in `a.example.com, b.example.com`. Text that is no such list is returned whole, for the parser to judge. */
export function splitEntries(text: string): string[] {
  // A password may hold a comma, and no error may show a part of it.
  if (!/[\s,;"'`]/.test(text) || text.includes('@')) return [text];
  const parts = text
    .split(/[\s,;]+/)
    .filter(Boolean)
    .map((part) => part.replace(QUOTED, '$2'));
  const isList = parts.length === 1 || (parts.length > 1 && parts.every((part) => LOOKS_LIKE_HOST.test(part)));
  return isList && !asHostsLine(text) ? parts : [text];
}

/** The rules on one line, as they are written. */
function entriesOfLine(line: string, mayBeHostsFile: boolean): string[] {
  const entry = line.replace(COMMENT, '').trim().replace(BULLET, '');
  if (/^[\s,;]*$/.test(entry)) return [];
  const hostsLine = mayBeHostsFile ? asHostsLine(entry) : undefined;
  if (!hostsLine) return splitEntries(entry);
  const blocked = hostsLine.names.filter((name) => !BOILERPLATE.test(name));
  return blocked.length === 0 || SINKHOLE.test(hostsLine.address) ? blocked : [entry];
}

/** The parts of a line that has the form of a hosts file: an address, then its names. */
function asHostsLine(line: string): { address: string; names: string[] } | undefined {
  const [address = '', ...names] = line.trim().split(/\s+/);
  if (names.length === 0 || !isIP(address)) return undefined;
  return SINKHOLE.test(address) || !names.every((name) => isIP(name.split('/')[0] ?? ''))
    ? { address, names }
    : undefined;
}
