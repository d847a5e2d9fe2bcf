import type { Finding } from '../../core/finding.ts';
import type { Run } from '../../core/run.ts';
import { formatList, plural } from '../../core/text/format.ts';
import { printable } from '../../core/text/printable.ts';
import type { RunReader } from '../../store/reader.ts';
import { gatherEvidence } from '../criteria/evidence.ts';
import { type Gap, gapsIn } from '../criteria/gaps.ts';
import { RunSummary } from '../summary/summary.ts';
import {
  COUNTED,
  distinct,
  isConnection,
  portOf,
  sum,
  TRAFFIC_DIMENSIONS,
  type TrafficRow,
  wentAroundResolver,
} from '../summary/traffic.ts';
import { formatDestination, ORIGIN_TEXT } from '../wording.ts';
import { findingFor, formatRule } from './advice.ts';
import { type CarriedClient, carryOver, yamlLines } from './carried-over.ts';
import { type Omission, type Proposal, planPolicy } from './plan.ts';

const MOST_HOSTS_IN_A_COMMENT = 10;

/** The only way by which free text gets into the policy. With no line break left in it, it cannot end its comment. */
const comment = (text: string): string => `# ${printable(text).replace(/[\ufffe\uffff]/g, '\ufffd')}`.trimEnd();
const indented = (lines: string[]): string[] => lines.map((line) => line && `  ${line}`);
const section = (title: string, lines: string[]): string[] => (lines.length > 0 ? ['', comment(title), ...lines] : []);

function preamble(run: Run, gaps: Gap[], sawTraffic: boolean, namesFiles: boolean): string[] {
  const remarks = [
    `Suggested by outgate from run ${run.name ? `${run.name} (${run.id})` : run.id}.`,
    run.command && `Command: ${run.command}`,
    'Read every rule before you use it: whatever the agent tried is here, wanted or not.',
    !sawTraffic && 'That run saw no traffic.',
    run.mode === 'enforce' &&
      'That run enforced a policy, so what lay behind a refusal is missing. --observe shows it.',
    !run.isolated && 'That run was not isolated: traffic that went around the proxy is missing.',
    gaps.length > 0 && `A destination may be missing: ${formatList(gaps.map(({ text }) => text))}.`,
    namesFiles && `Paths are relative to the policy, so keep this one beside ${run.policyPath ?? "that run's"}.`,
  ];
  return remarks.flatMap((remark) => (remark ? comment(remark) : []));
}

function ruleLines({ rule, rows }: Proposal, findings: readonly Finding[]): string[] {
  const [first] = rows;
  const who = formatList(distinct(rows.map(({ origin }) => ORIGIN_TEXT[origin])));
  const what = isConnection(first) ? 'Used' : 'Only looked up';
  // An attempt that was refused at its address has an earlier event too.
  const tries =
    sum(
      rows.filter(({ reason }) => reason !== 'private-address'),
      'count',
    ) || first.count;
  const finding = rows
    .map((row) => findingFor(row, findings, 'update-check') ?? findingFor(row, findings, 'second-model'))
    .find(Boolean);
  const remarks = [
    `${what} ${tries === 1 ? 'once' : plural(tries, 'time')} by ${who}${first.category === 'other' ? '' : ` (${first.category})`}.`,
    rows.every(({ verdict }) => verdict === 'deny') && 'That run refused it: keep this rule only if it is needed.',
    !isConnection(first) && 'The port is a guess.',
    !rule.origin && 'With no origin known, this rule admits every origin.',
    rule.private && 'It leads to a private address: check that the host is yours.',
    finding && `Unasked (${finding.kind}), and likely not needed. ${finding.fix}`,
  ];
  return [...remarks.flatMap((remark) => (remark ? comment(remark) : [])), ...formatRule(rule)];
}

function omissionLines({ objection, rows }: Omission): string[] {
  const dialled = new Set(rows.filter(isConnection).map(({ host }) => host));
  const label = (row: TrafficRow): string => {
    const address = wentAroundResolver(row) && row.address ? ` at ${row.address}` : '';
    return `${formatDestination({ host: row.host, port: portOf(row) })}${address} (${row.origin})`;
  };
  const places = distinct(rows.filter((row) => row.channel !== 'dns' || !dialled.has(row.host)).map(label));
  const { text, finding } = objection;
  return [
    comment(''),
    comment(formatList(places, MOST_HOSTS_IN_A_COMMENT)),
    comment(`  ${text}`),
    ...(finding ? [comment(`  ${finding.fix}`)] : []),
  ];
}

function allowLines(proposals: Proposal[], findings: readonly Finding[]): string[] {
  const rank = ({ rule }: Proposal): string => `${rule.origin ?? '~'} ${rule.host}`;
  const rules = proposals
    .toSorted((a, b) => (rank(a) < rank(b) ? -1 : 1))
    .flatMap((proposal, index) => [...(index > 0 ? [''] : []), ...ruleLines(proposal, findings)]);
  return [rules.length > 0 ? 'allow:' : 'allow: []', ...indented(rules)];
}

function clientLines({ name, tokenWasHidden, ...kept }: CarriedClient, allow: string[]): string[] {
  const remarks = tokenWasHidden ? [comment('Its token was not stored. Put it in this variable.')] : [];
  return [`${JSON.stringify(name)}:`, ...indented([...remarks, ...yamlLines(kept), ...allow])];
}

/** The narrowest policy under which the run would have worked, as commented YAML. */
export function suggestPolicy(reader: RunReader): string {
  const rows = reader.tally({ by: [...TRAFFIC_DIMENSIONS, 'client'], filter: COUNTED, order: 'first' });
  const findings = reader.findings();
  const { deny, catalog, clients, namesFiles, 'require-client': requiresClient } = carryOver(reader.policyText());
  const planOf = (name: string | undefined) =>
    planPolicy(
      rows.filter(({ client }) => client === name),
      findings,
    );
  const shared = planOf(undefined);
  const named = clients.map((client) => ({ client, ...planOf(client.name) }));
  const departed = distinct(rows.map(({ client }) => client)).filter(
    (seen) => !clients.some(({ name }) => name === seen),
  );
  const clientBlocks = named.flatMap(({ client, proposals }) => clientLines(client, allowLines(proposals, findings)));
  const lines = [
    ...preamble(reader.run(), gapsIn(gatherEvidence(new RunSummary(reader))), rows.length > 0, namesFiles),
    '',
    'mode: enforce',
    ...yamlLines({ 'require-client': requiresClient }),
    '',
    ...(clients.length > 0 && shared.proposals.length > 0
      ? [comment('What unnamed clients used. These rules apply to the named ones too.')]
      : []),
    ...allowLines(shared.proposals, findings),
    ...section("From that run's policy.", yamlLines({ deny })),
    ...section(
      "From that run's policy, each with rules for what it used itself.",
      clients.length > 0 ? ['clients:', ...indented(clientBlocks)] : [],
    ),
    ...section(
      "From that run's policy. It allows nothing, but origins and findings depend on it.",
      yamlLines({ catalog }),
    ),
    ...section('Seen, and left out:', shared.omissions.flatMap(omissionLines)),
    ...named.flatMap(({ client, omissions }) =>
      section(`Seen from ${client.name}, and left out:`, omissions.flatMap(omissionLines)),
    ),
    ...section(
      "Left out, as that run's last policy no longer names them: the clients",
      departed.map((name) => comment(`  ${name}`)),
    ),
  ];
  return `${lines.join('\n')}\n`;
}
