import { existsSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { RunSummary } from '../../report/summary/summary.ts';
import { thisProcess } from '../../store/facts.ts';
import { Keeper } from '../../store/retention.ts';
import { listRunFiles, runFilePath } from '../../store/run-files.ts';
import { Store } from '../../store/store.ts';
import { EventQueue } from '../../store/write/event-queue.ts';
import { Writer } from '../../store/write/writer.ts';
import { scratch } from '../support/scratch.ts';
import { sampleEvent, storeRun } from './sample-run.ts';

const DAY = 86_400_000;
const MB = 1_000_000;
const bulk = (megabytes, time) =>
  Array.from({ length: megabytes * 1000 }, (_, index) => ({ time, path: `/${index}`.padEnd(900, 'x') }));

function setUp(limits) {
  const directory = scratch();
  const facts = { id: 'current', kind: 'serve', startedAt: new Date().toISOString(), isolated: false, mode: 'enforce' };
  const path = runFilePath(directory, facts);
  const writer = new Writer(path, facts);
  const told = [];
  const keeper = new Keeper(directory, path, { maxAgeMs: 30 * DAY, maxBytes: 1000 * MB, ...limits }, (text) =>
    told.push(text),
  );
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
      keeper.tidy(writer);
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
  expect(told).toEqual([expect.stringContaining('Removed 1 old run')]);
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
