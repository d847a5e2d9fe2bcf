// Sorts the traffic of a run into what gets a rule and what does not.
import type { Finding } from '../../core/finding.ts';
import type { Origin } from '../../core/vocabulary.ts';
import { ENCRYPTED_DNS_PORT } from '../../policy/catalog.ts';
import type { RuleEntry } from '../../policy/document/schema.ts';
import { distinct, type Group, groupBy, isConnection, portOf, type TrafficRow } from '../summary/traffic.ts';
import { type AllowRule, LOOKUP_PORT, needsPrivate, type Objection, objectionTo, tunnelAround } from './advice.ts';
import type { RequestRule } from './carried-over.ts';

export interface Proposal {
  rule: AllowRule;
  rows: Group<TrafficRow>;
}

export interface Omission {
  objection: Objection;
  rows: TrafficRow[];
}

const NEEDLESS_QUERIES = {
  reverse: 'These are reverse DNS queries, which programs do without.',
  searched: 'These DNS queries are another name with a suffix, as a search list makes them.',
};

function needlessQuery(name: string, hosts: ReadonlySet<string>): string | undefined {
  if (/\.(?:in-addr|ip6)\.arpa$/.test(name)) return NEEDLESS_QUERIES.reverse;
  const labels = name.split('.');
  const isSearched = labels.some((_, count) => count > 1 && hosts.has(labels.slice(0, count).join('.')));
  return isSearched ? NEEDLESS_QUERIES.searched : undefined;
}

/** A rule that names an origin does not apply to `unknown`, so those ports need one that names none. */
function proposeFor(rows: Group<TrafficRow>): Proposal[] {
  const [{ host }] = rows;
  const connections = rows.filter(isConnection);
  if (connections.length === 0) {
    // The resolver answers a listed name to every origin, so the rule can stay with one of those that asked.
    const origin = rows.map((row) => row.origin).find((asker) => asker !== 'unknown');
    return [{ rule: { host, ports: [LOOKUP_PORT], origin, private: false }, rows }];
  }
  const portsForAll = new Set(connections.filter(({ origin }) => origin === 'unknown').map(portOf));
  const scopeOf = (row: TrafficRow): Origin => (portsForAll.has(portOf(row)) ? 'unknown' : row.origin);
  return groupBy(connections, scopeOf).map((alike) => {
    const scope = scopeOf(alike[0]);
    const origin = scope === 'unknown' ? undefined : scope;
    // A name resolves alike for every origin, so one origin's private address makes each of the host's rules private.
    return {
      rule: { host, ports: distinct(alike.map(portOf)), origin, private: connections.some(needsPrivate) },
      rows: alike,
    };
  });
}

/** For each of one host's rows, the objection to it, if any. */
function objectionsTo(
  rows: Group<TrafficRow>,
  findings: readonly Finding[],
  hosts: ReadonlySet<string>,
): (Objection | undefined)[] {
  const own = rows.map((row) => objectionTo(row, findings));
  // The address is vetted after the name, so the attempt's first event does not show what its second does.
  const unsafe = own.find((objection, index) => {
    const { reason, port, channel } = rows[index] ?? {};
    return (
      objection?.isFinal &&
      channel !== 'https' &&
      (reason === 'private-address' || (reason === 'encrypted-dns' && port !== ENCRYPTED_DNS_PORT))
    );
  });
  const needless = rows.some(isConnection) ? undefined : needlessQuery(rows[0].host, hosts);
  return own.map((objection) => objection ?? unsafe ?? (needless ? { text: needless, isFinal: false } : undefined));
}

export interface PolicyPlan {
  proposals: Proposal[];
  /** The rules of the run's own policy that stay as they were. */
  kept: RuleEntry[];
  omissions: Omission[];
}

const OUTSIDE_ITS_RULE: Objection = {
  text: "The host's rule does not admit these requests. Widen it only if they are needed.",
  isFinal: false,
};

export function planPolicy(all: TrafficRow[], findings: readonly Finding[], requestRules: RequestRule[]): PolicyPlan {
  const isCovered = (row: TrafficRow) => requestRules.some(({ covers }) => covers(row));
  // Such requests get a deny rule for their paths, and the host's other traffic decides whether it gets an allow rule.
  const isDeniedByPath = ({ host, category }: TrafficRow) =>
    (category === 'telemetry' || category === 'update') &&
    findings.some(({ paths }) => paths?.some((one) => one.host === host));
  const rows = all.filter((row) => !isCovered(row) && !isDeniedByPath(row));
  const outside = all.filter((row) => (row.reason === 'request' || row.reason === 'package') && isCovered(row));
  const kept = requestRules.filter(({ covers }) => all.some(covers)).map(({ entry }) => entry);
  const hosts = new Set(rows.map(({ host }) => host));
  const proposals: Proposal[] = [];
  const leftOut: { objection: Objection; row: TrafficRow }[] = outside.map((row) => ({
    objection: OUTSIDE_ITS_RULE,
    row,
  }));
  for (const ofHost of groupBy(rows, ({ host }) => host)) {
    const objections = objectionsTo(ofHost, findings, hosts);
    const [first, ...others] = ofHost.filter((_, index) => !objections[index]);
    for (const [index, row] of ofHost.entries()) {
      const objection = objections[index];
      if (objection)
        leftOut.push({ objection, row: { ...row, host: tunnelAround(row.host, findings)?.names ?? row.host } });
    }
    // DNS queries alone get a rule only where the host had no connection, and so none that was left out.
    const isWanted = first && ([first, ...others].some(isConnection) || !ofHost.some(isConnection));
    if (isWanted) proposals.push(...proposeFor([first, ...others]));
  }
  const omissions = groupBy(leftOut, ({ objection }) => `${objection.finding?.key} ${objection.text}`).map((alike) => ({
    objection: alike[0].objection,
    rows: alike.map(({ row }) => row),
  }));
  return { proposals, kept, omissions };
}
