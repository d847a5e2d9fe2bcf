import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { describe, expect, onTestFinished, test } from 'vitest';
import { needs } from '../../support/needs.ts';
import { admin } from '../admin-server.ts';
import { askingServer } from '../asking.ts';
import { accessibilityFaults, useChromium } from '../browser.ts';

describe.runIf(needs('chromium'))('questions on the page', () => {
  const open = useChromium();
  const answer = (page, target: string, name: string) =>
    page.getByRole('article', { name: target }).getByRole('button', { name }).click();

  test('an approval lets the waiting connection and its retry through, and nothing wider', async () => {
    const { served, reached, connect, secret } = await askingServer();
    const page = await open(`http://${served.admin}/#secret=${secret}`);
    const waiting = connect('site.test:443');
    await answer(page, 'site.test:443', 'Approve for this run');
    expect([await waiting, await connect('site.test:443')]).toEqual([200, 200]);
    expect(page.url()).not.toContain(secret);

    await page.reload();
    const otherPort = connect('site.test:22');
    await answer(page, 'site.test:22', 'Refuse');
    expect(await otherPort).toBe(403);
    expect(reached).toEqual(['site.test:443', 'site.test:443']);
    expect(readFileSync(served.policyFile, 'utf8')).not.toContain('site.test');
  });

  test('a separate dashboard is read-only until the secret is pasted, and Always writes the rule', async () => {
    const { served, connect, secret } = await askingServer();
    const page = await open((await admin({ dataDir: served.data })).url, { viewport: { width: 360, height: 800 } });
    const waiting = connect('site.test:443');
    const unlock = async (text: string) => {
      await page.getByLabel('Approval secret').fill(text);
      await page.getByRole('button', { name: 'Unlock' }).click();
    };
    await page.getByText('This page is read-only').waitFor();
    expect(await page.getByRole('article').getByRole('button').count()).toBe(0);
    expect(await accessibilityFaults(page)).toEqual([]);

    await unlock('wrong');
    await answer(page, 'site.test:443', 'Always allow');
    await page.getByText('Answering needs the approval secret').waitFor();
    await unlock(secret);
    await answer(page, 'site.test:443', 'Always allow');
    expect(await waiting).toBe(200);
    expect(readFileSync(served.policyFile, 'utf8')).toMatch(/unused\.test\n.*site\.test:443.*origin: agent/s);
  });

  test('another site in the same tab cannot answer, even if it knows the secret', async () => {
    const { served, reached, connect, question, secret } = await askingServer();
    const site = createServer((_request, response) => response.end('another site'));
    await once(site.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void site.close());
    const page = await open(`http://${served.admin}/#secret=${secret}`);
    const waiting = connect('site.test:443');
    const { id } = await question();

    page.removeAllListeners('request');
    await page.goto(`http://127.0.0.1:${site.address().port}/`);
    for (const mode of ['cors', 'no-cors']) {
      const init = { method: 'POST', mode, credentials: 'include', headers: { 'outgate-approval-secret': secret } };
      await page.evaluate(
        ([url, options]) => fetch(url, options).then(String, String),
        [`http://${served.admin}/api/approvals/${id}/approve`, init],
      );
    }
    expect([(await question()).id, reached]).toEqual([id, []]);

    await page.goBack();
    await answer(page, 'site.test:443', 'Refuse');
    expect(await waiting).toBe(403);
  });
});
