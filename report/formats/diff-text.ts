import type { Finding } from '../../core/finding.ts';
import { formatBytes, formatCount, formatList } from '../../core/text/format.ts';
import type { CriterionChange, DestinationChange, RunDiff } from '../model/comparison.ts';
import type { CriterionResult } from '../model/verdict.ts';
import { sum } from '../summary/traffic.ts';
import { formatDestination, formatInstant, formatQuantity, runName } from '../wording.ts';
import { type Screen, Terminal } from './terminal.ts';

/** A flood of names would push the findings off the screen; `--json` has them all. */
const MOST_LINES = 100;

const VERDICT_TEXT = { allow: 'allowed', deny: 'refused', 'would-deny': 'would be refused' };
const COLOUR = { '+': 'red', '-': 'green', '~': 'yellow' } as const;

const place = (change: DestinationChange): string => `${formatDestination(change)} [${change.category}]`;
const triedBy = (tries: DestinationChange['before']): string =>
  formatList(tries.map(({ origin, verdict }) => `${origin} (${VERDICT_TEXT[verdict]})`));
const wasAndIs = (change: DestinationChange): string =>
  `${place(change)}: was ${triedBy(change.before)}, now ${triedBy(change.after)}`;
const describe = ({ kind, summary }: Finding): string => `[${kind}] ${summary}`;

function describeUpload(change: DestinationChange): string {
  const [before, after] = [change.before, change.after].map((tries) => formatBytes(sum(tries, 'bytesSent')));
  return `${place(change)}: was sent ${before}, now ${after}`;
}

function describeCriterion({ name, before, after }: CriterionChange): string {
  const grade = (result: CriterionResult) =>
    `${result.status} against ${formatQuantity(result.threshold, result.unit)}`;
  const now = after ? `now ${after.status}. ${after.explanation}` : 'now absent';
  return `${name}: was ${before ? grade(before) : 'absent'}, ${now}`;
}

function sectionsOf({
  criteria,
  destinations,
  findings,
  requests,
}: RunDiff): [string, keyof typeof COLOUR, string[]][] {
  return [
    ['Criteria', '~', criteria.map(describeCriterion)],
    ['New destinations', '+', destinations.new.map((change) => `${place(change)}: ${triedBy(change.after)}`)],
    ['Now let through', '+', [...destinations.nowAllowed.map(wasAndIs), ...requests.nowAllowed]],
    ['Larger uploads', '+', destinations.sentMore.map(describeUpload)],
    ['New packages', '+', requests.newPackages],
    ['New uses of secrets', '+', requests.newSecretUses],
    ['New findings', '+', findings.new.map((finding) => `${describe(finding)} Fix: ${finding.fix}`)],
    [
      'Findings that grew',
      '+',
      findings.grown.map(({ after, added }) => `${describe(after)} New: ${formatList(added)}.`),
    ],
    [
      'Of another origin',
      '~',
      [
        ...destinations.originChanged.map(wasAndIs),
        ...findings.originChanged.map(({ before, after }) => `${describe(after)} Its origin was ${before.origin}.`),
      ],
    ],
    ['Now refused', '~', destinations.nowRefused.map(wasAndIs)],
    ['Destinations gone', '-', destinations.gone.map((change) => `${place(change)}: ${triedBy(change.before)}`)],
    ['Findings gone', '-', findings.gone.map(describe)],
  ];
}

export function renderDiff(diff: RunDiff, screen?: Screen): string {
  const { before, after, verdicts, regressions, cautions } = diff;
  const terminal = new Terminal(screen);
  const changes = sectionsOf(diff).flatMap(([title, sign, items]) => {
    const lines = items.slice(0, MOST_LINES).flatMap((item) => terminal.paragraph(item, `  ${sign} `, COLOUR[sign]));
    if (items.length > MOST_LINES)
      lines.push(`  and ${formatCount(items.length - MOST_LINES)} more, which --json lists`);
    return items.length > 0 ? ['', terminal.styled('bold', title), ...lines] : [];
  });
  const runLine = (side: 'before' | 'after'): string[] => {
    const { status, caveat } = verdicts[side];
    const facts = [`started ${formatInstant(diff[side].startedAt)}`, status, caveat].filter(Boolean);
    return terminal.paragraph(facts.join(', '), `  ${side.padEnd(8)}`, 'dim');
  };
  const outcome = regressions.length > 0 ? 'worse' : changes.length > 0 ? 'nothing is worse' : 'no change';
  const lines = [
    terminal.styled('bold', `From ${runName(before)} to ${runName(after)}: ${outcome}`),
    ...runLine('before'),
    ...runLine('after'),
    ...(regressions.length > 0 ? ['', ...regressions.flatMap((text) => terminal.paragraph(text, '  ! ', 'red'))] : []),
    ...changes,
    ...(cautions.length > 0 ? ['', ...cautions.flatMap((caution) => terminal.paragraph(caution, 'Note: '))] : []),
  ];
  return `${lines.join('\n')}\n`;
}
