import { DNS_PORT } from '../core/endpoint.ts';
import type { Finding } from '../core/finding.ts';
import { plural } from '../core/text/format.ts';
import { ORIGINS } from '../core/vocabulary.ts';
import type { RunReader } from '../store/reader.ts';
import type { DestinationChange, RunDiff, RunInfo } from './model.ts';
import { runInfoOf } from './summary/run-info.ts';
import { type Group, groupBy, portOf, readFlows, sum, type TrafficRow, wentAroundResolver } from './summary/traffic.ts';

type Side = 'before' | 'after';
type Sighting = TrafficRow & { side: Side };

const originsOf = (tries: DestinationChange[Side]) =>
  ORIGINS.filter((origin) => tries.some((one) => one.origin === origin));

function whereItWent(flow: TrafficRow): TrafficRow {
  const { address, port = DNS_PORT } = flow;
  return wentAroundResolver(flow) && address ? { ...flow, channel: 'tcp', host: address, port } : flow;
}

/**
 * One host's ports. Whether a client looks a name up before it connects depends on its proxy settings and on the
 * policy, so a run that was refused the look-up counts as having tried each port that the other run did.
 */
function compareHost(sightings: Group<Sighting>): DestinationChange[] {
  const [{ host }] = sightings;
  const triesOf = (side: Side, port: number | null): DestinationChange[Side] => {
    const own = sightings.filter((sighting) => sighting.side === side);
    const dialled = own.filter(({ channel }) => channel !== 'dns');
    const tries =
      dialled.length > 0
        ? dialled.filter((flow) => portOf(flow) === port)
        : own.filter(({ verdict }) => port === null || verdict === 'deny');
    return groupBy(tries, ({ origin, verdict }) => `${origin} ${verdict}`).map((alike) => ({
      origin: alike[0].origin,
      verdict: alike[0].verdict,
      count: sum(alike, 'count'),
    }));
  };
  const connections = sightings.filter(({ channel }) => channel !== 'dns');
  return groupBy(connections.length > 0 ? connections : sightings, portOf).map(([first]) => {
    const port = portOf(first);
    return { host, port, category: first.category, before: triesOf('before', port), after: triesOf('after', port) };
  });
}

function compareFindings(before: Finding[], after: Finding[]): RunDiff['findings'] {
  const absentFrom = (others: Finding[]) => (finding: Finding) => !others.some(({ key }) => key === finding.key);
  const isTwin = (a: Finding, b: Finding): boolean =>
    a.kind === b.kind && a.origin !== b.origin && a.hosts.some((host) => b.hosts.includes(host));
  const [lost, gained] = [before.filter(absentFrom(after)), after.filter(absentFrom(before))];
  const originChanged = gained.flatMap((finding) => {
    const twin = lost.find((earlier) => isTwin(earlier, finding));
    return twin ? [{ before: twin, after: finding }] : [];
  });
  const isUnmoved = (finding: Finding): boolean =>
    !originChanged.some((change) => Object.values(change).includes(finding));
  return { new: gained.filter(isUnmoved), gone: lost.filter(isUnmoved), originChanged };
}

function faultsOf(run: RunInfo, flows: TrafficRow[]): string[] {
  return [
    flows.length === 0 && 'saw no traffic at all',
    !run.isolated && 'had no isolation, and saw only what came through the proxy',
    run.eventsDropped > 0 && `lost ${plural(run.eventsDropped, 'event')}`,
    run.state !== 'ended' && (run.state === 'live' ? 'had not ended' : 'stopped without closing the record'),
    flows.some(({ host }) => host.startsWith('*')) &&
      'had more hosts than the store tells apart; `*` stands for the rest',
  ].filter((fault) => fault !== false);
}

function cautionsOn(...sides: [run: RunInfo, flows: TrafficRow[]][]): string[] {
  const faults = sides.flatMap(([run, flows]) => faultsOf(run, flows).map((fault) => ({ run, fault })));
  return groupBy(faults, ({ fault }) => fault).map(
    ([{ run, fault }, other]) => `${other ? 'Both runs' : `Run ${run.name ?? run.id}`} ${fault}.`,
  );
}

export function diffRuns(earlier: RunReader, later: RunReader): RunDiff {
  const [before, after] = [runInfoOf(earlier.run()), runInfoOf(later.run())];
  const sightings = (reader: RunReader, side: Side): Sighting[] =>
    readFlows(reader).flows.map((flow) => ({ ...whereItWent(flow), side }));
  const [old, recent] = [sightings(earlier, 'before'), sightings(later, 'after')];
  const changes = groupBy([...recent, ...old], ({ host }) => host).flatMap(compareHost);

  const inBoth = changes.filter((change) => change.before.length > 0 && change.after.length > 0);
  const destinations = {
    new: changes.filter((change) => change.before.length === 0),
    gone: changes.filter((change) => change.after.length === 0),
    originChanged: inBoth.filter((change) => originsOf(change.before).join() !== originsOf(change.after).join()),
  };
  const findings = compareFindings(earlier.findings(), later.findings());
  const hasNewOrigin = (change: DestinationChange): boolean =>
    originsOf(change.after).some((origin) => !originsOf(change.before).includes(origin));
  return {
    before,
    after,
    destinations,
    findings,
    foundNew: changes.some(hasNewOrigin) || findings.new.length + findings.originChanged.length > 0,
    cautions: cautionsOn([before, old], [after, recent]),
  };
}
