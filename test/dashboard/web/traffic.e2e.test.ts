import { describe, expect, test } from 'vitest';
import { FAILURE_TEXT } from '../../../core/text/failure-text.ts';
import { UPSTREAM_FAILURES } from '../../../core/vocabulary.ts';
import { storeRun } from '../../store/sample-run.ts';
import { needs } from '../../support/needs.ts';
import { scratch } from '../../support/scratch.ts';
import { admin } from '../admin-server.ts';
import { expectRows, useChromium } from '../browser.ts';
import { conversationStore } from '../sample-store.ts';

describe.runIf(needs('chromium'))('the views of traffic', () => {
  const open = useChromium();

  test('the conversation shows each turn, and opens the request of a tool call', async () => {
    const page = await open(`${(await admin({ dataDir: conversationStore() })).url}?view=conversation`);
    const turn = (name: string) => page.getByRole('article', { name }).innerText();
    expect(await turn('Before the first turn')).toMatch(/Refused\s+pypi\.org.*Runtime/s);
    expect(await turn('Turn 1')).toMatch(
      /2 model calls · large.*Bash.*files\.test.*paste\.test.*WebFetch.*\/guide → 503.*Read.*no traffic.*llm\.test.*small at/s,
    );
    await page.getByRole('link', { name: /six-1\.16/ }).click();
    await page.getByRole('dialog').getByText('PyPI six 1.16.0').waitFor();
  });

  test('requests can be searched, and packages, secrets and unread tunnels link to their events', async () => {
    const page = await open(`${(await admin({ dataDir: conversationStore() })).url}?view=requests`);
    const prompts = ['llm.test:443', 'llm.test:443', 'llm.test:443'];
    for (const [list, name, events] of [
      ['Packages', 'boto3', ['pypi.org:443']],
      ['Secrets used', 'LLM_KEY', prompts],
      ['Not inspected', 'db.test', ['db.test:5432']],
    ]) {
      await page.getByRole('table', { name: list }).getByRole('link', { name }).click();
      await expectRows(page, 'Events', events);
      await page.goBack();
    }
    await page.getByLabel('Search requests').fill('/guide');
    await expectRows(page, 'Requests', ['docs.test:443']);
  });

  test('each kind of upstream failure is explained, and links to exactly its events', async () => {
    const kinds = [
      ...UPSTREAM_FAILURES.map((ended) => [FAILURE_TEXT[ended], { ended }]),
      ['The server answered 503', { ended: 'closed', method: 'GET', status: 503, bytesReceived: 90 }],
      ['Nothing came back', { ended: 'client-reset', bytesSent: 500 }],
    ];
    const dataDir = scratch();
    const healthy = { verdict: 'allow', ended: 'closed', bytesReceived: 90 };
    storeRun(dataDir, [healthy, ...kinds.map(([, fields]) => ({ verdict: 'allow', ...fields }))]);
    const page = await open(`${(await admin({ dataDir })).url}?view=upstream`);
    for (const [sentence] of kinds) {
      await page.getByRole('row', { name: sentence }).getByRole('link').click();
      await expectRows(page, 'Events', ['example.test:443']);
      await page.goBack();
    }
  });

  test('what observe mode let through is marked as such in every list', async () => {
    const dataDir = scratch();
    const passed = { verdict: 'would-deny', channel: 'http', method: 'GET', path: '/', ended: 'closed', status: 200 };
    storeRun(dataDir, [{ ...passed, tool: { name: 'fetch', turn: '1' } }], { mode: 'observe' });
    const page = await open((await admin({ dataDir })).url);
    for (const view of ['Events', 'Requests', 'Allowed', 'Overview']) {
      await page.getByRole('link', { name: view, exact: true }).click();
      expect(await page.getByRole('row', { name: /example\.test/ }).innerText(), view).toContain('Would refuse');
    }
    await page.getByRole('link', { name: 'example.test' }).click();
    await page.getByRole('dialog').getByText('It was let through, because the run only observes').waitFor();
    await page.getByRole('heading', { name: 'To allow it' }).waitFor();
  });
});
