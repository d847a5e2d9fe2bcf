import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { beforeAll, describe, expect, it } from 'vitest';
import { Recorder } from '../../store/recorder.ts';
import { listRunFiles } from '../../store/run-files.ts';
import { Store } from '../../store/store.ts';
import { inProcess } from '../support/in-process.ts';
import { OUTGATE, outgate } from '../support/outgate.ts';
import { exec, jsonLines, Running } from '../support/process.ts';
import { scratch } from '../support/scratch.ts';
import { editRun, sampleEvent, storeRun } from './sample-run.ts';

const HOSTILE = 'curl \u001b]0;owned\u0007\u009b2J\u202e';
let data: string;

beforeAll(() => {
  data = scratch();
  const events = [
    { host: 'pypi.org', origin: 'runtime', process: { pid: 9, command: HOSTILE, parents: [] }, count: 3 },
    { host: 'xn--bcher-kva.test', verdict: 'allow', ended: 'closed', bytesSent: 1200, bytesReceived: 5 },
    { host: '2001:db8::1', port: 853, verdict: 'would-deny', ended: 'connect-refused' },
  ];
  storeRun(data, [{}], { id: 'older', startedAt: '2026-01-01T00:00:00Z', exitCode: 0 });
  storeRun(data, events, { id: 'newer', name: 'poc', command: HOSTILE, isolated: false, eventsDropped: 4 });
});

describe('events', () => {
  const events = (...args) => inProcess('events', '--data', data, ...args);

  it('prints JSON Lines, with its caveats apart on standard error', async () => {
    const { stdout, stderr } = await events('--json');
    expect(jsonLines(stdout)[0]).toMatchObject({
      time: '2026-03-01T12:00:00.000Z',
      run: 'newer',
      count: 3,
      process: { command: HOSTILE },
    });
    expect(stdout).not.toMatch(/[^\n -~]/);
    expect(stderr).toMatch(/run poc: not isolated.*\n.*4 events lost/);
  });

  it('prints inert, readable lines', async () => {
    const { stdout } = await events();
    expect(stdout).toMatch(
      /^2026-03-01\n12:00:00 +deny +runtime +connect +pypi.org:443 ×3 +not on the allowlist +curl \\x1b/,
    );
    expect(stdout).toContain('1.2 kB sent, 5 B received');
    expect(stdout).toContain('[2001:db8::1]:853');
  });

  it.each([
    [
      ['--verdict', 'DENY,would-deny'],
      [1, 3],
    ],
    [['--origin', 'runtime'], [1]],
    [['--host', 'https://PyPI.org./'], [1]],
    [['--host', 'bücher.test:443'], [2]],
    [
      ['--host', '2001:DB8:0::1', '--host', '*.test'],
      [2, 3],
    ],
    [['--failed'], [3]],
    [
      ['--since', '2026-03-01T12:00:01Z', '--until', '1s'],
      [2, 3],
    ],
    [
      ['-n', '2'],
      [2, 3],
    ],
    [['--follow', '-n', '0'], []],
    [['--run', 'olde'], [1]],
  ])('takes %j', async (args, ids) => {
    expect(jsonLines((await events('--json', ...args)).stdout).map(({ id }) => id)).toEqual(ids);
  });

  it.each([
    [['--verdict', 'denied'], 'Write one of: allow, deny, would-deny'],
    [['--host', 'a b'], 'is not a name or address'],
    [['--since', '2026-13-45'], 'is not a time'],
    [['--since', '2026-02-30'], 'is not a time'],
    [['--until', '12:00'], 'Write 2026-03-01T12:00:00Z'],
    [['--host', ''], 'It is empty'],
    [['--run', 'nope'], '`outgate runs` lists them'],
  ])('refuses %j', async (args, cause) => {
    expect(await events(...args)).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining(cause) });
  });

  it('says that a run was altered', async () => {
    const directory = scratch();
    storeRun(directory, [{}, {}], { id: 'aaaa', isSealed: true });
    editRun(directory, 'DELETE FROM events WHERE id = 1');
    const { stderr } = await inProcess('events', '--data', directory);
    expect(stderr).toBe('outgate: run aaaa: altered: its events changed after it ended.\n');
  });

  it('follows a live run to its end, each event once', async () => {
    const directory = scratch();
    const run = { id: 'live', kind: 'run', startedAt: new Date().toISOString(), isolated: true, mode: 'enforce' };
    const recorder = new Recorder({ directory, run, onTrouble: console.error });
    recorder.decision(sampleEvent({ host: 'first.test' }));
    await recorder.flush();
    const follower = new Running([...OUTGATE, 'events', '--data', directory, '--follow', '--json']);
    await follower.waitFor(/first\.test/);
    recorder.decision(sampleEvent({ host: 'last.test' }));
    await recorder.close();
    expect((await follower.exited).code).toBe(0);
    expect(follower.lines.map(({ host }) => host)).toEqual(['first.test', 'last.test']);
  });

  it('exits 2 with the cause when its output has no room', async () => {
    const outcome = await exec(['sh', '-c', '"$@" >/dev/full', 'sh', ...OUTGATE, 'events', '--data', data]);
    expect(outcome).toMatchObject({ code: 2, stderr: expect.stringMatching(/standard output: ENOSPC[^\n]*\n$/) });
  });

  it('stops quietly when its reader does', async () => {
    const directory = scratch();
    storeRun(directory, Array(3000).fill({}));
    const outcome = await exec([
      'sh',
      '-c',
      '"$@" | head -1',
      'sh',
      ...OUTGATE,
      'events',
      '--json',
      '--data',
      directory,
    ]);
    expect([jsonLines(outcome.stdout).length, outcome.stderr]).toEqual([1, '']);
  });
});

describe('runs', () => {
  it('lists the newest first, and says which was not isolated', async () => {
    const { stdout } = await inProcess('runs', '--data', data);
    expect(stdout).toMatch(/newer +poc .*not isolated, 4 events lost +1 +4 +0 +curl \\x1b.*\n +older .*exit 0 /);
  });

  it('prints JSON Lines', async () => {
    const { stdout } = await outgate(['runs', '--json'], { env: { OUTGATE_DATA: data } });
    expect(jsonLines(stdout)).toMatchObject([
      { id: 'newer', isolated: false, exitCode: null, eventsDropped: 4, totals: { runtime: { denied: 3 } } },
      { id: 'older', name: null, exitCode: 0 },
    ]);
  });

  it('lists as many as it is asked for', async () => {
    const directory = scratch();
    storeRun(directory, []);
    const [{ path }] = listRunFiles(directory);
    for (let copy = 0; copy < 310; copy++) copyFileSync(path, path.replace(/\.db$/, `${copy}.db`));
    const { stdout } = await inProcess('runs', '--data', directory, '--last', '300');
    expect(stdout.match(/2026-0/g)).toHaveLength(300);
  });

  it('deletes a run, and names it', async () => {
    const directory = scratch();
    storeRun(directory, [], { id: 'aaaa', name: 'baseline' });
    storeRun(directory, [], { id: 'bbbb' });
    const env = { OUTGATE_DATA: directory, OUTGATE_DELETE: 'bbbb' };
    expect(await outgate(['runs', '--delete', 'baseline'], { env })).toMatchObject({
      code: 0,
      stdout: 'Deleted run aaaa (baseline).\n',
    });
    expect(jsonLines((await outgate(['runs', '--json'], { env })).stdout)).toMatchObject([{ id: 'bbbb' }]);
  });

  it('takes an empty store calmly, and names a damaged run', async () => {
    const directory = scratch();
    expect(await inProcess('runs', '--data', directory)).toMatchObject({ code: 0, stdout: '' });
    storeRun(directory, []);
    const [{ path }] = listRunFiles(directory);
    writeFileSync(path, readFileSync(path).fill(0xff, 0, 200));
    expect(await inProcess('runs', '--data', directory)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(path),
    });
  });
});

describe('run', () => {
  const run = (directory, ...command) => [...OUTGATE, 'run', '--no-sandbox', '--data', directory, '--', ...command];

  it('exits 125 and starts nothing when the store is full', async () => {
    const directory = scratch();
    storeRun(directory, [], { id: 'before' });
    const outcome = await exec(['sh', '-c', 'ulimit -f 0; exec "$@"', 'sh', ...run(directory, 'echo', 'started')]);
    expect(outcome).toMatchObject({ code: 125, stdout: '', stderr: expect.stringContaining('cannot be written') });
    expect(listRunFiles(directory).map(({ id }) => id)).toEqual(['before']);
  });

  it('keeps its durations when the wall clock steps back', async () => {
    const directory = scratch();
    const stepBack = 'const real = Date.now; process.on("SIGUSR2", () => { Date.now = () => real() - 60000 })';
    const [node, ...rest] = run(directory, 'sh', '-c', 'kill -USR2 $PPID');
    await exec([node, '--import', `data:text/javascript,${stepBack}`, ...rest]);
    const { state, startedAt, endedAt } = new Store(directory).read('latest', (reader) => reader.run());
    expect([state, endedAt > startedAt]).toEqual(['ended', true]);
  });
});

it.each([
  [['--critera', 'c.yaml', '--name', 'poc', '--', 'true'], 2],
  [['--keep-size', '5', '--name=poc', '--', 'true'], 2],
  [['--name', 'poc', '--'], 2],
  [['--name', 'other', '--observe', '--observe', '--', 'true', '--name', 'poc'], 0],
  [['--name', 'poc', '--help'], 0],
])('after `run %j`, a report on the earlier run of that name exits %i', async (args, code) => {
  const data = scratch();
  storeRun(data, [], { name: 'poc' });
  await outgate(['run', '--data', data, ...args]);
  expect((await outgate(['report', '--data', data, '--run', 'poc'])).code).toBe(code);
});

it('`runs` tells a service that its scenario stopped from one that crashed', async () => {
  const data = scratch();
  storeRun(data, [], { exitCode: 143, stoppedBy: 'scenario' });
  expect((await inProcess('runs', '--data', data)).stdout).toContain('exit 143 (end of scenario)');
});
