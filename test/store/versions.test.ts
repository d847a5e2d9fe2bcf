// version-1/ is a store that release 0.1.0 wrote, beside what its `runs`, `events` and `report` printed for it as JSON.
// Never write it again: add a folder for each later version.
import { cpSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { DatabaseSync } from '@photostructure/sqlite';
import { beforeAll, describe, expect, it } from 'vitest';
import { publicEvent } from '../../core/public-event.ts';
import { buildReport } from '../../report/report.ts';
import { RunSummary } from '../../report/summary/summary.ts';
import { listRunFiles } from '../../store/run-files.ts';
import { Store } from '../../store/store.ts';
import { jsonLines } from '../support/process.ts';
import { scratch } from '../support/scratch.ts';
import { storeRun } from './sample-run.ts';

const FIXTURE = fileURLToPath(new URL('version-1', import.meta.url));
const printed = (name) => readFileSync(`${FIXTURE}/${name}`, 'utf8');

it('refuses the file of a newer release', () => {
  const directory = scratch();
  storeRun(directory, []);
  const database = new DatabaseSync(listRunFiles(directory)[0].path);
  database.exec('PRAGMA user_version = 999');
  database.close();
  expect(() => new Store(directory).open('latest')).toThrow(/newer outgate wrote it \(schema version 999.*Upgrade/);
});

describe('a store of version 1', () => {
  let store: Store;
  beforeAll(() => {
    store = new Store(scratch());
    cpSync(FIXTURE, store.directory, { recursive: true });
  });

  it('gives every event as the release did, also those that a killed run left in its log', () => {
    const events = store.list((reader) => reader.events().map(publicEvent)).runs.flat();
    expect(events).toEqual(jsonLines(printed('events.jsonl')));
    expect(new Set(events.map(({ channel }) => channel)).size).toBe(6);
  });

  it('gives every run as the release did', () => {
    const { runs } = store.list((reader) => ({
      ...{ name: null, command: null, endedAt: null, exitCode: null },
      ...reader.run(),
      totals: new RunSummary(reader).totals,
      findings: reader.findings().length,
    }));
    expect(runs).toMatchObject(jsonLines(printed('runs.jsonl')).map(({ file: _file, ...run }) => run));
  });

  it('gives the findings and grades that the release did', () => {
    const { findings, criteria, verdict } = JSON.parse(printed('report.json'));
    expect(store.read('baseline', (reader) => buildReport(reader))).toMatchObject({
      findings,
      criteria: criteria.map(({ name, status }) => ({ name, status })),
      verdict: { status: verdict.status },
    });
  });

  it('has none of what later versions added, and is read beside them without being changed', () => {
    const bytes = () => listRunFiles(store.directory).map(({ path }) => readFileSync(path, 'base64'));
    const later = new Store(scratch());
    storeRun(later.directory, [{ step: 'Ready' }]);
    const additions = (reader) => [
      reader.modelCalls(),
      reader.tally({ by: ['step', 'status'] }).map(({ step }) => step),
    ];
    expect(store.read('baseline', additions)).toEqual([[], [undefined]]);
    expect(later.read('latest', additions)).toEqual([[], ['Ready']]);
    expect(bytes()).toEqual(listRunFiles(FIXTURE).map(({ path }) => readFileSync(path, 'base64')));
  });
});
