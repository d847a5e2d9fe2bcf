import { type Command, Option } from 'commander';
import type { Run, Totals } from '../../core/run.ts';
import { clip, formatCount, formatDuration, plural } from '../../core/text/format.ts';
import { printable, printableJson } from '../../core/text/printable.ts';
import { ORIGINS, perOrigin } from '../../core/vocabulary.ts';
import { clockTime, localDate } from '../../log/event-text.ts';
import { tabulate } from '../../report/formats/tables.ts';
import { Terminal } from '../../report/formats/terminal.ts';
import { RunSummary } from '../../report/summary/summary.ts';
import { formatExit, refused } from '../../report/wording.ts';
import type { RunReader } from '../../store/reader.ts';
import { Store } from '../../store/store.ts';
import { dataFlag, flag } from '../flags.ts';
import { lastFlag } from '../last-flag.ts';

const COMMAND_CHARACTERS = 60;

interface Flags {
  data: string;
  json?: boolean;
  last?: number;
  delete?: string[];
}

type Entry = Run & { totals: Totals; findings: number; file: string };

export function define(command: Command): void {
  for (const option of [dataFlag(), flag('--json', 'print JSON Lines'), lastFlag('runs')]) command.addOption(option);
  // This flag has no environment variable, so that listing runs can never delete one.
  command.addOption(new Option('--delete <run...>', 'remove these runs, each by its id or name'));
  command.action((flags: Flags) => (flags.delete ? deleteRuns(flags.data, flags.delete) : listRuns(flags)));
}

function deleteRuns(data: string, references: string[]): void {
  for (const { id, name } of new Store(data).delete(references)) {
    console.log(`Deleted run ${id}${name === undefined ? '' : ` (${printable(name)})`}.`);
  }
}

function listRuns({ data, json, last }: Flags): void {
  const { runs, unreadable } = new Store(data).list(entryOf, last);
  if (json)
    for (const run of runs)
      console.log(printableJson({ name: null, command: null, endedAt: null, exitCode: null, ...run }));
  else if (runs.length > 0) console.log(table(runs).join('\n'));
  else if (unreadable.length === 0) console.error(`outgate: there are no runs in ${data}.`);
  for (const message of unreadable) console.error(`outgate: ${message}`);
  if (unreadable.length > 0) process.exitCode = 2;
}

function entryOf(reader: RunReader): Entry {
  const summed = new RunSummary(reader).totals;
  const totals = perOrigin((origin) => {
    const { allowed, denied, wouldDeny } = summed[origin];
    return { allowed, denied, wouldDeny };
  });
  return { ...reader.run(), totals, findings: reader.findings().length, file: reader.file.path };
}

function table(runs: Entry[]): string[] {
  const sum = (run: Entry, count: (counts: Totals['agent']) => number) =>
    formatCount(ORIGINS.reduce((total, origin) => total + count(run.totals[origin]), 0));
  return new Terminal(process.stdout).table(
    tabulate(
      runs,
      ['Run', 'text', ({ id }) => id],
      ['Name', 'literal', ({ name }) => name ?? ''],
      ['Started', 'text', ({ startedAt }) => `${localDate(Date.parse(startedAt))} ${clockTime(Date.parse(startedAt))}`],
      [
        'Lasted',
        'number',
        (run) => formatDuration(Math.max(0, Date.parse(run.endedAt ?? run.lastSeenAt) - Date.parse(run.startedAt))),
      ],
      ['State', 'text', stateOf],
      ['Allowed', 'number', (run) => sum(run, ({ allowed }) => allowed)],
      ['Refused', 'number', (run) => sum(run, refused)],
      ['Findings', 'number', ({ findings }) => formatCount(findings)],
      ['Command', 'literal', ({ command, kind }) => clip(command ?? kind, COMMAND_CHARACTERS)],
    ),
  );
}

function stateOf({ state, exitCode, stoppedBy, mode, isolated, eventsDropped }: Run): string {
  return [
    (state === 'ended' && formatExit({ exitCode: exitCode ?? null, stoppedBy: stoppedBy ?? null })) || state,
    mode === 'observe' && mode,
    !isolated && 'not isolated',
    eventsDropped > 0 && `${plural(eventsDropped, 'event')} lost`,
  ]
    .filter(Boolean)
    .join(', ');
}
