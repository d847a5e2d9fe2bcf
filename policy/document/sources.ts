import { isIP } from 'node:net';
import { dirname, isAbsolute, join, resolve } from 'node:path';
import { UsageError } from '../../core/errors.ts';
import type { FileLocation, Problem } from '../files/problem.ts';
import { isPipe, readText, versionOf } from '../files/text-file.ts';
import { parseTarget } from '../rules/parse-target.ts';
import type { RuleTarget } from '../rules/pattern.ts';

/** Ten times the largest policy that is benchmarked, and a bound on the memory that lists can take. */
const MAX_LISTED_HOSTS = 1_000_000;

const COMMENT = /(?:^|\s)#.*/;
/** Where a block list in the form of a hosts file sends its names. */
const SINKHOLE = /^(?:0\.0\.0\.0|127\.0\.0\.1|::1?)$/;
/** Such a list starts with what every hosts file needs. Taken for rules, that would refuse a model on localhost. */
const BOILERPLATE = /^(?:local|localhost[46]?(?:\.localdomain[46]?)?|broadcasthost|ip6-[a-z]+|0\.0\.0\.0)$/i;

export interface PlacedTarget extends RuleTarget {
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
  readList(name: string, place: FileLocation, mayBeHostsFile: boolean): PlacedTarget[] {
    const file = pathBeside(place, name);
    const lines = this.read(file).split('\n');
    const targets: PlacedTarget[] = [];
    for (const [index, line] of lines.entries()) {
      const here = { file, line: index + 1 };
      for (const written of entriesOfLine(line, mayBeHostsFile)) {
        if (++this.#listedHosts > MAX_LISTED_HOSTS) {
          throw new UsageError(`The lists hold more than the limit of ${MAX_LISTED_HOSTS} hosts.`);
        }
        const target = this.attempt(here, () => parseTarget(written));
        if (target) targets.push({ pattern: target.pattern, ports: target.ports, place: here });
      }
    }
    return targets;
  }
}

/** Paths in a policy are relative to the policy, wherever outgate was started. */
export function pathBeside(place: FileLocation, name: string): string {
  return isAbsolute(name) ? name : join(dirname(place.file), name);
}

/** The rules on one line, as they are written. */
function entriesOfLine(line: string, mayBeHostsFile: boolean): string[] {
  const entry = line.replace(COMMENT, '').trim();
  if (!entry) return [];
  const [address = '', ...names] = entry.split(/\s+/);
  if (!mayBeHostsFile || names.length === 0 || !isIP(address)) return [entry];
  const blocked = names.filter((name) => !BOILERPLATE.test(name));
  return blocked.length === 0 || SINKHOLE.test(address) ? blocked : [entry];
}
