import { expect, test } from 'vitest';
import { record, SERVICE, SERVICE_TRAFFIC } from '../../report/sample-runs.ts';
import { storeRun } from '../../store/sample-run.ts';
import { scratch } from '../../support/scratch.ts';
import { conversationStore } from '../sample-store.ts';
import { api } from './in-process.ts';

const hosts = (lines) => lines.map(({ host }) => host);
const outline = ({ turn, tools, meanwhile }) => ({
  turn: turn?.turn,
  tools: tools.map(({ name, traffic }) => [name, ...hosts(traffic)]),
  meanwhile: meanwhile.map(({ host, count }) => [host, count]),
});

async function conversationOf(events) {
  const dataDir = scratch();
  storeRun(dataDir, events);
  return (await api({ dataDir })).json('/api/runs/latest/conversation');
}

test('each tool call has the requests that it caused, beside what the runtime did meanwhile', async () => {
  const { json } = await api({ dataDir: conversationStore() });
  const page = await json('/api/runs/talk/conversation');
  expect(page).toMatchObject({ total: 2, modelCalls: 4, tokens: { input: 4000, output: 200 } });
  expect(page.turns.map(outline)).toEqual([
    { turn: undefined, tools: [], meanwhile: [['pypi.org', 1]] },
    {
      turn: '1',
      tools: [['Bash', 'files.test', 'paste.test'], ['WebFetch', 'docs.test'], ['Read']],
      meanwhile: [
        ['llm.test', 2],
        ['llm.test', 1],
      ],
    },
    { turn: '2', tools: [['Bash', 'db.test']], meanwhile: [['llm.test', 1]] },
  ]);
  expect(page.turns[1].tools[1].traffic).toMatchObject([{ method: 'GET', path: '/guide', status: 503 }]);

  const pages = [await json('/api/runs/talk/conversation?limit=1'), await json('/api/runs/talk/conversation?skip=1')];
  expect(pages.flatMap(({ turns }) => turns)).toEqual(page.turns);
});

test("turns that only hooks named are shown, each session's apart", async () => {
  const inSession = (session: string) => ({ host: `${session}.test`, tool: { name: 'terminal', turn: '1', session } });
  const { turns } = await conversationOf([inSession('a'), inSession('b'), inSession('a')]);
  expect(turns.slice(1).map((turn) => outline(turn).tools)).toEqual([
    [['terminal', 'a.test']],
    [['terminal', 'b.test']],
  ]);
});

test('a turn with too many events to list says how many it leaves out', async () => {
  const tool = { name: 'scan', turn: '1' };
  const { turns } = await conversationOf(Array.from({ length: 2050 }, (_, port) => ({ port: port + 1, tool })));
  expect([turns[1].tools[0].traffic.length, turns[1].eventsNotListed]).toEqual([2000, 50]);
});

test("a tool's request that failed upstream does not read as a plain success", async () => {
  const fetched = { verdict: 'allow', tool: { name: 'fetch', turn: '1' } };
  const { turns } = await conversationOf([
    { ...fetched, ended: 'connect-refused' },
    { ...fetched, ended: 'closed' },
  ]);
  expect(turns[1].tools[0].traffic.map(({ failure }) => failure)).toEqual(['connect-refused', undefined]);
});

test('what the runtime does after a restart is not shown as part of the turn before it', async () => {
  const { json } = await api({ dataDir: record(SERVICE_TRAFFIC, SERVICE).data });
  const { turns } = await json('/api/runs/latest/conversation');
  expect(
    turns.slice(1).map(({ turn, restartedAt, meanwhile }) => [turn?.turn ?? restartedAt, hosts(meanwhile)]),
  ).toEqual([
    ['1', ['llm.corp.test']],
    [SERVICE.starts[1], ['pypi.org']],
    ['2', ['llm.corp.test']],
  ]);
});
