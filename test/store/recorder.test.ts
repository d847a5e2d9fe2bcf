import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from '@photostructure/sqlite';
import { expect, it, onTestFinished, vi } from 'vitest';
import { newRunId } from '../../core/run.ts';
import { RunSummary } from '../../report/summary/summary.ts';
import { Recorder } from '../../store/recorder.ts';
import { listRunFiles, runFilePath } from '../../store/run-files.ts';
import { Store } from '../../store/store.ts';
import { PROJECT } from '../support/outgate.ts';
import { exec, Running, until } from '../support/process.ts';
import { scratch } from '../support/scratch.ts';
import { sampleEvent, storeRun } from './sample-run.ts';

const newRun = () => ({
  id: newRunId(),
  kind: 'serve',
  startedAt: new Date().toISOString(),
  isolated: false,
  mode: 'enforce',
});

function record(directory = scratch(), facts = {}) {
  const run = { ...newRun(), ...facts };
  const told = [];
  const recorder = new Recorder({ directory, run, onTrouble: (message) => told.push(message) });
  onTestFinished(() => recorder.close());
  const read = (work) => new Store(directory).read(run.id, work);
  const refusals = () => read((reader) => new RunSummary(reader).totals.agent.denied);
  return { recorder, told, read, refusals, directory, path: runFilePath(directory, run) };
}

/** The writer's thread runs on real time, so this moves the timers on until its work shows. */
function advanceUntil(check) {
  return until(() => {
    vi.advanceTimersByTime(500);
    return check();
  });
}

function useFakeTimeouts() {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
}

it('stores a run, its findings and its end', async () => {
  const { recorder, read, told, directory } = record();
  recorder.update({ profile: 'hermes', policyText: 'allow: []' });
  recorder.update({ notes: ['A note.'] });
  recorder.saveFindings([{ key: 'old' }]);
  expect(await recorder.flush()).toBe(true);
  expect(read((reader) => reader.run())).toMatchObject({
    state: 'live',
    profile: 'hermes',
    notes: ['A note.'],
  });
  recorder.saveFindings([{ key: 'new' }]);
  await recorder.close({ exitCode: 7 });
  expect(read((reader) => [reader.run(), reader.findings(), reader.policyText()])).toMatchObject([
    { state: 'ended', exitCode: 7, eventsDropped: 0 },
    [{ key: 'new' }],
    'allow: []',
  ]);
  expect(told).toEqual([]);
  expect(readdirSync(join(directory, 'runs')).sort()).toEqual(['.starts', expect.stringMatching(/\.db$/)]);
});

it('writes unasked, and its revision moves with events but not with heartbeats', async () => {
  useFakeTimeouts();
  const { recorder, read, refusals } = record();
  await recorder.flush();
  const [revision, { lastSeenAt }] = read((reader) => [reader.revision(), reader.run()]);
  await advanceUntil(() => read((reader) => reader.run().lastSeenAt) > lastSeenAt);
  expect(read((reader) => reader.revision())).toBe(revision);
  recorder.decision(sampleEvent());
  await advanceUntil(() => refusals() === 1);
  expect(read((reader) => reader.revision())).not.toBe(revision);
});

it('keeps an open tunnel up to date under one id', async () => {
  const { recorder, read } = record();
  const tunnel = sampleEvent({ verdict: 'allow' });
  const state = () => read((reader) => [reader.events(), reader.tally({ by: ['ended'] })]);
  recorder.decision(tunnel);
  for (const bytesSent of [100, 200]) {
    recorder.transferred(tunnel, 100, 1);
    await recorder.flush();
    expect(state()).toMatchObject([[{ id: 1, bytesSent }], [{ count: 1, bytesSent }]]);
  }
  recorder.transferred(tunnel, 50, 0);
  recorder.closed(tunnel, {
    ended: 'client-reset',
    bytesSent: 250,
    bytesReceived: 2,
    durationMs: 9,
    address: '198.51.100.7',
  });
  await recorder.flush();
  const settled = { ended: 'client-reset', count: 1, bytesSent: 250, bytesReceived: 2 };
  expect(state()).toMatchObject([[{ ...settled, id: 1, address: '198.51.100.7' }], [settled]]);
});

it('is the latest run although the clock was set back since the one before', async () => {
  const directory = scratch();
  storeRun(directory, [], { id: 'before', name: 'poc', startedAt: '2099-12-31T23:59:59.999Z' });
  await record(directory, { id: 'after', name: 'poc' }).recorder.close();
  const store = new Store(directory);
  expect(['latest', 'poc'].map((name) => store.read(name, (reader) => reader.file.id))).toEqual(['after', 'after']);
});

it('opens only where it can record, and says nothing else', async () => {
  const { recorder, told } = record(join(scratch({ data: '' }), 'data'));
  await expect(recorder.open()).rejects.toThrow(/^The store in .* cannot be written: E.*\.$/);
  expect(told).toEqual([]);
});

it('does not read as ended when its last calls could not be stored', async () => {
  const directory = scratch();
  const body = `await recorder.flush(); for (let id = 0; id < 20000; id++) recorder.modelCall({ id, host: 'model.test', startedAt: 0 }); await recorder.close();`;
  await exec(['sh', '-c', 'ulimit -f 800; exec "$@"', 'sh', ...recordingScript(directory, body)]);
  expect(new Store(directory).read('latest', (reader) => reader.run().state)).toBe('interrupted');
});

it('shares a directory with other runs', async () => {
  const directory = scratch();
  const runs = [record(directory), record(directory), record(directory)];
  for (const [index, { recorder }] of runs.entries()) recorder.decision(sampleEvent({ count: index + 1 }));
  await Promise.all(runs.map(({ recorder }) => recorder.close()));
  expect(runs.map(({ refusals }) => refusals())).toEqual([1, 2, 3]);
});

it('waits out a lock, and counts exactly what had no room meanwhile', async () => {
  const { recorder, told, read, refusals, path } = record();
  await recorder.flush();
  const other = new DatabaseSync(path, { timeout: 10_000 });
  other.exec('BEGIN IMMEDIATE');
  for (let index = 0; index < 2000; index++) recorder.decision(sampleEvent({ path: `/${index}`.padEnd(16_000, 'x') }));
  expect(await recorder.flush()).toBe(false);
  other.close();
  await recorder.close();
  expect(recorder.dropped).toBeGreaterThan(0);
  expect(read((reader) => reader.run().eventsDropped)).toBe(recorder.dropped);
  expect(refusals() + recorder.dropped).toBe(2000);
  expect(told.join('\n')).toMatch(/cannot be written: database is locked[\s\S]*being written again/);
  expect(told).toContain(`Events lost because the store could not take them: ${recorder.dropped}.`);
});

it('loses nothing when the directory becomes usable late', async () => {
  useFakeTimeouts();
  const directory = join(scratch({ data: 'a file is in the way' }), 'data');
  const { recorder, told, refusals } = record(directory);
  recorder.decision(sampleEvent());
  expect(await recorder.flush()).toBe(false);
  expect(told).toEqual([expect.stringContaining('ENOTDIR')]);
  rmSync(directory);
  mkdirSync(directory);
  await advanceUntil(() => told.length === 2);
  await recorder.flush();
  expect([refusals(), recorder.dropped]).toEqual([1, 0]);
});

it('counts as lost what it could never store', async () => {
  const { recorder, told } = record(join(scratch({ data: '' }), 'data'));
  recorder.decision(sampleEvent({ count: 5 }));
  await recorder.close();
  expect(recorder.dropped).toBe(5);
  expect(told.at(-1)).toBe('Events lost because the store could not take them: 5.');
});

it('starts a new file when its own is removed', async () => {
  const { recorder, told, read, refusals, directory } = record();
  recorder.decision(sampleEvent({ count: 3 }));
  recorder.update({ profile: 'codex' });
  await recorder.flush();
  rmSync(directory, { recursive: true });
  recorder.decision(sampleEvent());
  await recorder.close();
  expect(told[0]).toContain('was removed');
  expect([refusals(), read((reader) => reader.run())]).toMatchObject([1, { eventsDropped: 3, profile: 'codex' }]);
});

it('keeps a damaged file and goes on in a new one', async () => {
  const { recorder, told, read, refusals, path } = record();
  recorder.decision(sampleEvent({ count: 3 }));
  await recorder.flush();
  const other = new DatabaseSync(path, { timeout: 10_000 });
  other.exec('PRAGMA wal_checkpoint(TRUNCATE)');
  other.close();
  writeFileSync(path, Buffer.alloc(statSync(path).size, 'garbage'));
  recorder.decision(sampleEvent());
  await recorder.close();
  const [, kept] = /is damaged, and is kept as (\S+)\. /.exec(told[0]);
  expect(readFileSync(kept, 'latin1')).toContain('garbage');
  expect([refusals(), read((reader) => reader.run().eventsDropped)]).toEqual([1, 3]);
});

function recordingScript(directory, body, retention = undefined) {
  const script = `
    import { Recorder } from '${PROJECT}/dist/store/recorder.js';
    const recorder = new Recorder({ directory: '${directory}', run: ${JSON.stringify(newRun())}, retention: ${JSON.stringify(retention)}, onTrouble: console.error });
    const refuse = (index) => recorder.decision({ ...${JSON.stringify(sampleEvent())}, host: 'n' + index + '.test' });
    ${body}`;
  return [process.execPath, '--input-type=module', '--eval', script];
}

it('opens whole after kill -9 in the middle of writing, and reads as interrupted at once', async () => {
  const directory = scratch();
  const running = new Running(
    recordingScript(
      directory,
      `for (let index = 1; index <= 1e6; index++) { refuse(index); if (index % 500 === 0) { await recorder.flush(); console.log(index); } }`,
    ),
  );
  await running.waitFor(/^2000$/m);
  const { stdout } = await running.stop('SIGKILL');
  new Store(directory).read('latest', (reader) => {
    expect(reader.run().state).toBe('interrupted');
    expect(new RunSummary(reader).totals.agent.denied).toBe([...reader.eachEvent()].length);
    expect(reader.lastEventId()).toBeGreaterThanOrEqual(Number(stdout.trim().split('\n').at(-1)));
  });
});

it.each([
  ['exits', 'process.exit(7)'],
  ['gives up on the disk', 'recorder.close(); mock.timers.runAll(); process.exitCode = 7'],
])('finishes its write, and does not abort, when the process %s in the middle of it', async (_, ending) => {
  const directory = scratch();
  // The write-ahead log grows while the batch is still being written, once SQLite's cache is full.
  const body = `
    const [{ mock }, { readdirSync, statSync }] = [await import('node:test'), await import('node:fs')];
    await recorder.flush();
    const log = '${directory}/runs/' + readdirSync('${directory}/runs').find((name) => name.endsWith('-wal'));
    const before = statSync(log).size;
    for (let index = 1; index <= 35000; index++) refuse(index + 'x'.repeat(50));
    mock.timers.enable({ apis: ['setTimeout'] });
    recorder.flush();
    while (statSync(log).size === before) await new Promise(setImmediate);
    ${ending};`;
  expect(await exec(recordingScript(directory, body))).toMatchObject({ code: 7 });
  expect(new Store(directory).read('latest', (reader) => new RunSummary(reader).totals.agent.denied)).toBe(35_000);
});

it('records its own loss when the file cannot grow', async () => {
  const directory = scratch();
  const body = `refuse(0); await recorder.flush(); for (let index = 1; index < 20000; index++) refuse(index); await recorder.close();`;
  const { code, stderr } = await exec([
    'sh',
    '-c',
    'ulimit -f 800; exec "$@"',
    'sh',
    ...recordingScript(directory, body),
  ]);
  expect([code, stderr]).toEqual([0, expect.stringContaining('could not take them: 19999.')]);
  new Store(directory).read('latest', (reader) => {
    expect([reader.run(), new RunSummary(reader).totals.agent.denied]).toMatchObject([
      { state: 'ended', eventsDropped: 19_999 },
      1,
    ]);
  });
});

it('removes expired runs, and no others, when it cannot write a byte, and lets none stand in for it', async () => {
  const directory = scratch();
  storeRun(directory, [], { id: 'expired' });
  utimesSync(listRunFiles(directory)[0].path, 0, 0);
  storeRun(directory, [], { id: 'recent' });
  const script = recordingScript(directory, 'await recorder.close();', { maxAgeMs: 86_400_000, maxBytes: 1e9 });
  const { stderr } = await exec(['sh', '-c', 'ulimit -f 0; exec "$@"', 'sh', ...script]);
  expect(stderr).toContain('cannot be written');
  expect(listRunFiles(directory).map(({ id }) => id)).toEqual([expect.any(String), 'recent']);
  expect(() => new Store(directory).open('latest')).toThrow('it is empty, as when the disk was full');
});
