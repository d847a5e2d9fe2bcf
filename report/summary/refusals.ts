// One attempt leaves several refusals: its look-ups, its connections, its packets. They are told as one story.
import type { Finding } from '../../core/finding.ts';
import { formatList, plural } from '../../core/text/format.ts';
import type { Refusal, RefusalStep } from '../model.ts';
import { adviseOn, tunnelAround } from '../suggest/advice.ts';
import {
  distinct,
  type Group,
  groupBy,
  isConnection,
  mostFrequent,
  portOf,
  spanOf,
  sum,
  type TrafficRow,
  wentAroundResolver,
} from './traffic.ts';

/** A port scan is one story too, and must stay one line. */
const MOST_STEPS = 20;
const MOST_HOSTS = 32;
const MOST_NAMED = 3;

type Refused = TrafficRow & Pick<Refusal, 'verdict' | 'reason'>;

/** Gives, for each refusal, the host and the cause of the story that it belongs to. */
function storyFinder(flows: Refused[], findings: readonly Finding[], searchSuffixes: string[]) {
  const lookups = new Set(
    flows.filter(({ channel }) => channel === 'dns').map(({ origin, host }) => `${origin} ${host}`),
  );
  const connections = new Map<string, Refused>();
  for (const flow of flows.filter(isConnection)) {
    for (const place of distinct([flow.host, flow.address]))
      connections.set(`${flow.origin} ${flow.verdict} ${place}`, flow);
  }

  // Only suffixes that allowed names were tried under are believed: any other could hide a name behind a harmless one.
  const nameSought = ({ origin, host }: TrafficRow): string =>
    searchSuffixes
      .filter((suffix) => host.endsWith(`.${suffix}`))
      .map((suffix) => host.slice(0, -suffix.length - 1))
      .find((name) => lookups.has(`${origin} ${name}`)) ?? host;

  return (flow: Refused): Pick<Refused, 'host' | 'reason'> => {
    const { channel, origin, verdict, host, reason } = flow;
    const tunnel = tunnelAround(host, findings);
    if (tunnel) return { host: tunnel.names, reason };
    if (channel === 'dns') return { host: nameSought(flow), reason };
    return (channel === 'packet' && connections.get(`${origin} ${verdict} ${host}`)) || flow;
  };
}

function nounOf({ channel, protocol = '' }: TrafficRow): string {
  if (channel !== 'packet') return { dns: 'look-up', http: 'HTTP request' }[channel as string] ?? 'connection';
  return /^\d*$/.test(protocol)
    ? 'packet'
    : `${protocol.replace(/^[a-z]+?(?=v6|$)/, (name) => name.toUpperCase())} packet`;
}

function tell(flows: Group<Refused>): string {
  const phases = groupBy(flows, nounOf).map((phase) => {
    const [first] = phase;
    const ports = distinct(phase.map(portOf)).map(String);
    const addresses = wentAroundResolver(first) ? distinct(phase.map(({ address }) => address)) : [];
    return [
      plural(sum(phase, 'count'), nounOf(first)),
      ports.length > 0 && `to ${ports.length > 1 ? 'ports' : 'port'} ${formatList(ports, MOST_NAMED)}`,
      addresses.length > 0 && `at ${formatList(addresses, MOST_NAMED)}`,
    ]
      .filter(Boolean)
      .join(' ');
  });
  return phases.join(', then ');
}

function stepsOf(flows: Group<Refused>, host: string): RefusalStep[] {
  const hostOf = (flow: TrafficRow): string => (flow.channel === 'packet' ? flow.host : host);
  return groupBy(flows, (flow) => `${flow.channel} ${hostOf(flow)} ${portOf(flow)} ${nounOf(flow)} ${flow.reason}`)
    .slice(0, MOST_STEPS)
    .map((step) => {
      const [first] = step;
      const { channel, protocol, reason } = first;
      return { channel, host: hostOf(first), port: portOf(first), protocol, reason, ...spanOf(step) };
    });
}

/** `most` are kept for each origin, so that a flood by one hides nothing of another. */
export function refusalsOf(
  all: TrafficRow[],
  searchTries: TrafficRow[],
  findings: readonly Finding[],
  most: number,
): Refusal[] {
  const refused = all.filter((flow): flow is Refused => flow.verdict !== 'allow');
  const storyOf = storyFinder(refused, findings, distinct(searchTries.map(({ searchSuffix }) => searchSuffix)));
  const keyOf = (flow: Refused): string => {
    const { host, reason } = storyOf(flow);
    return `${flow.origin} ${flow.verdict} ${reason} ${host}`;
  };

  const listed = groupBy(refused, ({ origin }) => origin).flatMap((own) => mostFrequent(groupBy(own, keyOf), most));
  const inOrderOfAppearance = listed.sort((a, b) => a[0].firstTime - b[0].firstTime);

  return mostFrequent(inOrderOfAppearance).map((flows) => {
    const lead = flows.find(isConnection) ?? flows[0];
    const { host, reason } = storyOf(lead);
    const { origin, verdict, category, rule } = lead;
    const ports = distinct(flows.map(portOf));
    return {
      key: keyOf(lead),
      origin,
      host,
      hosts: host.startsWith('*') ? [host] : distinct(flows.map((flow) => flow.host)).slice(0, MOST_HOSTS),
      ports,
      verdict,
      reason,
      category,
      rule,
      ...spanOf(flows),
      steps: stepsOf(flows, host),
      story: tell(flows),
      advice: adviseOn({ ...lead, host }, findings, distinct(flows.filter(isConnection).map(portOf))),
    };
  });
}
