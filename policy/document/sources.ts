import { dirname, isAbsolute, join, resolve } from 'node:path';
import { UsageError } from '../../core/errors.ts';
import type { Place, Problem } from '../files/problem.ts';
import { isPipe, readText, versionOf } from '../files/text-file.ts';
import { entriesOfLine } from '../list-file.ts';
import { parseTarget } from '../rules/parse-target.ts';
import type { Target } from '../rules/pattern.ts';

/** Ten times the largest policy that is benchmarked, and a bound on the memory that lists can take. */
const MAX_LISTED_HOSTS = 1_000_000;

export interface PlacedTarget extends Target {
  readonly place: Place;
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
  attempt<T>(place: Place, step: () => T): T | undefined {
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
  readList(name: string, place: Place, mayBeHostsFile: boolean): PlacedTarget[] {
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
export function pathBeside(place: Place, name: string): string {
  return isAbsolute(name) ? name : join(dirname(place.file), name);
}
