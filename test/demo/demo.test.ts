import { expect, test } from 'vitest';
import { OUTGATE, outgate } from '../support/outgate.ts';
import { Running, succeed } from '../support/process.ts';
import { scratch, scratchFile } from '../support/scratch.ts';
import { TOTALS } from './totals.ts';

test('the demo prints its summary, leaves the dashboard open, and stops cleanly', async () => {
  const demo = new Running([...OUTGATE, 'demo', '--admin', '127.0.0.1:0']);
  const [, url] = await demo.waitFor(/Dashboard: (\S+)\n/);
  expect(demo.stdout).toMatch(/The runtime, not the agent, tried to install boto3 and edge-tts.*allow_lazy_installs/s);
  const ask = async (path: string) => (await fetch(`${url}api/runs/${path}`)).json();

  const report = await ask('latest/report');
  expect(report).toMatchObject({ totals: TOTALS, run: { name: 'demo', exitCode: 0 }, verdict: { status: 'partial' } });
  expect(report.refusals.find(({ origin }) => origin === 'agent').story).toBe(
    '2 DNS queries, then 1 connection to port 443',
  );
  expect(report.modelCalls.map(({ tools }) => tools.join())).toEqual([
    'terminal',
    'web_fetch',
    'web_fetch',
    'terminal',
    '',
  ]);
  expect(report.upstreamFailures).toMatchObject([{ host: 'wiki.corp.test', failure: 'no-such-name' }]);
  expect((await ask('demo-switched-off/report')).findings).toEqual([]);
  expect(await demo.stop('SIGINT')).toMatchObject({ code: 0, stderr: '' });
});

test('origins and findings are right where processes cannot be looked up', async () => {
  const data = scratch();
  await succeed(outgate(['demo', '--admin', 'off', '--no-process-lookup', '--data', data]));
  const { totals, findings } = JSON.parse(await succeed(outgate(['report', '--format', 'json', '--data', data])));
  expect(totals).toMatchObject(TOTALS);
  expect(findings.map(({ origin, kind }) => `${origin} ${kind}`)).toEqual(
    ['package-install', 'encrypted-dns', 'fallback-address', 'update-check'].map((kind) => `runtime ${kind}`),
  );
});

test('a store that cannot be written stops the demo, with the cause', async () => {
  const { code, stderr } = await outgate(['demo', '--admin', 'off', '--data', scratchFile('a-file', '')]);
  expect(code).toBe(2);
  expect(stderr).toMatch(/cannot be written.*Name another folder with --data/s);
});
