// The one table behind `compare` in every format and the dashboard's Compare. Browsers import this file.
import { capitalized, clip, formatBytes, formatCount, formatList, formatPercent } from '../../core/text/format.ts';
import { ORIGINS } from '../../core/vocabulary.ts';
import type { ComparedRun, Comparison } from '../model/comparison.ts';
import type { CriterionResult, CriterionStatus } from '../model/verdict.ts';
import { distinct } from '../summary/traffic.ts';
import { FINDING_TEXT, formatInstant, formatQuantity, ORIGIN_TEXT, refused, runName } from '../wording.ts';

const MOST_HOSTS_IN_A_CELL = 6;
const LONGEST_COMMAND = 160;

/** Its texts are plain, and may have been written by the agent. */
export interface ComparisonCell {
  status?: CriterionStatus;
  text: string;
  /** A second, quieter line. */
  detail?: string;
}

export interface ComparisonTable {
  /** One for each run. */
  columns: { title: string; detail: string }[];
  groups: { title: string; rows: { label: string; cells: ComparisonCell[] }[] }[];
  /** What must be read with the table, in sentences. */
  notes: string[];
}

const NOT_MEASURED = 'not measured';

function describeMargin({ measured, threshold, bound, unit }: CriterionResult): string | undefined {
  if (unit === 'exit-code') return undefined;
  const limit = `${bound} ${formatQuantity(threshold, unit)}`;
  if (measured === null || measured === threshold) return limit;
  const distance = formatQuantity(Math.abs(measured - threshold), unit);
  const isWithin = measured < threshold === (bound === 'max');
  return `${limit}, ${distance} ${isWithin ? 'to spare' : bound === 'max' ? 'over' : 'short'}`;
}

function criterionCell(result: CriterionResult | undefined): ComparisonCell {
  if (!result) return { text: 'not a criterion' };
  const { status, measured, unit, narrow } = result;
  const text = measured === null ? NOT_MEASURED : formatQuantity(measured, unit);
  return { status, text: narrow ? `${text}, narrow` : text, detail: describeMargin(result) };
}

function verdictCell({ verdict: { status, headline, caveat } }: ComparedRun): ComparisonCell {
  return {
    status: status ?? undefined,
    text: status ? headline : `Not graded. ${headline}`,
    detail: caveat ?? undefined,
  };
}

function findingsCell({ findings }: ComparedRun): ComparisonCell {
  const kinds = distinct(findings.map(({ kind }) => FINDING_TEXT[kind]));
  return { text: formatCount(findings.length), detail: formatList(kinds) || undefined };
}

function hostsCell({ unaskedHosts, hasMoreUnaskedHosts }: ComparedRun): ComparisonCell {
  return {
    text: `${hasMoreUnaskedHosts ? 'at least ' : ''}${formatCount(unaskedHosts.length)}`,
    detail: formatList(unaskedHosts, MOST_HOSTS_IN_A_CELL) || undefined,
  };
}

function tokensCell({ tokens }: ComparedRun): ComparisonCell {
  if (!tokens) return { text: NOT_MEASURED };
  const { input, output, repliesWithout } = tokens;
  const text = `${repliesWithout > 0 ? 'at least ' : ''}${formatCount(input + output)}`;
  return { text, detail: `${formatCount(input)} in, ${formatCount(output)} out` };
}

/** Two runs may share a name, and then only their ids tell them apart. */
function titlesOf(runs: ComparedRun[]): string[] {
  const isShared = (name: string) => runs.filter(({ run }) => run.name === name).length > 1;
  return runs.map(({ run }) => (run.name === null || isShared(run.name) ? runName(run) : run.name));
}

function notesOn(runs: ComparedRun[]): string[] {
  const titles = titlesOf(runs);
  const sentences = runs.map(({ verdict: { qualifications, seal } }) =>
    seal.state === 'sealed'
      ? [...qualifications, `The record is sealed by the key \`${seal.fingerprint}\`.`]
      : qualifications,
  );
  return distinct(sentences.flat()).map((sentence) => {
    const concerned = titles.filter((_, index) => sentences[index]?.includes(sentence));
    return `${concerned.length === runs.length && runs.length > 1 ? 'Every run' : formatList(concerned)}: ${sentence}`;
  });
}

export function comparisonTable({ runs }: Comparison): ComparisonTable {
  const row = (label: string, cell: (run: ComparedRun) => ComparisonCell) => ({ label, cells: runs.map(cell) });
  const measure = (label: string, value: (run: ComparedRun) => number | null, format: (value: number) => string) =>
    row(label, (run) => {
      const amount = value(run);
      return { text: amount === null ? NOT_MEASURED : format(amount) };
    });
  const bytes = (direction: 'bytesSent' | 'bytesReceived') => (run: ComparedRun) =>
    ORIGINS.reduce((total, origin) => total + run.totals[origin][direction], 0);

  const groups = {
    Result: [
      row('Verdict', verdictCell),
      row('Run', ({ run }) => ({ text: run.id, detail: clip(run.command ?? 'outgate serve', LONGEST_COMMAND) })),
    ],
    Criteria: distinct(runs.flatMap(({ criteria }) => criteria.map(({ name }) => name))).map((name) =>
      row(name, ({ criteria }) => criterionCell(criteria.find((result) => result.name === name))),
    ),
    Egress: [
      ...ORIGINS.map((origin) =>
        measure(
          capitalized(`refusals of ${ORIGIN_TEXT[origin]}`),
          ({ totals }) => refused(totals[origin]),
          formatCount,
        ),
      ),
      row('Findings', findingsCell),
      row('Unasked hosts', hostsCell),
      measure('Bytes sent', bytes('bytesSent'), formatBytes),
      measure('Bytes received', bytes('bytesReceived'), formatBytes),
    ],
    Resources: [
      row('Tokens', tokensCell),
      measure('Memory at rest', ({ idleMemoryBytes }) => idleMemoryBytes, formatBytes),
      measure('Peak memory', ({ run }) => run.peakMemoryBytes, formatBytes),
      measure('Peak CPU', ({ run }) => run.peakCpuPercent, formatPercent),
    ],
  };
  const titles = titlesOf(runs);
  return {
    columns: runs.map(({ run }, index) => ({ title: titles[index] ?? run.id, detail: formatInstant(run.startedAt) })),
    groups: Object.entries(groups).flatMap(([title, rows]) => (rows.length > 0 ? { title, rows } : [])),
    notes: notesOn(runs),
  };
}
