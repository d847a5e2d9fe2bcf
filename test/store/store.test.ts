import { readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { readClocks } from '../../core/clock.ts';
import { thisProcess } from '../../store/facts.ts';
import { follow } from '../../store/follow.ts';
import { Recorder } from '../../store/recorder.ts';
import { expectRun, listRunFiles } from '../../store/run-files.ts';
import { Store } from '../../store/store.ts';
import { Writer } from '../../store/write/writer.ts';
import { scratch } from '../support/scratch.ts';
import { sampleEvent, storeRun } from './sample-run.ts';

const idOf = (reader) => reader.run().id;

function oneRun() {
  const directory = scratch();
  storeRun(directory, [{}], { id: 'aaaa' });
  return { directory, store: new Store(directory), path: listRunFiles(directory)[0].path };
}

describe('finding a run', () => {
  function threeRuns() {
    const directory = scratch();
    storeRun(directory, [], { id: 'abcd01', name: 'poc', startedAt: '2026-03-01T10:00:00Z' });
    storeRun(directory, [], { id: 'ffff00', startedAt: '2026-03-03T10:00:00Z' });
    storeRun(directory, [], { id: 'abcd12', name: 'poc', startedAt: '2026-03-02T10:00:00Z' });
    return new Store(directory);
  }

  it('goes by latest, id, newest of a name, and the start of an id', () => {
    const store = threeRuns();
    expect(['latest', 'abcd01', 'poc', 'ffff'].map((name) => store.read(name, idOf))).toEqual([
      'ffff00',
      'abcd01',
      'abcd12',
      'ffff00',
    ]);
    expect(store.list(idOf, 2).runs).toEqual(['ffff00', 'abcd12']);
  });

  it('never guesses', () => {
    const store = threeRuns();
    expect(() => store.open('abcd')).toThrow('starts several ids');
    for (const name of ['', 'f', 'nope', '../runs']) expect(() => store.open(name)).toThrow('has the id or name');
  });

  it('never takes an older run of a name for a newer one that cannot be read', () => {
    const store = threeRuns();
    const { path } = listRunFiles(store.directory).find(({ id }) => id === 'abcd12');
    writeFileSync(path, 'garbage');
    expect(() => store.open('poc')).toThrow(`${path}, is left as it is. It may be the newest run named "poc"`);
    expect(['abcd01', 'abcd0', 'latest'].map((reference) => store.read(reference, idOf))).toEqual([
      'abcd01',
      'abcd01',
      'ffff00',
    ]);
    expect([...store.delete(['abcd1'])]).toMatchObject([{ id: 'abcd12' }]);
    expect(store.read('poc', idOf)).toBe('abcd01');
  });

  const recordRun = ({ directory }, id, name, startedAt = new Date().toISOString()) => {
    const run = { id, name, startedAt, kind: 'run', isolated: true, mode: 'enforce' };
    return new Recorder({ directory, run, onTrouble: expect.unreachable }).close();
  };

  it.each([
    ['never started', (store) => expectRun(store.directory, 'poc')],
    [
      'lost its file',
      async (store) => {
        await recordRun(store, 'lost', 'poc');
        rmSync(listRunFiles(store.directory)[0].path);
      },
    ],
  ])('takes no older run for one that %s, until that is deleted', async (_, lose) => {
    const store = threeRuns();
    await lose(store);
    for (const reference of ['poc', 'latest']) expect(() => store.open(reference)).toThrow('which has no record');
    expect(store.read('abcd12', idOf)).toBe('abcd12');
    expect([...store.delete(['poc'])]).toHaveLength(1);
    expect(['poc', 'latest'].map((reference) => store.read(reference, idOf))).toEqual(['abcd12', 'ffff00']);
  });

  it('lets a failed start block only its own name, and only until the next, whatever the clock says', async () => {
    const store = threeRuns();
    expectRun(store.directory, 'other');
    expectRun(store.directory, 'poc');
    await recordRun(store, 'next', 'poc', '2020-01-01T00:00:00Z');
    expect(['poc', 'latest'].map((reference) => store.read(reference, idOf))).toEqual(['next', 'next']);
    expect(() => store.open('other')).toThrow('which has no record');
  });

  it("finds a name behind a damaged run whose start shows that it is another's", async () => {
    const store = threeRuns();
    await recordRun(store, 'damaged', 'other');
    writeFileSync(listRunFiles(store.directory)[0].path, 'garbage');
    expect(store.read('poc', idOf)).toBe('abcd12');
    expect(() => store.open('other')).toThrow('Run damaged cannot be read');
  });

  it('deletes nothing where one of the runs is missing or still recording', () => {
    const store = threeRuns();
    storeRun(store.directory, [], { id: 'live', endedAt: undefined, heartbeat: readClocks() });
    expect(() => [...store.delete(['poc', 'nope'])]).toThrow('has the id or name "nope"');
    expect(() => [...store.delete(['poc', 'live'])]).toThrow('Run live is still recording');
    expect(listRunFiles(store.directory)).toHaveLength(4);
  });

  it('reads a missing directory as no runs, and does not create it', () => {
    const store = new Store(join(scratch(), 'none'));
    expect(store.list(idOf)).toEqual({ runs: [], unreadable: [] });
    expect(() => store.open('latest')).toThrow('There are no runs');
    expect(statSync(store.directory, { throwIfNoEntry: false })).toBeUndefined();
  });
});

it('holds no descriptor after a read, wherever the store lies', () => {
  const directory = join(scratch(), "a b?c#d%20'é");
  storeRun(directory, [{}]);
  const descriptors = readdirSync('/dev/fd').length;
  for (let round = 0; round < 200; round++)
    expect(new Store(directory).read('latest', (reader) => reader.lastEventId())).toBe(1);
  expect(readdirSync('/dev/fd').length).toBeLessThanOrEqual(descriptors);
});

it('is private to its owner', () => {
  const directory = join(scratch(), 'data');
  storeRun(directory, []);
  expect([directory, listRunFiles(directory)[0].path].map((path) => statSync(path).mode & 0o777)).toEqual([
    0o700, 0o600,
  ]);
});

it('reads a run that stopped writing as interrupted', () => {
  const directory = scratch();
  const stateAfter = (silenceMs) => {
    const id = storeRun(directory, [], {
      endedAt: undefined,
      lastSeenAt: new Date(Date.now() - silenceMs).toISOString(),
    });
    return new Store(directory).read(id, (reader) => reader.run().state);
  };
  expect([stateAfter(-60_000), stateAfter(60_000)]).toEqual(['live', 'interrupted']);
});

it.each([-3_600_000, 3_600_000])('tells a live run from a dead one after the clock is stepped by %i ms', (step) => {
  const directory = scratch();
  const stateAfter = (silenceMs) => {
    const { wall, uptimeMs, boot } = readClocks();
    const heartbeat = { wall: wall - silenceMs - step, uptimeMs: uptimeMs - silenceMs, boot };
    const id = storeRun(directory, [], { endedAt: undefined, heartbeat });
    return new Store(directory).read(id, (reader) => reader.run().state);
  };
  expect([stateAfter(0), stateAfter(60_000)]).toEqual([readClocks().boot ? 'live' : 'interrupted', 'interrupted']);
});

it('names a run whose damage only shows as broken JSON', () => {
  const { store, path } = oneRun();
  writeFileSync(path, readFileSync(path, 'latin1').replaceAll('"enforce"', '"enforce\0'), 'latin1');
  expect(() => store.read('latest', idOf)).toThrow(`Its file, ${path}`);
});

it('follows a run through a silence, for as long as its process is there', async () => {
  const directory = scratch();
  const sketch = { id: 'suspended', owner: thisProcess() };
  storeRun(directory, [{ host: 'before.test' }], { ...sketch, endedAt: undefined });
  const reader = new Store(directory).open('suspended');
  const hosts = [];
  for await (const events of follow(reader, {}, 0)) {
    hosts.push(...[...events].map(({ host }) => host));
    if (hosts.length > 1) continue;
    const writer = new Writer(reader.file.path, sketch);
    const row = { id: 2, time: 0, lastTime: 0, count: 1, event: sampleEvent({ host: 'after.test' }) };
    writer.write({ endedAt: new Date().toISOString() }, { rows: [row], progress: [], failedLookups: [] });
    writer.close();
  }
  reader.close();
  expect(hosts).toEqual(['before.test', 'after.test']);
});

it.each([
  ['garbage', () => 'not a database'.repeat(500)],
  ['nothing', () => ''],
  ['half of itself', (bytes) => bytes.subarray(0, bytes.length / 2)],
])('names a file that holds %s, leaves it alone, and lists the others', (_, damage) => {
  const { directory, store, path } = oneRun();
  storeRun(directory, [], { id: 'older', startedAt: '2026-01-01T00:00:00Z' });
  const damaged = Buffer.from(damage(readFileSync(path)));
  writeFileSync(path, damaged);
  expect(() => store.read('latest', (reader) => reader.events())).toThrow(`Its file, ${path}, is left as it is`);
  expect(store.list(idOf)).toEqual({
    runs: ['older'],
    unreadable: [expect.stringContaining('Run aaaa cannot be read')],
  });
  expect(readFileSync(path)).toEqual(damaged);
});
