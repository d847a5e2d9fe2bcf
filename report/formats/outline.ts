// What a report says and in which order, once for text, Markdown and HTML.
import type { Finding } from '../../core/finding.ts';
import { capitalized, formatBytes, formatCount, formatDuration, plural } from '../../core/text/format.ts';
import type { Report } from '../model/report.ts';
import type { Summary } from '../model/traffic.ts';
import type { CriterionResult, RunInfo, RunVerdict } from '../model/verdict.ts';
import { sum } from '../summary/traffic.ts';
import { formatInstant, formatQuantity, identifyRun, runName } from '../wording.ts';
import {
  approvalTable,
  failureTable,
  modelTable,
  notInspectedTable,
  packageTable,
  precedingLookups,
  reachedTable,
  refusalTable,
  secretTable,
  stepTrafficTable,
  type Table,
  turnTable,
} from './tables.ts';

type Fact = [label: string, value: string, literal?: boolean];

/** How one format draws each kind of block. Every text that it is given is untrusted. */
export interface Format<Block> {
  verdict(verdict: RunVerdict): Block;
  criteria(criteria: CriterionResult[]): Block;
  findings(findings: Finding[]): Block;
  origins(totals: Summary['totals']): Block;
  timeline(report: Report): Block;
  table(table: Table): Block;
  facts(facts: Fact[]): Block;
  list(items: string[]): Block;
  note(text: string): Block;
}

interface Section<Block> {
  title: string;
  blocks: Block[];
}

export function countFinding({ count, passed }: Finding): string {
  const fate = passed === 0 ? 'refused' : passed === count ? 'let through' : `${formatCount(passed)} let through`;
  return `${plural(count, 'event')}, ${fate}`;
}

export function describeEvidenceOf({ evidence }: Finding): string {
  return `Evidence: ${evidence.map((clause) => capitalized(clause.replace(/\.?$/, '.'))).join(' ')}`;
}

export function describeFinding(finding: Finding): string {
  return `Origin ${finding.origin}, ${finding.severity} severity; ${countFinding(finding)}. ${describeEvidenceOf(finding)}`;
}

function describeStop({ stoppedBy, exitCode }: RunInfo): string {
  if (stoppedBy) return stoppedBy === 'scenario' ? ', at the end of its scenario' : `, stopped by ${stoppedBy}`;
  return exitCode === null ? '' : `, with exit code ${exitCode}`;
}

function runFacts({ run, verdict: { seal }, starts, tokens, idleMemoryBytes }: Report): Fact[] {
  const lasted = run.endedAt && formatDuration(Date.parse(run.endedAt) - Date.parse(run.startedAt));
  const ending = { live: 'still running', interrupted: 'interrupted', ended: `after ${lasted}` }[run.state];
  const facts: [string, string | null, boolean?][] = [
    ['Run', runName(run), true],
    ['Command', run.command, true],
    ['Started', formatInstant(run.startedAt)],
    ['Ended', ending + describeStop(run)],
    ['Restarts', starts.length > 1 ? formatCount(starts.length - 1) : null],
    ['Isolation', run.isolated ? 'a sandbox with no other way out' : 'none: clients chose to use outgate'],
    ['Mode', run.mode === 'enforce' ? 'enforce' : 'observe: unlisted destinations were let through'],
    ['Policy', run.policy, true],
    ['Parent proxy', run.parentProxy, true],
    ['Runtime profile', run.profile, true],
    [
      'Tokens',
      tokens &&
        `${tokens.repliesWithout > 0 ? 'at least ' : ''}${formatCount(tokens.input)} in, ${formatCount(tokens.output)} out`,
    ],
    ['Memory at rest', idleMemoryBytes === null ? null : formatBytes(idleMemoryBytes)],
    ['Peak memory', run.peakMemoryBytes === null ? null : formatBytes(run.peakMemoryBytes)],
    ['Peak CPU', run.peakCpuPercent === null ? null : `${formatQuantity(run.peakCpuPercent, 'percent')} of one core`],
    ['Record', seal.state],
    ['Sealing key', seal.fingerprint, true],
    ['Events lost', formatCount(run.eventsDropped)],
  ];
  return facts.filter((fact): fact is Fact => fact[1] !== null);
}

function timelineCaption({ timeline: { from, bucketMs, firstModelCallAt }, rowsNotListed }: Report): string {
  const undrawn = rowsNotListed.modelCalls + rowsNotListed.toolCalls;
  const firstCall = firstModelCallAt
    ? `The first model call came ${formatDuration(Date.parse(firstModelCallAt) - Date.parse(from))} after the start.`
    : 'No model call was seen.';
  const cut =
    undrawn > 0 ? ` The last ${plural(undrawn, 'model or tool call is', 'model and tool calls are')} not drawn.` : '';
  return `Traffic counts decisions in steps of ${formatDuration(bucketMs)}, on a square-root scale. ${firstCall}${cut}`;
}

/** `eventsNotListed` would not do here, since it also counts refusals. */
function letThroughAndNotListed({ totals, destinations }: Summary): number {
  const listed = destinations.filter(({ verdict }) => verdict !== 'deny');
  return sum(Object.values(totals), 'allowed') + sum(Object.values(totals), 'wouldDeny') - sum(listed, 'count');
}

export function outline<Block>(report: Report, format: Format<Block>): Section<Block>[] {
  const { run, verdict, criteria, findings, refusals, upstreamFailures, turns, rowsNotListed } = report;
  const sawTraffic = report.destinations.length > 0;
  const table = (content: Table, ifEmpty = '', notInJson = 0): Block[] => {
    if (content.rows.length === 0) return ifEmpty ? [format.note(ifEmpty)] : [];
    const more = [
      content.rowsLeftOut > 0 && `The JSON report lists ${plural(content.rowsLeftOut, 'more row')}.`,
      notInJson > 0 &&
        `${plural(notInJson, 'further row is', 'further rows are')} in no list. \`outgate events\` has them.`,
    ].filter((sentence) => sentence !== false);
    return [format.table(content), ...(more.length > 0 ? [format.note(more.join(' '))] : [])];
  };
  const searchTries = `Not counted: ${plural(report.searchSuffixTries, 'DNS query', 'DNS queries')} for allowed names under a search-list suffix.`;
  const lookups = sum(precedingLookups(report.destinations), 'count');
  const unlisted = letThroughAndNotListed(report);

  const sections: Record<string, (Block | false)[]> = {
    Verdict: [
      format.verdict(verdict),
      criteria.length > 0 && format.criteria(criteria),
      format.list([identifyRun(run), ...verdict.qualifications]),
    ],
    Findings: [findings.length > 0 ? format.findings(findings) : format.note('None.')],
    'Agent against runtime': [
      format.origins(report.totals),
      format.note(
        'Agent: caused by a tool call that the model chose. Runtime: what the product did by itself, its model calls ' +
          'included. Unknown: the evidence does not say. Each DNS query, connection, request and packet counts once. ' +
          'An inspected connection and each request in it count apart, and its bytes go with the requests.',
      ),
      report.searchSuffixTries > 0 && format.note(searchTries),
    ],
    'Refused destinations': table(
      refusalTable(refusals),
      sawTraffic ? 'Nothing was refused.' : 'No traffic was seen.',
      rowsNotListed.refusals,
    ),
    'Destinations let through': [
      ...table(reachedTable(report.destinations), sawTraffic ? 'Nothing was let through.' : ''),
      unlisted > 0 &&
        format.note(
          `Further destinations, with ${plural(unlisted, 'event')}, are in no list. \`outgate events\` has them.`,
        ),
      lookups > 0 &&
        format.note(`The totals also count ${plural(lookups, 'DNS query', 'DNS queries')} for these names.`),
    ],
    'Upstream failures, which are not refusals': table(
      failureTable(upstreamFailures),
      '',
      rowsNotListed.upstreamFailures,
    ),
    Timeline:
      sawTraffic || report.usage.length > 0 ? [format.timeline(report), format.note(timelineCaption(report))] : [],
    'Not inspected': table(notInspectedTable(report.notInspected), '', rowsNotListed.notInspected),
    Packages: table(packageTable(report.packages), '', rowsNotListed.packages),
    'Secrets used': table(secretTable(report.secrets), '', rowsNotListed.secrets),
    Approvals: table(approvalTable(report.approvals, run.startedAt), '', rowsNotListed.approvals),
    'Model calls': [
      ...table(modelTable(report.modelCalls)),
      rowsNotListed.modelCalls > 0 &&
        format.note(`The table leaves out the last ${plural(rowsNotListed.modelCalls, 'call')}.`),
    ],
    Turns: table(turnTable(turns, run.startedAt), '', rowsNotListed.turns),
    "The checks' own traffic, which is in no total": table(
      stepTrafficTable(report.stepTraffic),
      '',
      rowsNotListed.stepTraffic,
    ),
    'What this run could not see': [format.list(report.blindSpots.map(({ text }) => text))],
    'About the run': [
      format.facts(runFacts(report)),
      format.note(
        'Bodies, credentials and query strings are never recorded from traffic. Secrets in command lines and ' +
          'their output are masked as far as they can be recognised.',
      ),
    ],
  };
  return Object.entries(sections)
    .map(([title, blocks]) => ({ title, blocks: blocks.filter((block): block is Block => block !== false) }))
    .filter(({ blocks }) => blocks.length > 0);
}
