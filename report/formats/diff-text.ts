import type { Finding } from '../../core/finding.ts';
import { formatList } from '../../core/text/format.ts';
import type { DestinationChange, RunDiff, RunInfo } from '../model.ts';
import { formatDestination } from '../wording.ts';
import { type Screen, Terminal } from './terminal.ts';

/** A flood of names would push the findings off the screen; `--json` has them all. */
const MOST_LINES = 100;

const FATE = { allow: 'allowed', deny: 'refused', 'would-deny': 'would be refused' };

const nameOf = ({ id, name }: RunInfo): string => (name ? `${name} (${id})` : id);
const triedBy = (sides: DestinationChange['before']): string =>
  formatList(sides.map(({ origin, verdict }) => `${origin} (${FATE[verdict]})`));
const tell = ({ kind, summary }: Finding): string => `[${kind}] ${summary}`;

export function renderDiff(diff: RunDiff, screen?: Screen): string {
  const { before, after, destinations, findings, foundNew, cautions } = diff;
  const terminal = new Terminal(screen);
  const section = (title: string, sign: '+' | '-' | '~', items: string[]): string[] => {
    const colour = ({ '+': 'red', '-': 'green', '~': 'yellow' } as const)[sign];
    const lines = items.slice(0, MOST_LINES).flatMap((item) => terminal.paragraph(item, `  ${sign} `, colour));
    if (items.length > MOST_LINES) lines.push(`  and ${items.length - MOST_LINES} more, which --json lists`);
    return items.length > 0 ? ['', terminal.styled('bold', title), ...lines] : [];
  };
  const place = (change: DestinationChange): string => `${formatDestination(change)} [${change.category}]`;

  const changes = [
    ...section(
      'New destinations',
      '+',
      destinations.new.map((change) => `${place(change)}: ${triedBy(change.after)}`),
    ),
    ...section(
      'New findings',
      '+',
      findings.new.map((finding) => `${tell(finding)} Fix: ${finding.fix}`),
    ),
    ...section('Of another origin', '~', [
      ...destinations.originChanged.map(
        (change) => `${place(change)}: was ${triedBy(change.before)}, now ${triedBy(change.after)}`,
      ),
      ...findings.originChanged.map((change) => `${tell(change.after)} Its origin was ${change.before.origin}.`),
    ]),
    ...section(
      'Destinations gone',
      '-',
      destinations.gone.map((change) => `${place(change)}: ${triedBy(change.before)}`),
    ),
    ...section('Findings gone', '-', findings.gone.map(tell)),
  ];
  const outcome = foundNew ? 'something is new' : changes.length > 0 ? 'nothing is new' : 'no change';
  const lines = [
    terminal.styled('bold', `From ${nameOf(before)} to ${nameOf(after)}: ${outcome}`),
    ...changes,
    ...(cautions.length > 0 ? ['', ...cautions.flatMap((caution) => terminal.paragraph(caution, 'Note: '))] : []),
  ];
  return `${lines.join('\n')}\n`;
}
