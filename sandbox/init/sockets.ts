// Finds the Unix sockets that lead out of the sandbox: those that exist at the start, and those that the host makes later.
import { existsSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { socketsMatching } from '../masked-sockets.ts';
import type { SandboxPlan } from '../protocol.ts';
import { ifThere, realPaths, replaceFile } from './mounts.ts';

const SEARCH_INTERVAL_MS = 1000;

const isPattern = (path: string): boolean => path.endsWith('*');
const isSocket = (path: string): boolean =>
  ifThere(() => statSync(path, { throwIfNoEntry: false })?.isSocket()) ?? false;

export class MaskedSockets {
  readonly #plan: SandboxPlan;
  /** A path that exists at the start is covered whole, and needs no search. */
  readonly #searched: string[];

  constructor(plan: SandboxPlan) {
    this.#plan = plan;
    this.#searched = plan.masked.filter((path) => !existsSync(path));
  }

  /** The real paths of the sockets and folders that are there now. */
  present(): string[] {
    return this.#toMask(this.#plan.masked.flatMap((path) => (isPattern(path) ? socketsMatching(path) : path)));
  }

  maskNewOnes(): void {
    setInterval(() => {
      const found = this.#searched
        .flatMap((path) => (isPattern(path) ? socketsMatching(path) : this.#at(path)))
        .filter(isSocket);
      if (found.length === 0) return;
      // This table lists the sandbox's own sockets. ssh binds a longer name first, and links it to the final one.
      const table = readFileSync('/proc/net/unix', 'utf8');
      const own = realPaths(found.filter((path) => table.includes(` ${path}`)));
      for (const path of this.#toMask(found)) if (!own.includes(path)) ifThere(() => replaceFile(path, ''));
    }, SEARCH_INTERVAL_MS);
  }

  /** A path that did not exist may turn out to be a socket or a folder of them. */
  #at(path: string): string[] {
    return existsSync(path) ? [path, ...socketsMatching(join(path, '*'))] : [];
  }

  #toMask(paths: string[]): string[] {
    const { unmasked, sshAgent } = this.#plan;
    const agent = realPaths(sshAgent ? [sshAgent] : []);
    const staysOpen = (path: string) =>
      agent.includes(path) || unmasked.some((open) => `${open}/`.startsWith(`${path}/`));
    return realPaths(paths).filter((path) => !staysOpen(path));
  }
}
