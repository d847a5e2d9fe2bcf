// Measures the time from asking for the page to seeing its refusals, with a new server and an empty browser cache each time.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import type { Browser } from 'playwright-core';
import { startAdmin } from '../dashboard/server/admin.ts';
import { bigRunShapes, fillBigRun } from './big-run.ts';
import { launchChromium } from './browser.ts';
import { type Figure, median } from './figure.ts';
import { program } from './programs.ts';

const ROUNDS = 5;
const LOOPBACK = { address: '127.0.0.1', port: 0 };
/** Runs in the page, whose clock starts with the navigation. It stops at the frame after the one that draws the screen. */
const NOTE_FIRST_SCREEN = `window.firstScreen = new Promise(function look(resolve) {
  const isDrawn = document.querySelector('.refusals tbody tr') && document.querySelector('canvas');
  requestAnimationFrame(() => (isDrawn ? resolve(performance.now()) : look(resolve)));
})`;

async function secondsToFirstScreen(browser: Browser, dataDir: string): Promise<number> {
  const [admin, page] = await Promise.all([startAdmin({ listen: LOOPBACK, dataDir }), browser.newPage()]);
  try {
    await page.addInitScript(NOTE_FIRST_SCREEN);
    await page.goto(admin.url, { waitUntil: 'commit' });
    return Number(await page.evaluate('firstScreen')) / 1000;
  } finally {
    await Promise.all([page.close(), admin.close()]);
  }
}

/** The admin server shares its thread with the proxy. A search for what is not there reads every event. */
async function longestStall(dataDir: string): Promise<Figure> {
  const admin = await startAdmin({ listen: LOOPBACK, dataDir });
  const ask = async (path: string) => (await fetch(`${admin.url}api/runs${path}`)).text();
  await ask('');
  const delay = monitorEventLoopDelay({ resolution: 1 });
  const started = performance.now();
  delay.enable();
  await ask('/latest/events?search=absent');
  delay.disable();
  const detail = `the search took ${((performance.now() - started) / 1000).toFixed(2)} s`;
  await admin.close();
  return {
    name: "Longest pause of the proxy's thread in a search of a million events",
    value: delay.max / 1e6,
    unit: 'ms',
    detail,
  };
}

export async function measure(): Promise<Figure[]> {
  const browser = await launchChromium(program('chromium'));
  const folder = mkdtempSync(join(tmpdir(), 'outgate-bench-'));
  const figures: Figure[] = [];
  try {
    for (const [shape, options] of bigRunShapes()) {
      fillBigRun(folder, options);
      const times: number[] = [];
      while (times.length < ROUNDS) times.push(await secondsToFirstScreen(browser, folder));
      figures.push({
        name: `Dashboard's first screen over a million events, ${shape}`,
        value: median(times),
        unit: 's',
        target: { atMost: 1 },
        detail: `cold, the median of ${times.map((time) => time.toFixed(2)).join(', ')}`,
      });
    }
    return [...figures, await longestStall(folder)];
  } finally {
    await browser.close();
    rmSync(folder, { recursive: true, force: true });
  }
}
