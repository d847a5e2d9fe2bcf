import { describe, expect, test } from 'vitest';
import { needs } from '../../support/needs.ts';
import { admin } from '../admin-server.ts';
import { accessibilityFaults, overflowing, useChromium } from '../browser.ts';
import { conversationStore, sampleStore } from '../sample-store.ts';

/** Each address, with a text that shows it has loaded. */
const SCREENS = {
  '': 'First model call',
  '?run=quiet': 'No findings',
  '?view=events&origin=agent&pid=102': 'gist.test',
  '?view=allowed': 'llm.test',
  '?view=upstream': 'wiki.test',
  '?view=runs': 'Narrow',
  '?view=compare': 'pypi.org',
  '?view=conversation&run=talk': 'Turn 2',
  '?view=requests&run=talk': 'LLM_KEY',
  '?event=1': 'To allow it',
};

describe.runIf(needs('chromium'))('every view passes axe and fits its window', () => {
  const open = useChromium();

  test.each([
    ['light', 1440],
    ['dark', 1440],
    ['light', 360],
  ] as const)('%s, %i pixels wide', { timeout: 180_000 }, async (colorScheme, width) => {
    const [{ url }, empty] = await Promise.all([admin({ dataDir: sampleStore(conversationStore()) }), admin()]);
    const options = { colorScheme, viewport: { width, height: 900 } };
    const check = async (page, loaded: string) => {
      await page.getByText(loaded).first().waitFor();
      expect.soft(await accessibilityFaults(page), page.url()).toEqual([]);
      expect.soft(await overflowing(page), page.url()).toEqual([]);
    };
    await check(await open(empty.url, options), 'No runs yet');
    const page = await open(url, options);
    for (const [query, loaded] of Object.entries(SCREENS)) {
      await page.goto(url + query);
      await check(page, loaded);
    }
  });
});
