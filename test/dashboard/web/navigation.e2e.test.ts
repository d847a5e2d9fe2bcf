import { beforeAll, describe, expect, test } from 'vitest';
import { START, storeRun } from '../../store/sample-run.ts';
import { needs } from '../../support/needs.ts';
import { scratch } from '../../support/scratch.ts';
import { admin } from '../admin-server.ts';
import { expectRows, overflowing, useChromium } from '../browser.ts';
import { manyRuns } from '../sample-store.ts';

const DAY_MS = 86_400_000;

describe.runIf(needs('chromium'))('moving about the page', () => {
  const open = useChromium();
  const openRun = async (events, query = '') => {
    const dataDir = scratch();
    storeRun(dataDir, events);
    return open((await admin({ dataDir })).url + query);
  };
  const focused = (page) => page.evaluate('document.activeElement.tagName');

  describe('among 300 refused hosts', () => {
    let url: string;
    beforeAll(async () => {
      const dataDir = scratch();
      storeRun(
        dataDir,
        Array.from({ length: 300 }, (_, index) => ({ host: `h${index}.test` })),
      );
      ({ url } = await admin({ dataDir }));
    });

    test('the counts are of the whole, every row can be shown, and the focus stays in the list', async () => {
      const page = await open(url);
      const refusals = page.getByRole('region', { name: 'Refusals', exact: true });
      expect(await refusals.innerText()).toMatch(/^Refusals\s+300\b/);
      await page.getByText('h0.test, h1.test and 298 more').waitFor();
      for (const shown of [12, 112, 212]) {
        await refusals.getByText(`${shown} of 300`).waitFor();
        await refusals.getByRole('button', { name: 'Show more' }).press('Enter');
      }
      await refusals.getByRole('link', { name: 'h299.test' }).waitFor();
      expect(await page.locator(':focus').getAttribute('class')).toContain('refusals');
      await refusals.getByRole('link', { name: 'h299.test' }).click();
      await page.getByRole('dialog').getByRole('heading', { name: 'h299.test' }).waitFor();
    });

    test('Older starts at the top, and Back returns to where the reader was', async () => {
      const page = await open(`${url}?view=events`);
      const older = page.getByRole('link', { name: 'Older' });
      await older.scrollIntoViewIfNeeded();
      const before = await page.evaluate('scrollY');
      expect(before).toBeGreaterThan(1000);
      await older.click();
      await page.getByRole('link', { name: 'h199.test' }).waitFor();
      expect(await page.evaluate('scrollY')).toBe(0);
      await page.goBack();
      await page.getByRole('link', { name: 'h299.test' }).waitFor();
      await expect.poll(() => page.evaluate('scrollY')).toBe(before);
    });

    test('Back closes an open panel, and never reopens a closed one', async () => {
      const page = await open(url);
      await page.getByRole('link', { name: 'Events', exact: true }).click();
      await page.getByRole('link', { name: 'h290.test' }).click();
      await page.getByRole('dialog').getByRole('link', { name: /h291/ }).click();
      await page.getByRole('dialog').getByRole('heading', { name: 'h291.test' }).waitFor();
      expect(await focused(page)).not.toBe('BODY');
      await page.goBack();
      await page.getByRole('dialog').waitFor({ state: 'detached' });
      expect(await page.locator(':focus').innerText()).toBe('h290.test:443');

      await page.getByRole('link', { name: 'h280.test' }).click();
      await page.getByRole('button', { name: 'Close' }).click();
      await page.waitForURL(`${url}?view=events`);
      await page.goBack();
      await page.getByRole('region', { name: 'Verdict' }).waitFor();
      expect(await page.getByRole('dialog').count()).toBe(0);
    });
  });

  test('events over several days show their dates, and can be narrowed by host and period', async () => {
    const days = ['first.test', 'api.test', 'last.test'].map((host, day) => ({ host, time: START + day * DAY_MS }));
    const page = await openRun(days, '?view=events');
    expect(await page.getByRole('row', { name: /api\.test/ }).innerText()).toMatch(/Mar 2, 12:00:00/);

    await page.getByLabel('Filter by host').fill('first.test');
    await expectRows(page, 'Events', ['first.test:443']);
    await page.getByRole('link', { name: 'Clear filters' }).press('Enter');
    await expectRows(page, 'Events', ['last.test:443', 'api.test:443', 'first.test:443']);
    expect(await focused(page)).not.toBe('BODY');

    await page.getByRole('button', { name: 'Period' }).click();
    await page.getByLabel('From', { exact: true }).fill('2026-03-02T00:00');
    await page.getByLabel('Until').fill('2026-03-03T00:00');
    await page.getByRole('button', { name: 'Apply' }).click();
    await expectRows(page, 'Events', ['api.test:443']);
    await page.getByRole('button', { name: 'Period' }).click();
    await page.getByRole('button', { name: 'Last hour of the run' }).click();
    await expectRows(page, 'Events', ['last.test:443']);
  });

  test('runs are paged and searched, and the picker leads to all of them', async () => {
    const page = await open((await admin({ dataDir: manyRuns(scratch(), 25) })).url);
    const listed = () => page.getByRole('article').getByRole('heading').getByRole('link').allTextContents();
    await page.getByRole('combobox', { name: 'Run' }).selectOption({ label: 'All 25 runs…' });
    for (const at of [1, 2]) {
      await page.getByText(`Page ${at} of 3`).waitFor();
      await page.getByRole('link', { name: 'Older' }).click();
    }
    await expect.poll(listed).toEqual(['run-4', 'run-3', 'run-2', 'run-1', 'run-0']);
    await page.getByRole('searchbox').fill('task-13.py');
    await expect.poll(listed).toEqual(['run-13']);
  });

  test('Compare fits a phone, however long the names and hosts', async () => {
    const dataDir = scratch();
    for (const [day, letter] of ['a', 'b'].entries()) {
      const startedAt = new Date(START + day * DAY_MS).toISOString();
      const long = letter.repeat(60);
      storeRun(dataDir, [{ host: `${long}.test`, verdict: 'would-deny' }], { name: long, command: long, startedAt });
    }
    const page = await open(`${(await admin({ dataDir })).url}?view=compare`, {
      viewport: { width: 360, height: 800 },
    });
    await page.getByRole('table', { name: 'Changed destinations' }).waitFor();
    expect(await overflowing(page)).toEqual([]);
  });

  test('Compare from the oldest run keeps the order of time, and a run is not compared with itself', async () => {
    const { url } = await admin({ dataDir: manyRuns(scratch(), 3) });
    const page = await open(`${url}?view=compare&run=run-0`);
    const chosen = (name: string) => page.getByRole('combobox', { name }).locator(':checked').textContent();
    expect([await chosen('Before'), await chosen('After')]).toEqual([
      expect.stringMatching(/^run-0/),
      expect.stringMatching(/^run-1/),
    ]);
    await page.goto(`${url}?view=compare&run=run-1&base=run-1`);
    await page.getByText('A run cannot be compared with itself').waitFor();
  });
});
