// One attempt leaves several refusals: its DNS queries, its connections, its packets. They make one row of a report.
import type { Finding } from '../../core/finding.ts';
import { formatList, plural } from '../../core/text/format.ts';
import type { Refusal, RefusalStep } from '../model/traffic.ts';
import { adviseOn, tunnelAround } from '../suggest/advice.ts';
import {
  distinct,
  type Group,
  groupBy,
  isConnection,
  portOf,
  spanOf,
  sum,
  type Traffic,
  type TrafficRow,
  wentAroundResolver,
} from './traffic.ts';

/** These limits keep the row of a port scan short. */
const MOST_STEPS = 20;
const MOST_HOSTS = 32;
const MOST_NAMED = 3;

type Refused = TrafficRow & Pick<Refusal, 'verdict' | 'reason'>;

/** The rows of one attempt, with the host and the cause under which they are listed. */
export interface RefusalGroup extends Pick<Refusal, 'key' | 'origin' | 'host' | 'reason' | 'count'> {
  rows: Group<Refused>;
}

/** Gives, for each refusal, the host and the cause of the attempt that it belongs to. */
function attemptFinder(rows: Refused[], findings: readonly Finding[], searchSuffixes: string[]) {
  // Most runs have no search suffix and no packet, and so need neither index.
  const queries = searchSuffixes.length > 0 ? rows.filter(({ channel }) => channel === 'dns') : [];
  const lookups = new Set(queries.map(({ origin, host }) => `${origin} ${host}`));
  const connections = new Map<string, Refused>();
  for (const row of rows.some(({ channel }) => channel === 'packet') ? rows.filter(isConnection) : []) {
    for (const place of distinct([row.host, row.address]))
      connections.set(`${row.origin} ${row.verdict} ${place}`, row);
  }

  // Only a suffix that was also seen on an allowed name is stripped. Any other could hide a name behind a harmless one.
  const nameSought = ({ origin, host }: TrafficRow): string =>
    searchSuffixes
      .filter((suffix) => host.endsWith(`.${suffix}`))
      .map((suffix) => host.slice(0, -suffix.length - 1))
      .find((name) => lookups.has(`${origin} ${name}`)) ?? host;

  return (row: Refused): Pick<Refused, 'host' | 'reason'> => {
    const { channel, origin, verdict, host, reason } = row;
    const tunnel = tunnelAround(host, findings);
    if (tunnel) return { host: tunnel.names, reason };
    if (channel === 'dns') return { host: nameSought(row), reason };
    return (channel === 'packet' && connections.get(`${origin} ${verdict} ${host}`)) || row;
  };
}

function nounOf({ channel, protocol = '' }: TrafficRow): string {
  if (channel !== 'packet')
    return { dns: 'DNS query', http: 'HTTP request', https: 'HTTPS request' }[channel as string] ?? 'connection';
  return /^\d*$/.test(protocol)
    ? 'packet'
    : `${protocol.replace(/^[a-z]+?(?=v6|$)/, (name) => name.toUpperCase())} packet`;
}

function describe(rows: Group<Refused>): string {
  const phases = groupBy(rows, nounOf).map((phase) => {
    const [first] = phase;
    const ports = distinct(phase.map(portOf)).map(String);
    const addresses = wentAroundResolver(first) ? distinct(phase.map(({ address }) => address)) : [];
    return [
      plural(sum(phase, 'count'), nounOf(first), first.channel === 'dns' ? 'DNS queries' : undefined),
      ports.length > 0 && `to ${ports.length > 1 ? 'ports' : 'port'} ${formatList(ports, MOST_NAMED)}`,
      addresses.length > 0 && `at ${formatList(addresses, MOST_NAMED)}`,
    ]
      .filter(Boolean)
      .join(' ');
  });
  return phases.join(', then ');
}

function refusalSteps(rows: Group<Refused>, host: string): RefusalStep[] {
  const hostOf = (row: TrafficRow): string => (row.channel === 'packet' ? row.host : host);
  return groupBy(rows, (row) => `${row.channel} ${hostOf(row)} ${portOf(row)} ${nounOf(row)} ${row.reason}`).map(
    (step) => {
      const [first] = step;
      const { channel, protocol, reason } = first;
      return { channel, host: hostOf(first), port: portOf(first), protocol, reason, ...spanOf(step) };
    },
  );
}

/** In order of appearance. A flood has tens of thousands of rows, so none is copied. */
export function groupRefusals({ rows, searchTries }: Traffic, findings: readonly Finding[]): RefusalGroup[] {
  const refused = rows.filter((row): row is Refused => row.verdict !== 'allow');
  const attemptOf = attemptFinder(refused, findings, distinct(searchTries.map(({ searchSuffix }) => searchSuffix)));
  const groups = new Map<string, RefusalGroup>();
  for (const row of refused) {
    const { origin, verdict, count } = row;
    const { host, reason } = attemptOf(row);
    const key = `${origin} ${verdict} ${reason} ${host}`;
    const group = groups.get(key);
    if (group) {
      group.rows.push(row);
      group.count += count;
    } else groups.set(key, { key, origin, host, reason, count, rows: [row] });
  }
  return [...groups.values()];
}

export function toRefusal({ key, host, reason, rows }: RefusalGroup, findings: readonly Finding[]): Refusal {
  const lead = rows.find(isConnection) ?? rows[0];
  const { origin, verdict, category, rule } = lead;
  const hosts = host.startsWith('*') ? [host] : distinct(rows.map((row) => row.host));
  const steps = refusalSteps(rows, host);
  const notListed = { hosts: hosts.splice(MOST_HOSTS).length, steps: steps.splice(MOST_STEPS).length };
  return {
    key,
    origin,
    host,
    hosts,
    ports: distinct(rows.map(portOf)),
    verdict,
    reason,
    category,
    rule,
    ...spanOf(rows),
    steps,
    notListed,
    story: describe(rows),
    advice: adviseOn({ ...lead, host }, findings, distinct(rows.filter(isConnection).map(portOf))),
  };
}
