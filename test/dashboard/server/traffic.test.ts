import { expect, test } from 'vitest';
import { storeRun } from '../../store/sample-run.ts';
import { scratch } from '../../support/scratch.ts';
import { conversationStore } from '../sample-store.ts';
import { api } from './in-process.ts';

test('requests are summed by host and path, and a cut list still counts all of them', async () => {
  const { json } = await api({ dataDir: conversationStore() });
  expect(await json('/api/runs/talk/requests?limit=1')).toMatchObject({
    total: 5,
    requests: [{ method: 'POST', host: 'llm.test', path: '/v1/messages', count: 3, bytesSent: 2700 }],
    packages: [
      { name: 'boto3', denied: 1 },
      { name: 'six', versions: ['1.16.0'] },
    ],
    secrets: [{ name: 'LLM_KEY', hosts: ['llm.test'], wasSent: true }],
    notInspected: [{ host: 'db.test', cause: 'not-http' }],
  });
});

test.each(['docs.test:443/guide', 'docs.test/gui', 'https GET docs.test', 'agent 503'])(
  'the search for %j finds the row that shows it',
  async (search) => {
    const { json } = await api({ dataDir: conversationStore() });
    const { events } = await json(`/api/runs/talk/events?search=${encodeURIComponent(search)}`);
    expect(events.map(({ host }) => host)).toEqual(['docs.test']);
  },
);

test('a server that hangs or answers 5xx is an upstream problem, and its nearest healthy twin is not', async () => {
  const dataDir = scratch();
  const allowed = { verdict: 'allow', ended: 'closed', connectMs: 1, durationMs: 5000 };
  const http = { ...allowed, channel: 'http', method: 'GET' };
  storeRun(dataDir, [
    { ...http, host: 'unavailable.test', status: 503 },
    { ...http, host: 'missing.test', status: 404 },
    { ...http, host: 'hung.test', ended: 'client-reset' },
    { ...allowed, host: 'sometimes.test', bytesSent: 500 },
    { ...allowed, host: 'sometimes.test', bytesSent: 500, bytesReceived: 9 },
    { verdict: 'allow', host: 'still-waiting.test', bytesSent: 500 },
    { ...allowed, host: 'never-connected.test', connectMs: undefined, ended: 'client-reset' },
    { ...allowed, host: 'idle.test' },
    { ...allowed, host: 'inspected.test', inspection: 'inspected', connectMs: undefined },
    { ...allowed, host: 'reset.test', bytesSent: 500, ended: 'upstream-reset' },
    { verdict: 'allow', channel: 'dns', host: 'name.test', bytesSent: 9 },
    { channel: 'http', method: 'GET', host: 'refused.test' },
  ]);
  const problems = await (await api({ dataDir })).json('/api/runs/latest/upstream');
  expect(problems.map(({ host, failure, count }) => [host, failure, count]).sort()).toEqual([
    ['hung.test', 'no-response', 1],
    ['never-connected.test', 'no-response', 1],
    ['reset.test', 'upstream-reset', 1],
    ['sometimes.test', 'no-response', 1],
    ['still-waiting.test', 'no-response', 1],
    ['unavailable.test', 'server-error', 1],
  ]);
});
