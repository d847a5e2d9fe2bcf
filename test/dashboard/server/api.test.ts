import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { beforeAll, describe, expect, test } from 'vitest';
import { fillBigRun } from '../../../bench/big-run.ts';
import { QueryQueue } from '../../../dashboard/server/api/query-queue.ts';
import { START, storeRun } from '../../store/sample-run.ts';
import { outgate } from '../../support/outgate.ts';
import { jsonLines, succeed } from '../../support/process.ts';
import { scratch } from '../../support/scratch.ts';
import { admin } from '../admin-server.ts';
import { sampleStore } from '../sample-store.ts';
import { api } from './in-process.ts';

const at = (second: number) => new Date(START + second * 1000).toISOString();

describe('over stored runs', () => {
  const dataDir = sampleStore();
  const cli = (...args: string[]) => outgate([...args, '--data', dataDir]);
  let server: Awaited<ReturnType<typeof admin>>;
  beforeAll(async () => {
    server = await admin({ dataDir });
  });
  const hosts = async (query: string) =>
    (await server.json(`/api/runs/busy/events?${query}`)).events.map(({ host }) => host);

  test('the report, the events and the diff are those of the commands', async () => {
    expect(await server.json('/api/runs/latest/report')).toEqual(
      JSON.parse(await succeed(cli('report', '--format', 'json'))),
    );
    expect(jsonLines((await server.ask('/api/runs/latest/events.jsonl')).body)).toEqual(
      jsonLines(await succeed(cli('events', '--json'))),
    );
    expect(await server.json('/api/runs/busy/diff?base=quiet')).toEqual(
      JSON.parse((await cli('diff', 'quiet', 'busy', '--json')).stdout),
    );
  });

  test('the first screen is a part of the report', async () => {
    const { refusalCounts: _counts, stepEvents: _steps, ...overview } = await server.json('/api/runs/busy/overview');
    expect(overview.refusals).toHaveLength(7);
    expect(await server.json('/api/runs/busy/report')).toMatchObject(overview);
  });

  test.each([
    ['origin=unknown', ['odd.test']],
    ['reason=encrypted-dns,deny-rule', ['gist.test', 'cloudflare-dns.com', 'dns.google']],
    ['host=PyPI.org', ['pypi.org']],
    ['search=boto3', ['pypi.org']],
    ['search=%25', []],
    ['search=gist.test:443', ['gist.test']],
    ['search=gist.test:80', []],
    ['ended=connect-refused', ['wiki.test']],
    [`from=${at(1)}&to=${at(3)}&order=oldest`, ['dns.google', 'cloudflare-dns.com']],
  ])('events?%s', async (query, expected) => {
    expect(await hosts(query)).toEqual(expected);
  });

  test('pages of events neither skip nor repeat', async () => {
    const first = await server.json('/api/runs/busy/events?limit=7');
    const second = await server.json(`/api/runs/busy/events?limit=7&before=${first.events.at(-1).id}`);
    expect([first.more, second.more]).toEqual([true, false]);
    expect([...first.events, ...second.events].map(({ host }) => host)).toEqual(await hosts(''));
  });

  test.each([
    ['busy/events?orgin=agent', 400, 'orgin'],
    ['busy/events?origin=model', 400, '"agent"'],
    ['busy/events?limit=5000', 400, 'limit'],
    ['busy/summary?from=yesterday', 400, 'expected a time'],
    ['busy/events.csv?port=https', 400, 'whole number'],
    ['busy/report?criteria=x.yaml', 400, 'criteria'],
    ['busy/diff', 400, 'the run to compare with'],
    ['busy/diff?base=other', 404, '"other"'],
    ['..%2f..%2fx/report', 404, 'No run'],
    ['busy/events/999', 404, 'no such event'],
    ['busy/events/x', 404, 'no such event'],
  ])('%s is a %i that names the cause', async (path, status, cause) => {
    const answer = await server.ask(`/api/runs/${path}`);
    expect(answer.status).toBe(status);
    expect(JSON.parse(answer.body).error).toContain(cause);
  });
});

test.each(['=1+1', '+1', '-1', '@SUM(1)', ' =1', '＝1'])('the command %j is no formula in CSV', async (command) => {
  const dataDir = scratch();
  storeRun(dataDir, [{ process: { pid: 7, command: `${command}\r\n=2\u001b`, parents: [] } }]);
  const { body, headers } = await (await api({ dataDir })).ask('/api/runs/latest/events.csv');
  const [names, cells, end] = body.split('\r\n').map((line) => line.split(','));
  expect(cells[names.indexOf('maskedCommand')]).toBe(`'${command.trim()}\\x0d\\x0a=2\\x1b`);
  expect(end).toEqual(['']);
  expect(headers['content-disposition']).toBe('attachment; filename="outgate-latest-events.csv"');
});

test('an export of many chunks holds every event once, under one header', async () => {
  const dataDir = scratch();
  const names = Array.from({ length: 4000 }, (_, index) => `h${index}.test`);
  storeRun(
    dataDir,
    names.map((host) => ({ host })),
  );
  const { body } = await (await api({ dataDir })).ask('/api/runs/latest/events.csv');
  expect(
    body
      .trim()
      .split('\r\n')
      .map((line) => line.split(',')[5]),
  ).toEqual(['host', ...names]);
});

test.each(['events', 'events.jsonl', 'report.json'])('%s is inert where curl prints it', async (route) => {
  const dataDir = scratch();
  storeRun(dataDir, [{ host: 'a\u009b2J\u202e.test' }]);
  const { body } = await (await api({ dataDir })).ask(`/api/runs/latest/${route}`);
  expect(body).toContain('a\\u009b2J\\u202e.test');
  expect(body).not.toMatch(/[\u009b\u202e]/);
});

test('no stored criterion runs its command', async () => {
  const dataDir = scratch();
  const trace = join(dataDir, 'ran');
  storeRun(dataDir, [{}], { criteria: { file: 'c.yaml', text: `criteria: [{ name: A, command: touch ${trace} }]` } });
  const { json } = await api({ dataDir });
  for (const part of ['report', 'verdict'])
    expect((await json(`/api/runs/latest/${part}`)).criteria[0].status).toBe('inconclusive');
  expect(existsSync(trace)).toBe(false);
});

test('a store that is not there has no runs, and is not made', async () => {
  const dataDir = join(scratch(), 'none');
  expect((await (await api({ dataDir })).json('/api/runs')).runs).toEqual([]);
  expect(existsSync(dataDir)).toBe(false);
});

test('a damaged run is named, and the others still show', async () => {
  const dataDir = sampleStore();
  const [oldest] = readdirSync(join(dataDir, 'runs'))
    .filter((name) => name.endsWith('.db'))
    .sort();
  writeFileSync(join(dataDir, 'runs', oldest), 'not a database'.repeat(100));
  const { runs, unreadable } = await (await api({ dataDir })).json('/api/runs');
  expect(runs.map(({ name }) => name)).toEqual(['busy']);
  expect(unreadable).toEqual([expect.stringContaining(oldest)]);
});

test('the query worker skips what nobody waits for, and starts again after it was ended', async () => {
  const queue = new QueryQueue({ dataDir: sampleStore() });
  const ask = (isWanted: boolean) => queue.run({ kind: 'verdict', parameters: {} }, () => isWanted);
  for (let round = 0; round < 2; round++) {
    const answers = await Promise.all([ask(true), ask(false), ask(true)]);
    expect(answers.map((answer) => 'text' in answer)).toEqual([true, false, true]);
    await queue.close();
  }
});

test('closing the query worker in the middle of a query does not abort the process', async () => {
  const dataDir = scratch();
  fillBigRun(dataDir, { events: 10_000 });
  // Each round closes at another point of the query.
  for (const delayMs of [5, 15, 25, 40]) {
    const queue = new QueryQueue({ dataDir });
    await queue.run({ kind: 'status', parameters: {} }, () => true);
    const report = queue.run({ kind: 'report', parameters: {} }, () => true);
    await setTimeout(delayMs);
    await queue.close();
    expect(await report).toBeDefined();
  }
});

test('the CSV has a column for every field of an event', async () => {
  const dataDir = scratch();
  const fields = { package: { ecosystem: 'PyPI', name: 'boto3', version: '1.2' }, secret: 'KEY', startup: false };
  storeRun(dataDir, [{ ...fields, verdict: 'allow', ended: 'closed', status: 503 }]);
  const { body } = await (await api({ dataDir })).ask('/api/runs/latest/events.csv');
  const [names, cells] = body.split('\r\n').map((line) => line.split(','));
  const shown = ['package', 'secret', 'startup', 'status'].map((name) => cells[names.indexOf(name)]);
  expect(shown).toEqual(['PyPI boto3 1.2', 'KEY', 'false', '503']);
});
