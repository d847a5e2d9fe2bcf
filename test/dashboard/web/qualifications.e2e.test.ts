// The page says what a number or a grade does not cover, right beside it.
import { writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { listRunFiles } from '../../../store/run-files.ts';
import { record } from '../../report/sample-runs.ts';
import { editRun, START, storeRun } from '../../store/sample-run.ts';
import { needs } from '../../support/needs.ts';
import { scratch } from '../../support/scratch.ts';
import { admin } from '../admin-server.ts';
import { expectRows, useChromium } from '../browser.ts';
import { sampleStore } from '../sample-store.ts';

const criteria = { file: 'c.yaml', text: 'criteria: [{ name: No refusal, measure: denied, max: 0 }]' };
const allowed = (fields) => ({ verdict: 'allow', ended: 'closed', bytesSent: 100, bytesReceived: 100, ...fields });

describe.runIf(needs('chromium'))('the page', () => {
  const open = useChromium();
  const region = (page, name: string) => page.getByRole('region', { name, exact: true }).innerText();
  const serveRun = async (events, run = {}) => {
    const dataDir = scratch();
    storeRun(dataDir, events, run);
    return (await admin({ dataDir })).url;
  };

  test.each([
    ['crashed', { exitCode: 1 }, /Inconclusive\s+exit code 1/],
    ['was killed', { endedAt: undefined, lastSeenAt: new Date(START).toISOString() }, /Inconclusive\s+interrupted/],
    ['was not isolated', { exitCode: 0, isolated: false }, /Held\s+not isolated/],
  ])('qualifies the grade of a run that %s, wherever it shows', async (_, run, grade) => {
    const url = await serveRun([allowed()], { criteria, ...run });
    const page = await open(url);
    expect(await region(page, 'Verdict')).toMatch(grade);
    expect(await region(page, 'Run')).toContain('endedAt' in run ? 'Last events may be lost' : 'No events lost');
    await page.goto(`${url}?view=runs`);
    expect(await page.locator('.run-verdict').innerText()).toMatch(grade);
  });

  test('shows no pass for a large run of which one event was altered, though the first screen checks less', async () => {
    const dataDir = scratch();
    const events = Array.from({ length: 50_001 }, (_, index) => allowed({ time: START + index }));
    storeRun(dataDir, events, {
      criteria,
      exitCode: 0,
      isSealed: true,
    });
    editRun(dataDir, "UPDATE events SET host = 'other.test' WHERE id = 1");
    const { url, json } = await admin({ dataDir });
    const { verdict } = await json('/api/runs/latest/overview');
    expect(verdict).toMatchObject({ status: 'held', caveat: 'seal not fully checked' });
    const page = await open(url);
    await expect.poll(() => region(page, 'Verdict')).toMatch(/Inconclusive\s+altered/);
  });

  test('says so when the full check of a run fails', async () => {
    const page = await open(await serveRun([allowed()], { criteria, exitCode: 0 }));
    await page.route('**/verdict', (route) => route.fulfill({ status: 500, json: { error: 'It cannot be read.' } }));
    await page.reload();
    await expect.poll(() => page.getByRole('main').innerText()).toContain('It cannot be read.');
  });

  test('does not claim that nothing happened where a filter or a loss hides it', async () => {
    const events = [allowed({ channel: 'http', method: 'GET', path: '/' }), allowed({ inspection: 'off' })];
    const url = await serveRun(events, { eventsDropped: 1 });
    const page = await open(url);
    expect(await region(page, 'Refusals')).toContain('a refusal may be missing');
    await page.goto(`${url}?view=requests&origin=runtime`);
    expect(await region(page, 'Requests')).toContain('No request matches these filters');
    expect(await region(page, 'Not inspected')).toContain('none matches these filters');
  });

  test("links a count to exactly its events, without a step's own traffic", async () => {
    const page = await open(await serveRun([{ host: 'own.test' }, { host: 'step.test', step: 'Ready' }]));
    await page.getByRole('link', { name: '1 refused' }).click();
    await expectRows(page, 'Events', ['own.test:443']);
  });

  test('grades a run with criteria even if it saw no traffic', async () => {
    const page = await open(await serveRun([], { criteria, exitCode: 127 }));
    expect(await region(page, 'Verdict')).toMatch(/Inconclusive\s+exit code 127/);
  });

  test('names a damaged run as damaged, and still lists the others', async () => {
    const dataDir = sampleStore();
    const [{ id, path }] = listRunFiles(dataDir);
    writeFileSync(path, 'not a database'.repeat(100));
    const page = await open(`${(await admin({ dataDir })).url}?run=${id}`);
    await page.getByText(`Run ${id} cannot be read`).waitFor();
    await page.getByRole('link', { name: 'See all runs' }).click();
    await page.getByRole('link', { name: 'quiet' }).waitFor();
    await page.getByText(`Run ${id} cannot be read`).waitFor();
  });

  test('links a finding and a refusal to all of their events, though they list only 32 hosts', async () => {
    const addresses = Array.from({ length: 40 }, (_, index) => `203.0.113.${index + 1}`);
    const tries = addresses.flatMap((address) => [
      { host: 'chat.test', channel: 'tcp', reason: 'address-mismatch', address },
      { host: address, channel: 'packet', protocol: 'udp' },
    ]);
    const resolvers = addresses.map((_, index) => ({ host: `doh${index}.test`, reason: 'encrypted-dns' }));
    const events = [
      ...tries,
      ...resolvers.map((event) => ({ ...event, category: 'encrypted-dns', origin: 'runtime' })),
    ];
    const { url } = await admin({ dataDir: record(events).data });
    const page = await open(url);
    await page.getByRole('article').filter({ hasText: 'doh0.test' }).getByRole('link', { name: '40 events' }).click();
    await page.getByRole('row', { name: /doh39\.test/ }).waitFor();

    await page.goto(url);
    await page.getByRole('row', { name: /chat\.test/ }).click();
    await page.getByRole('link', { name: 'See 80 events, among others with this cause' }).click();
    const rows = page.getByRole('table', { name: 'Events' }).locator('.destination');
    await expect.poll(() => rows.count()).toBe(80);
  });

  test('says that findings do not follow the period', async () => {
    const page = await open(`${(await admin({ dataDir: sampleStore() })).url}?from=2026-03-01T12:00:09Z`);
    await expectRows(page, 'Refusals', ['gist.test', 'odd.test']);
    expect(await region(page, 'Findings')).toContain('of the whole run');
  });

  test('ranks a host that agent and runtime share by its total, and splits it by origin', async () => {
    const url = await serveRun([
      allowed({ host: 'single.test', bytesSent: 5000 }),
      allowed({ host: 'shared.test', bytesSent: 3000 }),
      allowed({ host: 'shared.test', bytesSent: 4000, origin: 'runtime' }),
    ]);
    const page = await open(`${url}?view=allowed`);
    await expectRows(page, 'Allowed destinations', ['shared.test:443', 'single.test:443']);
    expect(await page.getByRole('row', { name: /shared/ }).innerText()).toMatch(/Runtime 4 kB\s+Agent 3 kB.*7 kB/s);
  });
});
