// Polls, because change notices miss renamed files, swapped links and mounts shared with a container's host.
import { errorMessage } from '../core/errors.ts';
import { Sources } from './document/sources.ts';
import { versionOf } from './files/text-file.ts';
import { type LoadedPolicy, type LoadOptions, loadPolicy } from './load.ts';

const POLL_MS = 200;
/** The first half of a policy may be valid and lack its deny rules, so files are read only once they stop changing. */
const STABLE_POLLS = 2;

interface PolicyListener {
  onLoaded(loaded: LoadedPolicy): void;
  /** Once per broken edit. The last good policy stays in force. */
  onError(message: string): void;
}

export interface PolicyWatcher {
  /** Reads the policy now, changed or not. */
  reload(): Promise<void>;
  close(): void;
}

/** Follows the policy file and every file that it names. */
export function watchPolicy(options: LoadOptions, first: LoadedPolicy, listener: PolicyListener): PolicyWatcher {
  // Kept once known, so that deleting ./outgate.yaml is a broken edit and not a change to having no policy.
  let { path, versions } = first;
  let lastSeen = '';
  let stablePolls = 0;
  let isClosed = false;
  const timer = setInterval(poll, POLL_MS).unref();

  function poll(): void {
    const seen = currentVersions(versions);
    stablePolls = seen === lastSeen ? stablePolls + 1 : 0;
    lastSeen = seen;
    if (stablePolls === STABLE_POLLS && seen !== [...versions.values()].join()) void reload();
  }

  async function reload(): Promise<void> {
    const sources = new Sources({ isReload: true });
    const outcome = await loadPolicy({ ...options, policy: path }, sources).catch(errorMessage);
    if (isClosed) return;
    versions = sources.versions;
    lastSeen = '';
    // A file changed while it was read. A later poll will load it again.
    if (currentVersions(versions) !== [...versions.values()].join()) return;
    if (typeof outcome === 'string') return listener.onError(outcome);
    path = outcome.path;
    listener.onLoaded(outcome);
  }

  function close(): void {
    isClosed = true;
    clearInterval(timer);
  }

  return { reload, close };
}

function currentVersions(files: ReadonlyMap<string, string>): string {
  return [...files.keys()].map(versionOf).join();
}
