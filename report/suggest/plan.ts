// Sorts the traffic of a run into what gets a rule and what does not.
import type { Finding } from '../../core/finding.ts';
import type { Origin } from '../../core/vocabulary.ts';
import { ENCRYPTED_DNS_PORT } from '../../policy/catalog.ts';
import { distinct, type Group, groupBy, isConnection, portOf, type TrafficRow } from '../summary/traffic.ts';
import { type AllowRule, LOOKUP_PORT, needsPrivate, type Objection, objectionTo, tunnelAround } from './advice.ts';

export interface Proposal {
  rule: AllowRule;
  flows: Group<TrafficRow>;
}

export interface Omission {
  objection: Objection;
  flows: TrafficRow[];
}

const ONLY_LOOKED_UP = {
  reverse: 'These are reverse look-ups, which programs do without.',
  searched: 'These look-ups are another name with a suffix, as a search list makes them.',
};

function idleLookup(name: string, hosts: ReadonlySet<string>): string | undefined {
  if (/\.(?:in-addr|ip6)\.arpa$/.test(name)) return ONLY_LOOKED_UP.reverse;
  const labels = name.split('.');
  const isSearched = labels.some((_, count) => count > 1 && hosts.has(labels.slice(0, count).join('.')));
  return isSearched ? ONLY_LOOKED_UP.searched : undefined;
}

/** A rule that names an origin does not apply to `unknown`, so those ports need one that names none. */
function proposeFor(flows: Group<TrafficRow>): Proposal[] {
  const [{ host }] = flows;
  const connections = flows.filter(isConnection);
  if (connections.length === 0) {
    // The resolver answers a listed name to every origin, so the rule can stay with one of those that asked.
    const origin = flows.map((flow) => flow.origin).find((asker) => asker !== 'unknown');
    return [{ rule: { host, ports: [LOOKUP_PORT], origin, private: false }, flows }];
  }
  const portsForAll = new Set(connections.filter(({ origin }) => origin === 'unknown').map(portOf));
  const scopeOf = (flow: TrafficRow): Origin => (portsForAll.has(portOf(flow)) ? 'unknown' : flow.origin);
  return groupBy(connections, scopeOf).map((alike) => {
    const scope = scopeOf(alike[0]);
    const origin = scope === 'unknown' ? undefined : scope;
    // A name leads to the same address whoever asks, and only those who got as far as the look-up showed which.
    return {
      rule: { host, ports: distinct(alike.map(portOf)), origin, private: connections.some(needsPrivate) },
      flows: alike,
    };
  });
}

/** For each of one host's flows, the objection to it, if any. */
function objectionsTo(
  flows: Group<TrafficRow>,
  findings: readonly Finding[],
  hosts: ReadonlySet<string>,
): (Objection | undefined)[] {
  const own = flows.map((flow) => objectionTo(flow, findings));
  // The address is vetted after the name, so the attempt's first event does not show what its second does.
  const unsafe = own.find((objection, index) => {
    const { reason, port } = flows[index] ?? {};
    return (
      objection?.isFinal &&
      (reason === 'private-address' || (reason === 'encrypted-dns' && port !== ENCRYPTED_DNS_PORT))
    );
  });
  const idle = flows.some(isConnection) ? undefined : idleLookup(flows[0].host, hosts);
  return own.map((objection) => objection ?? unsafe ?? (idle ? { text: idle, isFinal: false } : undefined));
}

export function planPolicy(
  flows: TrafficRow[],
  findings: readonly Finding[],
): { proposals: Proposal[]; omissions: Omission[] } {
  const hosts = new Set(flows.map(({ host }) => host));
  const proposals: Proposal[] = [];
  const leftOut: { objection: Objection; flow: TrafficRow }[] = [];
  for (const ofHost of groupBy(flows, ({ host }) => host)) {
    const objections = objectionsTo(ofHost, findings, hosts);
    const [first, ...others] = ofHost.filter((_, index) => !objections[index]);
    for (const [index, flow] of ofHost.entries()) {
      const objection = objections[index];
      if (objection)
        leftOut.push({ objection, flow: { ...flow, host: tunnelAround(flow.host, findings)?.names ?? flow.host } });
    }
    // Look-ups earn a rule where they were the purpose, not where they led to a connection that is left out.
    const isWanted = first && ([first, ...others].some(isConnection) || !ofHost.some(isConnection));
    if (isWanted) proposals.push(...proposeFor([first, ...others]));
  }
  const omissions = groupBy(leftOut, ({ objection }) => `${objection.finding?.key} ${objection.text}`).map((alike) => ({
    objection: alike[0].objection,
    flows: alike.map(({ flow }) => flow),
  }));
  return { proposals, omissions };
}
