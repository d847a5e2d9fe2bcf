import { chmodSync } from 'node:fs';
import axe from 'axe-core';
import type { Browser, BrowserContextOptions, Page } from 'playwright-core';
import { afterAll, afterEach, beforeAll, expect } from 'vitest';
import { launchChromium } from '../../bench/browser.ts';
import { CLIENT_V4, type Lab } from '../support/lab.ts';
import { program } from '../support/needs.ts';
import { scratchFile } from '../support/scratch.ts';

const PATIENCE_MS = 45_000;

function chromiumInside(lab: Lab): string {
  const script = scratchFile(
    'chromium',
    `#!/bin/sh\nexec ${lab.client.enter.join(' ')} '${program('chromium')}' "$@"\n`,
  );
  chmodSync(script, 0o755);
  return script;
}

/** Call inside `describe`. A test fails if its page throws, breaks the security policy or asks another server. */
export function useChromium(lab?: Lab) {
  let browser: Browser;
  const faults: string[] = [];
  beforeAll(async () => {
    browser = await (lab ? launchChromium(chromiumInside(lab), [CLIENT_V4]) : launchChromium(program('chromium')));
  });
  afterEach(async () => {
    await Promise.all(browser.contexts().map((context) => context.close()));
    expect(faults.splice(0)).toEqual([]);
  });
  afterAll(() => browser.close());

  return async (url: string, options: BrowserContextOptions = {}): Promise<Page> => {
    const viewport = { width: 1440, height: 900 };
    const page = await browser.newPage({ viewport, timezoneId: 'UTC', reducedMotion: 'reduce', ...options });
    page.setDefaultTimeout(PATIENCE_MS);
    page.on('pageerror', (error) => faults.push(error.message));
    page.on('console', (message) => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()));
    page.on('request', (request) => new URL(request.url()).host !== new URL(url).host && faults.push(request.url()));
    await page.goto(url);
    return page;
  };
}

export async function accessibilityFaults(page: Page): Promise<string[]> {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate<axe.AxeResults>('axe.run({ preload: false })');
  return violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`));
}

/** Waits until the rows of a table name exactly these destinations. */
export function expectRows(page: Page, table: string, destinations: string[]) {
  const cells = page.getByRole('table', { name: table, exact: true }).locator('.destination');
  return expect.poll(() => cells.allTextContents(), { timeout: PATIENCE_MS }).toEqual(destinations);
}

/** The classes of the boxes whose content is wider than they are. */
export function overflowing(page: Page): Promise<string[]> {
  return page.evaluate(`[document.documentElement, ...document.querySelectorAll('.card, dialog')]
    .filter((box) => box.scrollWidth > box.clientWidth).map((box) => box.className)`);
}
