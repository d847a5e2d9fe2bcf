import type { Finding, FindingKind } from '../../core/finding.ts';
import type { Run } from '../../core/run.ts';
import { formatList, plural } from '../../core/text/format.ts';
import { printable } from '../../core/text/printable.ts';
import { HIDDEN } from '../../policy/document/hidden-tokens.ts';
import type { RuleEntry } from '../../policy/document/schema.ts';
import type { RunReader } from '../../store/reader.ts';
import { gatherEvidence } from '../criteria/evidence.ts';
import { type Gap, gapsIn } from '../criteria/gaps.ts';
import { RunSummary } from '../summary/summary.ts';
import {
  COUNTED,
  distinct,
  groupBy,
  isConnection,
  portOf,
  sum,
  TRAFFIC_DIMENSIONS,
  type TrafficRow,
  wentAroundResolver,
} from '../summary/traffic.ts';
import { formatDestination, ORIGIN_TEXT, runName } from '../wording.ts';
import { findingFor, formatRule } from './advice.ts';
import { type CarriedClient, type CarriedOver, carryOver, type RequestRule, yamlLines } from './carried-over.ts';
import { type Omission, type PolicyPlan, type Proposal, planPolicy } from './plan.ts';

const MOST_HOSTS_IN_A_COMMENT = 10;
/** A host with one of these findings can still get a rule: it may be a model in use, or a tool may have contacted it. */
const PERHAPS_UNASKED: FindingKind[] = ['update-check', 'second-model', 'unasked-contact'];

/** All free text enters the policy through here. Line breaks are escaped, so the agent's text cannot end its comment. */
const comment = (text: string): string => `# ${printable(text).replace(/[\ufffe\uffff]/g, '\ufffd')}`.trimEnd();
const indented = (lines: string[]): string[] => lines.map((line) => line && `  ${line}`);
const section = (title: string, lines: string[]): string[] => (lines.length > 0 ? ['', comment(title), ...lines] : []);

function preamble(run: Run, gaps: Gap[], sawTraffic: boolean, { namesFiles, lacksToken }: CarriedOver): string[] {
  const remarks = [
    `Suggested by outgate from run ${runName(run)}.`,
    run.command && `Command: ${run.command}`,
    'Read every rule before you use it: whatever the agent tried is here, wanted or not.',
    !sawTraffic && 'That run saw no traffic.',
    run.mode === 'enforce' &&
      'That run enforced a policy, so what lay behind a refusal is missing. --observe shows it.',
    !run.isolated && 'That run was not isolated: traffic that went around the proxy is missing.',
    gaps.length > 0 && `A destination may be missing: ${formatList(gaps.map(({ text }) => text))}.`,
    namesFiles && `Paths are relative to the policy, so keep this one beside ${run.policyPath ?? "that run's"}.`,
    lacksToken && `A path held a token, which is not stored. Write it, or *, in place of ${HIDDEN}.`,
  ];
  return remarks.flatMap((remark) => (remark ? comment(remark) : []));
}

function ruleLines({ rule, rows }: Proposal, findings: readonly Finding[]): string[] {
  const [first] = rows;
  const who = formatList(distinct(rows.map(({ origin }) => ORIGIN_TEXT[origin])));
  const what = isConnection(first) ? 'Used' : 'Only looked up';
  // An attempt that was refused at its address has an earlier event too, and an inspected request has its tunnel's.
  const tries =
    sum(
      rows.filter(({ reason, channel }) => reason !== 'private-address' && channel !== 'https'),
      'count',
    ) || sum(rows, 'count');
  const finding = rows.flatMap((row) => PERHAPS_UNASKED.map((kind) => findingFor(row, findings, kind))).find(Boolean);
  const remarks = [
    `${what} ${tries === 1 ? 'once' : plural(tries, 'time')} by ${who}${first.category === 'other' ? '' : ` (${first.category})`}.`,
    rows.every(({ verdict }) => verdict === 'deny') && 'That run refused it: keep this rule only if it is needed.',
    !isConnection(first) && 'The port is a guess.',
    !rule.origin && 'With no origin known, this rule admits every origin.',
    rule.private && 'It leads to a private address: check that the host is yours.',
    finding && `Perhaps unasked (${finding.kind}), and then not needed. ${finding.fix}`,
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

function allowLines({ proposals, kept }: PolicyPlan, findings: readonly Finding[]): string[] {
  const rank = ({ rule }: Proposal): string => `${rule.origin ?? '~'} ${rule.host}`;
  const rules = [
    ...proposals.toSorted((a, b) => (rank(a) < rank(b) ? -1 : 1)).map((proposal) => ruleLines(proposal, findings)),
    ...kept.map((entry) => [comment("From that run's policy, unchanged."), ...yamlLines([entry])]),
  ].flatMap((lines, index) => (index > 0 ? ['', ...lines] : lines));
  return [rules.length > 0 ? 'allow:' : 'allow: []', ...indented(rules)];
}

/** The run's own deny rules, then one for each finding about paths on a host that the run needs. */
function denyLines(carried: RuleEntry[], findings: readonly Finding[]): string[] {
  const isCarried = (host: string, path: string) =>
    carried.some((entry) => typeof entry !== 'string' && entry.host === host && entry.paths?.includes(path));
  const unasked = findings.flatMap(({ kind, fix, paths = [] }) =>
    groupBy(
      paths.filter(({ host, path }) => !isCarried(host, path)),
      ({ host }) => host,
    ).flatMap((own) => [
      comment(`Unasked (${kind}), on a host that is needed. ${fix}`),
      ...yamlLines([{ host: own[0].host, paths: own.map(({ path }) => path) }]),
    ]),
  );
  const rules = [
    ...(carried.length > 0 ? [comment("From that run's policy."), ...yamlLines(carried)] : []),
    ...unasked,
  ];
  return rules.length > 0 ? ['', 'deny:', ...indented(rules)] : [];
}

function clientLines({ name, tokenWasHidden, requestRules: _, ...kept }: CarriedClient, allow: string[]): string[] {
  const remarks = tokenWasHidden ? [comment('Its token was not stored. Put it in this variable.')] : [];
  return [`${JSON.stringify(name)}:`, ...indented([...remarks, ...yamlLines(kept), ...allow])];
}

/** The narrowest policy under which the run would have worked, as commented YAML. */
export function suggestPolicy(reader: RunReader): string {
  const rows = reader.tally({ by: [...TRAFFIC_DIMENSIONS, 'client'], filter: COUNTED, order: 'first' });
  const findings = reader.findings();
  const carried = carryOver(reader.policyText());
  const { deny, catalog, inspect, secrets, clients, requestRules } = carried;
  const planOf = (name: string | undefined, own: RequestRule[] = []) =>
    planPolicy(
      rows.filter(({ client }) => client === name),
      findings,
      [...requestRules, ...own],
    );
  const shared = planOf(undefined);
  const named = clients.map((client) => ({ client, ...planOf(client.name, client.requestRules) }));
  const departed = distinct(rows.map(({ client }) => client)).filter(
    (seen) => !clients.some(({ name }) => name === seen),
  );
  const clientBlocks = named.flatMap((plan) => clientLines(plan.client, allowLines(plan, findings)));
  const lines = [
    ...preamble(reader.run(), gapsIn(gatherEvidence(new RunSummary(reader))), rows.length > 0, carried),
    '',
    'mode: enforce',
    ...yamlLines({ inspect, 'require-client': carried['require-client'] }),
    '',
    ...(clients.length > 0 && shared.proposals.length > 0
      ? [comment('What unnamed clients used. These rules apply to the named ones too.')]
      : []),
    ...allowLines(shared, findings),
    ...denyLines(deny ?? [], findings),
    ...section("From that run's policy.", yamlLines({ secrets })),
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
