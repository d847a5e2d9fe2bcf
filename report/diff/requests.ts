// Compares what two runs did within a destination, as far as their requests were read.
import type { RunReader } from '../../store/reader.ts';
import type { RunDiff } from '../model/comparison.ts';
import { inventoriesOf } from '../summary/inventories.ts';
import { COUNTED, distinct, REFUSED } from '../summary/traffic.ts';

/** Only this many distinct requests of a run are compared, since they are all held in memory. */
const MOST_REQUESTS = 50_000;

export const gained = (before: string[] = [], after: string[] = []): string[] => {
  const known = new Set(before);
  return distinct(after.filter((item) => !known.has(item)));
};

/** Requests that a rule on methods, paths or packages refused, on a host whose other requests may have passed. */
function nowAllowed(earlier: RunReader, later: RunReader) {
  const refused = earlier.requests(
    { ...COUNTED, ...REFUSED, reason: ['request', 'package', 'deny-rule'] },
    MOST_REQUESTS,
  );
  if (refused.requests.length === 0) return { nowAllowed: [], isIncomplete: false };
  const allowedIn = (reader: RunReader) => reader.requests({ ...COUNTED, verdict: 'allow' }, MOST_REQUESTS);
  const labelsOf = ({ requests }: typeof refused) =>
    requests.map(({ method, host, path }) => `${method} ${host}${path}`);
  const [before, after] = [allowedIn(earlier), allowedIn(later)];
  const wereRefused = new Set(labelsOf(refused));
  return {
    nowAllowed: gained(labelsOf(before), labelsOf(after)).filter((request) => wereRefused.has(request)),
    isIncomplete: refused.omitted + after.omitted + later.run().eventsTrimmed > 0,
  };
}

/** `isIncomplete` means that a request which is now allowed may be missing from the list. */
export function compareRequests(earlier: RunReader, later: RunReader): RunDiff['requests'] & { isIncomplete: boolean } {
  const namedIn = (reader: RunReader) => {
    const { packages, secrets } = inventoriesOf(reader);
    const usesOf = (used: typeof secrets) =>
      used.flatMap(({ name, hosts }) => hosts.map((host) => `${name} toward ${host}`));
    return {
      packages: packages.map(({ name, ecosystem }) => `${name} (${ecosystem})`),
      secretUses: usesOf(secrets),
      secretsSent: usesOf(secrets.filter(({ wasSent }) => wasSent)),
    };
  };
  // A run that reached a registry unread names no package, so nothing is known to be new beside it.
  const usedRegistry = earlier.tally({ by: [], filter: { ...COUNTED, category: 'package-registry' } }).length > 0;
  const [before, after] = [namedIn(earlier), namedIn(later)];
  return {
    ...nowAllowed(earlier, later),
    newPackages: usedRegistry && before.packages.length === 0 ? [] : gained(before.packages, after.packages),
    // A host that got only the placeholder before is new to the real value.
    newSecretUses: distinct([
      ...gained(before.secretUses, after.secretUses),
      ...gained(before.secretsSent, after.secretsSent),
    ]),
  };
}
