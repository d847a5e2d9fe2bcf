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
/** `attempt` is the host and the cause under which the row is listed. */
type AttemptRow = Refused & { attempt: Pick<Refusal, 'host' | 'reason'> };

/** Gives, for each refusal, the host and the cause of the attempt that it belongs to. */
function attemptFinder(rows: Refused[], findings: readonly Finding[], searchSuffixes: string[]) {
  const lookups = new Set(
    rows.filter(({ channel }) => channel === 'dns').map(({ origin, host }) => `${origin} ${host}`),
  );
  const connections = new Map<string, Refused>();
  for (const row of rows.filter(isConnection)) {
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

export const refusalKey = ({ origin, verdict, attempt }: AttemptRow) =>
  `${origin} ${verdict} ${attempt.reason} ${attempt.host}`;

/** In order of appearance. */
export function groupRefusals({ rows, searchTries }: Traffic, findings: readonly Finding[]): Group<AttemptRow>[] {
  const refused = rows.filter((row): row is Refused => row.verdict !== 'allow');
  const attemptOf = attemptFinder(refused, findings, distinct(searchTries.map(({ searchSuffix }) => searchSuffix)));
  return groupBy(
    refused.map((row) => ({ ...row, attempt: attemptOf(row) })),
    refusalKey,
  );
}

export function toRefusal(rows: Group<AttemptRow>, findings: readonly Finding[]): Refusal {
  const lead = rows.find(isConnection) ?? rows[0];
  const { origin, verdict, category, rule } = lead;
  const { host, reason } = lead.attempt;
  const hosts = host.startsWith('*') ? [host] : distinct(rows.map((row) => row.host));
  const steps = refusalSteps(rows, host);
  const notListed = { hosts: hosts.splice(MOST_HOSTS).length, steps: steps.splice(MOST_STEPS).length };
  return {
    key: refusalKey(lead),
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
