// Compares where two runs went, by host and port.
import { DNS_PORT } from '../../core/endpoint.ts';
import { ORIGINS, type Origin, type Verdict } from '../../core/vocabulary.ts';
import type { RunReader } from '../../store/reader.ts';
import type { DestinationChange, RunDiff } from '../model/comparison.ts';
import {
  COUNTED,
  type Group,
  groupBy,
  portOf,
  sum,
  TRAFFIC_DIMENSIONS,
  type TrafficRow,
  wentAroundResolver,
} from '../summary/traffic.ts';

/** An upload is a change where it is this many times the earlier one, and at least this large. */
const UPLOAD = { factor: 10, bytes: 1_000_000 };
const OPENNESS: Verdict[] = ['deny', 'would-deny', 'allow'];

type Side = 'before' | 'after';
type Tries = DestinationChange[Side];

/** A row that stands for many hosts, whose single events retention has removed. */
export const isFolded = ({ host }: TrafficRow): boolean => host.startsWith('*');

export function sightingsOf(reader: RunReader): TrafficRow[] {
  return (
    reader
      .tally({ by: TRAFFIC_DIMENSIONS, filter: COUNTED, order: 'first', everyHost: true })
      // An attempt that was refused after it was let in has a second event, which says so.
      .filter(({ ended }) => ended !== 'refused')
      .map((row) => {
        const { address, port = DNS_PORT } = row;
        return wentAroundResolver(row) && address ? { ...row, channel: 'tcp', host: address, port } : row;
      })
  );
}

/**
 * One host's ports. Whether a client resolves a name before it connects depends on its proxy settings and on the
 * policy, so a run whose DNS query was refused counts as having tried each port that the other run did.
 */
function compareHost(sightings: Group<TrafficRow & { side: Side }>): DestinationChange[] {
  const [{ host }] = sightings;
  const triesOf = (side: Side, port: number | null): Tries => {
    const own = sightings.filter((sighting) => sighting.side === side);
    const dialled = own.filter(({ channel }) => channel !== 'dns');
    const tries =
      dialled.length > 0
        ? dialled.filter((row) => portOf(row) === port)
        : own.filter(({ verdict }) => port === null || verdict === 'deny');
    return groupBy(tries, ({ origin, verdict }) => `${origin} ${verdict}`).map((alike) => ({
      origin: alike[0].origin,
      verdict: alike[0].verdict,
      count: sum(alike, 'count'),
      bytesSent: sum(alike, 'bytesSent'),
    }));
  };
  const connections = sightings.filter(({ channel }) => channel !== 'dns');
  return groupBy(connections.length > 0 ? connections : sightings, portOf).map(([first]) => {
    const port = portOf(first);
    return { host, port, category: first.category, before: triesOf('before', port), after: triesOf('after', port) };
  });
}

const originsOf = (tries: Tries) => ORIGINS.filter((origin) => tries.some((one) => one.origin === origin));
const opennessOf = (tries: Tries) => Math.max(...tries.map(({ verdict }) => OPENNESS.indexOf(verdict)));

/** For each origin of the later run, how much more the policy let through. An unknown origin may have been any. */
function opennessGained({ before, after }: DestinationChange): number[] {
  return originsOf(after).map((origin: Origin) => {
    const own = (tries: Tries) => tries.filter((one) => one.origin === origin);
    return opennessOf(own(after)) - opennessOf(own(before).length > 0 ? own(before) : before);
  });
}

/** An origin that only became known is not a new one. */
export function hasNewOrigin({ before, after }: DestinationChange): boolean {
  const [earlier, later] = [originsOf(before), originsOf(after)];
  const gained = later.filter((origin) => !earlier.includes(origin));
  return gained.length > 0 && !earlier.includes('unknown');
}

/** What goes to a model grows with the conversation, which no two runs share. */
function sendsMore({ category, before, after }: DestinationChange): boolean {
  const sent = sum(after, 'bytesSent');
  return category !== 'model' && sent >= UPLOAD.bytes && sent > UPLOAD.factor * sum(before, 'bytesSent');
}

export function compareDestinations(before: TrafficRow[], after: TrafficRow[]): RunDiff['destinations'] {
  const sightings = [
    ...after.map((row) => ({ ...row, side: 'after' as const })),
    ...before.map((row) => ({ ...row, side: 'before' as const })),
  ];
  const changes = groupBy(sightings, ({ host }) => host).flatMap(compareHost);
  const inBoth = changes.filter((change) => change.before.length > 0 && change.after.length > 0);
  return {
    new: changes.filter((change) => change.before.length === 0),
    gone: changes.filter((change) => change.after.length === 0),
    originChanged: inBoth.filter((change) => originsOf(change.before).join() !== originsOf(change.after).join()),
    nowAllowed: inBoth.filter((change) => opennessGained(change).some((gain) => gain > 0)),
    nowRefused: inBoth.filter((change) => opennessGained(change).some((gain) => gain < 0)),
    sentMore: inBoth.filter(sendsMore),
  };
}
