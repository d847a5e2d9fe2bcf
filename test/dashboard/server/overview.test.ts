import { expect, test } from 'vitest';
import { START, storeRun } from '../../store/sample-run.ts';
import { scratch } from '../../support/scratch.ts';
import { api } from './in-process.ts';

async function served(events, run = {}) {
  const dataDir = scratch();
  storeRun(dataDir, events, run);
  const { json } = await api({ dataDir });
  return (path: string) => json(`/api/runs/latest/${path}`);
}

test('over 250 refused hosts are all counted, and can all be listed and opened', async () => {
  const hosts = Array.from({ length: 300 }, (_, index) => ({ host: `h${index}.test` }));
  const get = await served([...hosts, { host: 'h0.test', reason: 'port', port: 22 }]);
  const { refusals, refusalCounts, totals } = await get('overview');
  expect([refusals.length, totals.agent.denied]).toEqual([250, 301]);
  expect(refusalCounts).toMatchObject({ rows: { agent: 301 }, hosts: { agent: 300 } });

  const last = (await get('overview?limit=400')).refusals.at(299);
  expect((await get(`refusal?key=${encodeURIComponent(last.key)}`)).refusal).toEqual(last);
});

test('a refusal has a variant for each port and client, each with an event of its own', async () => {
  const tries = [{ channel: 'dns' }, { port: 22 }, { port: 443 }, { port: 443 }, { port: 443, client: 'ci' }];
  const get = await served([...tries, { host: 'other.test' }, { origin: 'runtime' }]);
  const [{ key }] = (await get('overview')).refusals;
  const { variants } = await get(`refusal?key=${encodeURIComponent(key)}`);
  expect(variants.map(({ port, client }) => [port, client])).toEqual([
    [22, undefined],
    [443, undefined],
    [443, 'ci'],
  ]);
  for (const { event: id, port, client } of variants) {
    const { event } = await get(`events/${id}`);
    expect([event.host, event.origin, event.port, event.client]).toEqual(['example.test', 'agent', port, client]);
  }
});

test('over 20,000 events, every bar holds exactly the events of its span, wherever the period starts', async () => {
  const times = Array.from({ length: 21_000 }, (_, index) => START + 300 + index * 47);
  const get = await served(
    times.map((time, index) => ({ time, port: 1 + (index % 500) })),
    { startedAt: new Date(START + 300).toISOString() },
  );
  const iso = (offset: number) => new Date(START + offset).toISOString();
  for (const period of [undefined, [10_750, 14_200], [10_750, 130_100], [1_001, 900_000], [60_000, 120_000]]) {
    const [from, to] = period?.map((offset) => START + offset) ?? [0, Infinity];
    const { timeline } = await get(`overview${period ? `?from=${iso(period[0])}&to=${iso(period[1])}` : ''}`);
    const expected = timeline.buckets.map(() => 0);
    for (const time of times.filter((at) => at >= from && at < to)) {
      expected[Math.floor((time - Date.parse(timeline.from)) / timeline.bucketMs)]++;
    }
    expect(
      timeline.buckets.map(({ agent }) => agent.denied),
      String(period),
    ).toEqual(expected);
  }
});
