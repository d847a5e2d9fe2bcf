// Finds the Unix sockets that lead out of the sandbox: those that exist at the start, and those that the host makes later.
import { closeSync, existsSync, readFileSync, statSync } from 'node:fs';
import { constants } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { libc, tryLibc } from '../../linux/libc.ts';
import { AF_UNIX, SOCK_DGRAM } from '../../linux/sockets.ts';
import { contains, entriesOf, ifThere, realPaths } from '../paths.ts';
import type { SandboxPlan } from '../protocol.ts';
import { replaceFile } from './mounts.ts';

const SEARCH_INTERVAL_MS = 1000;

const isPattern = (path: string): boolean => path.endsWith('*');
const isSocket = (path: string): boolean =>
  ifThere(() => statSync(path, { throwIfNoEntry: false })?.isSocket()) ?? false;

/** The sockets that a path with a final `*` matches. */
function socketsMatching(pattern: string): string[] {
  const [folder, prefix] = [dirname(pattern), basename(pattern).slice(0, -1)];
  return entriesOf(folder)
    .filter((entry) => entry.isSocket() && entry.name.startsWith(prefix))
    .map((entry) => join(folder, entry.name));
}

/**
 * Whether the socket's server has gone. Such a file leads nowhere ever again, and a mask would keep the command from
 * replacing it, as tmux does at each start. The probe is a datagram socket, which a live server never notices.
 */
function isStale(path: string): boolean {
  const address = Buffer.concat([Buffer.of(AF_UNIX, 0), Buffer.from(path)]);
  const fd = libc('socket', AF_UNIX, SOCK_DGRAM, 0);
  const result = tryLibc('connect', fd, address, address.length);
  closeSync(fd);
  return result === -constants.errno.ECONNREFUSED;
}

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
    const paths = this.#toMask(this.#plan.masked.flatMap((path) => (isPattern(path) ? socketsMatching(path) : path)));
    // What appears in a masked folder is the command's own, even at the path of a socket of the host's.
    return paths.filter((path) => !paths.some((other) => other !== path && contains(other, path)));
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
      for (const path of this.#toMask(found))
        if (!own.includes(path)) ifThere(() => isStale(path) || replaceFile(path, ''));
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
      agent.includes(path) || unmasked.some((open) => contains(path, open) || contains(open, path));
    return realPaths(paths).filter((path) => !staysOpen(path));
  }
}
