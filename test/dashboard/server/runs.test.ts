import { writeFileSync } from 'node:fs';
import { beforeAll, describe, expect, test } from 'vitest';
import { expectRun, listRunFiles } from '../../../store/run-files.ts';
import { START, storeRun } from '../../store/sample-run.ts';
import { scratch } from '../../support/scratch.ts';
import { manyRuns } from '../sample-store.ts';
import { api } from './in-process.ts';

const names = (runs) => runs.map(({ name }) => name);
const damage = ({ path }) => writeFileSync(path, 'not a database'.repeat(100));

describe('a store of 250 runs, the oldest of them damaged', () => {
  const dataDir = scratch();
  let server: Awaited<ReturnType<typeof api>>;
  let damaged: string;
  beforeAll(async () => {
    manyRuns(dataDir, 250);
    const oldest = listRunFiles(dataDir).at(-1);
    damage(oldest);
    damaged = oldest.id;
    server = await api({ dataDir });
  });

  test('every page gives the count of the whole, and together they hold every run once', async () => {
    const [first, second] = [await server.json('/api/runs'), await server.json('/api/runs?skip=200')];
    expect([first.total, second.total]).toEqual([249, 249]);
    expect(names([...first.runs, ...second.runs])).toEqual(Array.from({ length: 249 }, (_, at) => `run-${249 - at}`));
  });

  test('a search looks through all of them, by every word', async () => {
    expect(names((await server.json('/api/runs?search=RUN-7+task-7.')).runs)).toEqual(['run-7']);
    expect(await server.json('/api/runs?search=task-24&limit=1')).toMatchObject({ total: 11, runs: [{}] });
  });

  test('an older run can be included in the first page', async () => {
    expect(names((await server.json('/api/runs?include=run-3&limit=1')).runs)).toEqual(['run-249', 'run-3']);
  });

  test('the damaged run is named on every page, and when it is opened', async () => {
    expect((await server.json('/api/runs?limit=1')).unreadable).toEqual([expect.stringContaining(damaged)]);
    const { run, problem } = await server.json(`/api/status?run=${damaged}`);
    expect([run, problem]).toEqual([undefined, expect.stringContaining(`Run ${damaged} cannot be read`)]);
  });

  test('an old run knows its neighbours', async () => {
    const { previous, run, next, runCount } = await server.json('/api/status?run=run-5');
    expect([...names([previous, run, next]), runCount]).toEqual(['run-4', 'run-5', 'run-6', 250]);
  });

  test.each(['run-5/compare?base=run-9', 'run-9/compare?base=run-5'])('%s has the earlier run first', async (path) => {
    const { diff } = await server.json(`/api/runs/${path}`);
    expect(names([diff.before, diff.after])).toEqual(['run-5', 'run-9']);
  });

  test('a run is not compared with itself', async () => {
    expect((await server.json('/api/runs/run-249/compare?base=latest')).error).toContain('with itself');
  });
});

test('no older run stands in for a newest run that is damaged, or for a live run that is not stored', async () => {
  const dataDir = scratch();
  manyRuns(dataDir, 2);
  const unstored = await (await api({ dataDir, liveRun: 'unstored' })).json('/api/status');
  expect([unstored.run, unstored.problem]).toEqual([undefined, expect.stringContaining('not in the store')]);

  const { json } = await api({ dataDir });
  expect((await json('/api/status')).run.name).toBe('run-1');
  damage(listRunFiles(dataDir)[0]);
  const { run, problem, recent } = await json('/api/status');
  expect([run, problem, names(recent)]).toEqual([undefined, expect.stringContaining('cannot be read'), ['run-0']]);
});

test('a run that was killed is listed as interrupted', async () => {
  const dataDir = scratch();
  storeRun(dataDir, [{}], { endedAt: undefined, lastSeenAt: new Date(START).toISOString() });
  expect((await (await api({ dataDir })).json('/api/runs?search=interrupted')).total).toBe(1);
});

test('the run before a start that failed does not stand in for the latest', async () => {
  const dataDir = scratch();
  storeRun(dataDir, []);
  expectRun(dataDir, undefined);
  const { run, problem, runCount } = await (await api({ dataDir })).json('/api/status');
  expect([run, problem, runCount]).toEqual([undefined, expect.stringContaining('has no record'), 1]);
});
