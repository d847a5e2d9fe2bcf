import { existsSync, statfsSync, statSync, truncateSync, utimesSync, writeFileSync } from 'node:fs';
import { expect, it, onTestFinished, vi } from 'vitest';
import { readClocks } from '../../core/clock.ts';
import { RunSummary } from '../../report/summary/summary.ts';
import { thisProcess } from '../../store/facts.ts';
import { listRunFiles, runFilePath } from '../../store/run-files.ts';
import { Store } from '../../store/store.ts';
import { EventQueue } from '../../store/write/event-queue.ts';
import { Retention } from '../../store/write/retention.ts';
import { Writer } from '../../store/write/writer.ts';
import { scratch } from '../support/scratch.ts';
import { sampleEvent, storeRun } from './sample-run.ts';

vi.mock('node:fs', async (original) => {
  const fs = await original<typeof import('node:fs')>();
  return { ...fs, statfsSync: vi.fn(fs.statfsSync) };
});

const DAY = 86_400_000;
const MB = 1_000_000;
const bulk = (megabytes, time) =>
  Array.from({ length: megabytes * 1000 }, (_, index) => ({ time, path: `/${index}`.padEnd(900, 'x') }));

function setUp(limits = {}, run = {}) {
  const directory = scratch();
  const facts = {
    id: 'current',
    kind: 'serve',
    startedAt: new Date().toISOString(),
    isolated: false,
    mode: 'enforce',
    ...run,
  };
  const path = runFilePath(directory, facts);
  const writer = new Writer(path, facts);
  const told = [];
  const retention = new Retention(directory, path, limits, (text) => told.push(text));
  const queue = new EventQueue();
  return {
    ...{ told, writer, path },
    read: (work) => new Store(directory).read('current', work),
    ids: () =>
      listRunFiles(directory)
        .map(({ id }) => id)
        .sort(),
    write(events) {
      for (const fields of events) queue.decision(sampleEvent(fields));
      writer.write({}, queue.take());
      retention.apply(writer, Date.now());
    },
    neighbour(id, daysOld, events = [], run = {}) {
      storeRun(directory, events, { id, ...run });
      const file = listRunFiles(directory).find((other) => other.id === id).path;
      utimesSync(file, new Date(), new Date(Date.now() - daysOld * DAY));
      return file;
    },
  };
}

it('removes runs by age, but never one that is live or that it cannot read', () => {
  const { neighbour, write, ids, told } = setUp();
  neighbour('old', 31);
  neighbour('recent', 29);
  neighbour('live', 31, [], { endedAt: undefined, lastSeenAt: new Date(Date.now() + DAY).toISOString() });
  const damaged = neighbour('damaged', 0);
  writeFileSync(damaged, 'garbage');
  utimesSync(damaged, 0, 0);
  write([]);
  expect(ids()).toEqual(['current', 'damaged', 'live', 'recent']);
  expect(told).toEqual(['Removed 1 old run to stay within --keep-for: old.']);
});

it('keeps a silent run while its process is there, but not for a later process with that pid', () => {
  const { neighbour, write, ids } = setUp();
  const owner = thisProcess();
  neighbour('suspended', 31, [], { endedAt: undefined, owner });
  neighbour('killed', 31, [], { endedAt: undefined, owner: { ...owner, startTick: owner.startTick - 1 } });
  write([]);
  expect(ids()).toEqual(['current', 'suspended']);
});

it('removes the oldest runs by size', () => {
  const { neighbour, write, ids } = setUp({ maxBytes: 2.6 * MB });
  for (const days of [1, 3, 2]) neighbour(`days${days}`, days, bulk(1, 0));
  write([]);
  expect(ids()).toEqual(['current', 'days1', 'days2']);
});

it('lets no flood push out an earlier run, and keeps the totals of the flood whole', () => {
  const { neighbour, write, read, writer, path, told } = setUp({ maxBytes: 4 * MB });
  const evidence = neighbour('evidence', 1, bulk(1, 0));
  for (let round = 0; round < 10; round++) write(bulk(1, Date.now()));
  writer.close();
  expect(existsSync(evidence)).toBe(true);
  expect(statSync(path).size + statSync(evidence).size).toBeLessThan(4 * MB);
  read((reader) => {
    expect(new RunSummary(reader).totals.agent.denied).toBe(10_000);
    expect([...reader.eachEvent()].length + reader.run().eventsTrimmed).toBe(10_000);
  });
  expect(told).toEqual([expect.stringContaining('--keep-size')]);
});

it('trims the old events of a long run, and keeps them in its timeline', () => {
  const { write, read } = setUp();
  const process = { pid: 1, command: 'curl', parents: [] };
  write([40, 31].map((days) => ({ time: Date.now() - days * DAY, process })));
  write([{ time: Date.now(), process }]);
  read((reader) => {
    expect(reader.events()).toMatchObject([{ id: 3, process }]);
    expect(reader.run().eventsTrimmed).toBe(2);
    for (const bucketMs of [1000, 60_000])
      expect(reader.timeline({ bucketMs }).map(({ count }) => count)).toEqual([1, 1, 1]);
  });
});

const CRITERIA = { file: 'criteria.yaml', text: 'criteria: []' };

it('keeps a run with a name or criteria past the default age, and all events of its own', () => {
  const { neighbour, write, ids, read } = setUp({}, { name: 'service' });
  neighbour('named', 400, [], { name: 'baseline' });
  neighbour('graded', 400, [], { criteria: CRITERIA });
  neighbour('plain', 31);
  write([{ time: Date.now() - 40 * DAY }]);
  expect(ids()).toEqual(['current', 'graded', 'named']);
  expect(read((reader) => reader.events())).toHaveLength(1);
});

it.each([
  [3000, 50_000, 0],
  [3000, 2000, 2],
  [900, 10, 0],
])('a kept run of %i MB, with %i MB free, gives up %i of its events', (size, free, trimmed) => {
  const { write, writer, read, told } = setUp({}, { name: 'service' });
  vi.spyOn(writer, 'bytes', 'get').mockReturnValue(size * MB);
  vi.mocked(statfsSync).mockReturnValueOnce({ bavail: free, bsize: MB } as never);
  write([1, 2, 3].map((port) => ({ port, time: Date.now() })));
  expect(read((reader) => reader.run().eventsTrimmed)).toBe(trimmed);
  expect(told).toEqual(trimmed > 0 ? [expect.stringContaining('the free space on its disk')] : []);
});

it('removes a kept run by an age that the user set, and names it', () => {
  const { neighbour, write, told } = setUp({ maxAgeMs: 30 * DAY });
  neighbour('a1', 40, [], { name: 'baseline' });
  neighbour('b2', 31);
  write([]);
  expect(told).toEqual(['Removed 2 old runs to stay within --keep-for: a1 (baseline) and b2.']);
});

/** A sparse file, which takes no room. SQLite goes by the size in its header. */
const inflate = (path, bytes) => truncateSync(path, bytes);

it('keeps a kept run when the default size is full, and removes the flood instead', () => {
  const { neighbour, write, ids, told } = setUp();
  neighbour('named', 5, [], { name: 'baseline' });
  inflate(neighbour('flood', 1), 1000 * MB);
  write([]);
  expect(ids()).toEqual(['current', 'named']);
  expect(told).toEqual(['Removed 1 old run to stay within --keep-size: flood.']);
});

it('removes no run for a live one that has filled the store', () => {
  const { neighbour, write, ids } = setUp();
  neighbour('earlier', 5);
  inflate(neighbour('serve', 0, [], { endedAt: undefined, heartbeat: readClocks(), owner: thisProcess() }), 1000 * MB);
  write([]);
  expect(ids()).toEqual(['current', 'earlier', 'serve']);
});

it('says so when kept runs fill the default size, and still leaves room for others', () => {
  const { neighbour, write, ids, told } = setUp();
  inflate(neighbour('named', 5, [], { name: 'baseline' }), 1200 * MB);
  neighbour('plain', 1);
  write([]);
  expect(ids()).toEqual(['current', 'named', 'plain']);
  expect(told).toEqual([expect.stringMatching(/over its limit of 1 GB.* take 1.2 GB and are kept.*runs --delete/)]);
});

it('removes kept runs last by a size that the user set', () => {
  const { neighbour, write, ids } = setUp({ maxBytes: 15 * MB });
  for (const [id, days, name] of [
    ['oldest', 3, 'a'],
    ['older', 2, 'b'],
    ['plain', 1],
  ]) {
    const path = neighbour(id, days, [], { name });
    inflate(path, 10 * MB);
    utimesSync(path, new Date(), new Date(Date.now() - days * DAY));
  }
  write([]);
  expect(ids()).toEqual(['current', 'older']);
});

it.each([
  ['while the machine is up', {}],
  ['across a reboot', { boot: 'an earlier one' }],
])('removes nothing for a step of the wall clock %s', (_, boot) => {
  const { neighbour, write, ids } = setUp({ maxAgeMs: readClocks().uptimeMs + 30 * DAY });
  neighbour('first', 1, [], { startedAt: '2026-01-01T00:00:00Z' });
  neighbour('second', 0, [], { heartbeat: { ...readClocks(), ...boot } });
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + readClocks().uptimeMs + 40 * DAY });
  onTestFinished(() => void vi.useRealTimers());
  write([]);
  expect(ids()).toEqual(['current', 'first', 'second']);
});

it.runIf(readClocks().boot)('removes the earlier run by size, although the clock was set back after it', () => {
  const { neighbour, write, ids } = setUp({ maxBytes: 1.6 * MB });
  const clocks = readClocks();
  const heartbeat = { ...clocks, wall: clocks.wall + 5 * DAY, uptimeMs: clocks.uptimeMs - 600_000 };
  neighbour('earlier', -5, bulk(1, 0), { startedAt: '2026-01-01T00:00:00Z', heartbeat });
  neighbour('later', 0, bulk(1, 0), { heartbeat: readClocks() });
  write([]);
  expect(ids()).toEqual(['current', 'later']);
});

it('counts the days of a machine that is switched off every night', () => {
  const { neighbour, write, ids } = setUp();
  for (const days of [1, 7, 13, 19, 25, 31]) {
    const wall = Date.now() - days * DAY;
    const run = { startedAt: new Date(wall).toISOString(), heartbeat: { wall, uptimeMs: 1000, boot: `${days}` } };
    neighbour(`days${days}`, days, [], run);
  }
  write([]);
  expect(ids()).toEqual(['current', 'days1', 'days13', 'days19', 'days25', 'days7']);
});
