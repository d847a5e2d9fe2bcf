import { readFileSync } from 'node:fs';
import { beforeAll, describe, expect, test } from 'vitest';
import { allowed, record } from '../../report/sample-runs.ts';
import { storeRun } from '../../store/sample-run.ts';
import { needs } from '../../support/needs.ts';
import { scratch } from '../../support/scratch.ts';
import { admin } from '../admin-server.ts';
import { expectRows, useChromium } from '../browser.ts';
import { sampleStore } from '../sample-store.ts';

const REFUSED = ['pypi.org', 'paste.test', 'dns.google', 'cloudflare-dns.com', '203.0.113.10', 'gist.test', 'odd.test'];

describe.runIf(needs('chromium'))('the page', () => {
  const open = useChromium();
  let url: string;
  beforeAll(async () => {
    ({ url } = await admin({ dataDir: sampleStore() }));
  });
  const region = (page, name: string) => page.getByRole('region', { name, exact: true }).innerText();

  test('the first screen says what was stopped, who tried it, why, and what to do', async () => {
    const page = await open(url);
    await expectRows(page, 'Refusals', REFUSED);
    expect(await region(page, 'Run')).toMatch(/Ended after 12 s\s+Enforce\s+Isolated\s+No events lost/);
    expect(await region(page, 'runtime')).toMatch(/9 refused\s+1 allowed/);
    expect(await region(page, 'Findings')).toMatch(
      /boto3 and edge-tts.*allow_lazy_installs: false.*Fallback discovery/s,
    );
    expect(await region(page, 'Refusals')).toMatch(/1 DNS query, then 1 connection .*, then 3 UDP packets/);
    expect(await region(page, 'Refusals over time')).toContain('First model call');
    await page.getByText('What this run could not see').click();
    await page.getByText('The origin of 1 of 19 attempts').waitFor();
  });

  test('a count links to exactly its rows, and the URL holds the filters', async () => {
    const page = await open(url);
    await page.getByRole('link', { name: '6 refused' }).click();
    await expectRows(page, 'Events', ['gist.test:443', '198.51.100.7:443', 'paste.test:443', 'paste.test']);
    await page.getByLabel('Search events').fill('gist');
    await expectRows(page, 'Events', ['gist.test:443']);
    await page.reload();
    await expectRows(page, 'Events', ['gist.test:443']);
    await page.goBack();
    await expectRows(page, 'Refusals', REFUSED);
  });

  test("a finding links to its own events, not to all its host's, in a run named by the start of its id", async () => {
    const fronted = { host: 'cdn.test', reason: 'sni-mismatch', sni: 'other.test' };
    const { id, data } = record([fronted, allowed('cdn.test'), { ...fronted, port: 8443 }, allowed('cdn.test')]);
    const page = await open(`${(await admin({ dataDir: data })).url}?run=${id.slice(0, 6)}`);
    await page.getByRole('link', { name: '2 events' }).click();
    await expectRows(page, 'Events', ['cdn.test:8443', 'cdn.test:443']);
  });

  test('dragging over the timeline narrows the time, for every view', async () => {
    const page = await open(url);
    const { x, y, width } = await page.getByRole('img', { name: /Refusals over time/ }).boundingBox();
    await page.mouse.move(x + (width * 0.5) / 12, y + 40);
    await page.mouse.down();
    await page.mouse.move(x + (width * 2.5) / 12, y + 40, { steps: 4 });
    await page.mouse.up();
    await expectRows(page, 'Refusals', ['dns.google', 'cloudflare-dns.com']);
    await page.getByRole('link', { name: 'Events', exact: true }).click();
    await expectRows(page, 'Events', ['cloudflare-dns.com:443', 'dns.google:443']);
  });

  test('the keyboard narrows the time, opens a refusal, and comes back to its row', async () => {
    const page = await open(url);
    await page.getByRole('button', { name: 'Zoom in' }).press('Enter');
    await expectRows(page, 'Refusals', ['paste.test', '203.0.113.10', 'gist.test']);
    await page.getByRole('link', { name: 'gist.test' }).press('Enter');
    await page.getByRole('dialog').getByText('gist.test (outgate.yaml:9)').waitFor();
    await page.keyboard.press('Escape');
    await page.waitForURL((address) => !address.searchParams.has('refusal'));
    expect(await page.locator(':focus').innerText()).toBe('gist.test');
  });

  test('the detail panel has the chain, the evidence, what came next, and a rule to copy', async () => {
    const page = await open(url, { permissions: ['clipboard-read', 'clipboard-write'] });
    await page.getByRole('link', { name: 'paste.test' }).click();
    await page.getByRole('button', { name: 'Copy the rule' }).click();
    await page.getByText('Copied').waitFor();
    expect(await page.evaluate('navigator.clipboard.readText()')).toBe(
      'allow:\n  - { host: paste.test:443, origin: agent }',
    );
    expect(await page.getByRole('dialog').innerText()).toMatch(
      /direct evidence.*hermes gateway.*curl --http3.*tried next.*gist\.test/is,
    );
  });

  test('encrypted DNS gets a warning in place of a rule', async () => {
    const page = await open(url);
    await page.getByRole('link', { name: 'dns.google' }).click();
    await page.getByRole('dialog').getByText('Do not allow it').waitFor();
    expect(await page.getByRole('button', { name: /Copy/ }).count()).toBe(0);
  });

  test('what the agent wrote stays text', async () => {
    const page = await open(`${url}?view=events`);
    await page.getByRole('link', { name: 'odd.test' }).click();
    const chain = await page.getByRole('list', { name: 'Process chain' }).innerText();
    expect(chain).toContain('<img src=x onerror="document.title=1"> \\u{202e}gnp.exe');
    expect(await page.locator('main img').count()).toBe(0);
  });

  test('allowed destinations have their bytes, and upstream failures stand apart', async () => {
    const page = await open(`${url}?view=allowed&sort=received`);
    await expectRows(page, 'Allowed destinations', ['docs.test:443', 'llm.test:443', 'wiki.test:443']);
    expect(await page.getByRole('row', { name: /docs/ }).innerText()).toMatch(/700 B\s+2 MB/);
    await page.getByRole('link', { name: 'Upstream' }).click();
    await expectRows(page, 'Upstream failures', ['wiki.test:443']);
  });

  test('past runs show their criteria, and two can be compared', async () => {
    const page = await open(`${url}?view=runs`);
    await page
      .getByRole('article')
      .filter({ hasText: /quiet.*Held\s*No install/s })
      .waitFor();
    await page
      .getByRole('article')
      .filter({ hasText: /busy.*Partial\s*No install.*Narrow/s })
      .waitFor();
    await page.getByRole('link', { name: 'Compare with busy' }).click();
    await page.getByRole('row', { name: /New pypi\.org.*not seen.*Runtime/ }).waitFor();
    await page.getByRole('row', { name: 'Refusals of the runtime 0 9' }).waitFor();
    await page.getByRole('row', { name: /^No install Held 0.*Partial 6/ }).waitFor();
    await page.getByRole('heading', { name: 'Changed for the worse' }).waitFor();
    await page.getByRole('region', { name: 'New findings' }).waitFor();
  });

  test.each([
    ['Events as CSV', /^\ufeffid,time.*\r\n.*odd\.test.*\r\n$/],
    ['Events as JSON Lines', /^\{.*odd\.test.*\}\n$/],
    ['Report as JSON', /^\{"run":.*"name":"busy"/],
    ['Report as HTML', /^<!doctype html>.*boto3/is],
  ])('%s downloads', async (name, content) => {
    const page = await open(`${url}?view=events&origin=unknown`);
    await page.getByRole('button', { name: 'Export' }).click();
    const [download] = await Promise.all([page.waitForEvent('download'), page.getByRole('link', { name }).click()]);
    expect(readFileSync(await download.path(), 'utf8')).toMatch(content);
  });

  test('"nothing refused" is told from "nothing seen"', async () => {
    const quiet = await open(`${url}?run=quiet`);
    expect(await region(quiet, 'Refusals')).toContain('Nothing refused');

    const dataDir = scratch();
    const page = await open((await admin({ dataDir })).url);
    expect(await region(page, 'No runs yet')).toContain('export HTTPS_PROXY=');
    storeRun(dataDir, [], { isolated: false, mode: 'observe' });
    expect(await region(page, 'Nothing seen')).toContain('may be going around it');
    expect(await region(page, 'Run')).toMatch(/Observe\s+Not isolated/);
  });

  test.each([
    ['?run=other', 'has the id or name "other"'],
    ['?view=events&origin=model', 'bad parameter'],
    ['?from=yesterday', 'expected a time'],
    ['?event=999', 'no such event'],
    ['?refusal=x', 'no such refusal'],
  ])('a wrong address such as %s says what is wrong', async (query, text) => {
    await (await open(url + query)).getByText(text).waitFor();
  });

  test('an observed run, lost events and a live run that is not stored are all told', async () => {
    const dataDir = scratch();
    storeRun(dataDir, [{ verdict: 'would-deny', count: 2 }], { mode: 'observe', eventsDropped: 1204 });
    const page = await open((await admin({ dataDir })).url);
    expect(await region(page, 'agent')).toMatch(/0 refused\s+2 would refuse/);
    expect(await region(page, 'Run')).toContain('1,204 events lost');
    const unstored = await open((await admin({ dataDir, liveRun: 'unstored' })).url);
    await unstored.getByText('The live run is not in the store').waitFor();
  });

  test('with a token, the browser signs in once', async () => {
    const guarded = await admin({ dataDir: sampleStore(), token: 'secret' });
    await expectRows(await open(guarded.url.replace('//', '//x:secret@')), 'Refusals', REFUSED);
  });

  test('the chosen theme outlasts a reload', async () => {
    const page = await open(url, { colorScheme: 'dark' });
    await page.getByRole('button', { name: 'Use the light theme' }).click();
    await page.reload();
    await page.getByRole('button', { name: 'Use the dark theme' }).waitFor();
    expect(await page.evaluate('getComputedStyle(document.body).colorScheme')).toBe('light');
  });
});
