import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { ProxyAgent, request as send } from 'undici';
import { describe, expect, onTestFinished, test } from 'vitest';
import { FakeDns } from '../../support/fake-dns.ts';
import { needs } from '../../support/needs.ts';
import { type Served, serve } from '../../support/outgate.ts';
import { until } from '../../support/process.ts';
import { expectRows, useChromium } from '../browser.ts';

async function refuse({ proxy }: Served, host: string): Promise<void> {
  const [response, socket] = await once(
    request(`http://${proxy}`, { method: 'CONNECT', path: `${host}:443` }).end(),
    'connect',
  );
  socket.destroy();
  expect(response.statusCode).toBe(403);
}

describe.runIf(needs('chromium'))('the page of a live run', () => {
  const open = useChromium();

  test('says how to connect, shows refusals as they happen, and follows a restart', async () => {
    const first = await serve();
    const page = await open(`http://${first.admin}/`);
    expect(await page.getByRole('region', { name: 'Nothing seen yet' }).innerText()).toContain(first.proxy);
    await refuse(first, 'before.test');
    await expectRows(page, 'Refusals', ['before.test']);

    await first.stop('SIGKILL');
    await page.getByRole('alert').getByText('Reconnecting').waitFor();
    expect(await page.getByText('Live', { exact: true }).count()).toBe(0);
    const second = await serve(['--admin', first.admin, '--data', first.data]);
    await page.getByRole('link', { name: `the run before, ${first.run}` }).waitFor();
    await refuse(second, 'after.test');
    await expectRows(page, 'Refusals', ['after.test']);
    expect(await page.getByText('Reconnecting').count()).toBe(0);
  });

  test('lists a real host that hangs, answers 503 or is down under Upstream, and not a healthy one', async () => {
    const site = createServer(({ headers }, response) => {
      if (headers.host.startsWith('hung')) site.emit('hanging');
      else response.writeHead(headers.host.startsWith('busy') ? 503 : 200).end('reply');
    });
    await once(site.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void site.close().closeAllConnections());
    const { port } = site.address();
    const names = ['healthy.test', 'busy.test', 'hung.test', 'hung-tunnel.test', 'gone.test'];
    const dns = await FakeDns.start(Object.fromEntries(names.slice(0, -1).map((name) => [name, '127.0.0.1'])));
    const policy = JSON.stringify({ allow: names.map((host) => ({ host, ports: [port], private: true })) });
    const served = await serve(['--upstream-dns', dns.endpoint], { policy });
    for (const name of names) {
      const stop = new AbortController();
      site.removeAllListeners('hanging').on('hanging', () => stop.abort());
      const dispatcher = new ProxyAgent({ uri: `http://${served.proxy}`, proxyTunnel: name.includes('tunnel') });
      await send(`http://${name}:${port}/`, { dispatcher, signal: stop.signal }).then(
        ({ body }) => body.dump(),
        String,
      );
      await dispatcher.destroy();
    }

    const page = await open(`http://${served.admin}/?view=upstream`);
    const rows = () => page.locator('td.main').allInnerTexts();
    await expect
      .poll(async () => (await rows()).map((row) => row.replace(/:\d+\s+/, ': ')).sort())
      .toEqual([
        'busy.test: The server answered 503',
        'gone.test: The name has no address',
        'hung-tunnel.test: Nothing came back while the client waited',
        'hung.test: Nothing came back while the client waited',
      ]);
  });

  test('shows a rejected policy edit, until the file is mended', async () => {
    const served = await serve([], { policy: 'allow: [one.test]\n' });
    const page = await open(`http://${served.admin}/`);
    await page.getByRole('region', { name: 'Nothing seen yet' }).waitFor();
    writeFileSync(served.policyFile, 'alow: [one.test]\n');
    const alert = page.getByRole('alert').getByText('The policy edit was rejected');
    await alert.waitFor();
    expect(await page.getByRole('alert').innerText()).toMatch(/outgate\.yaml:1.*alow/s);
    writeFileSync(served.policyFile, 'allow: [one.test]\n');
    await alert.waitFor({ state: 'detached' });
  });

  test('paused under a filter, shows everything up to the pause once the filter is cleared', async () => {
    const served = await serve();
    for (const host of ['one.test', 'two.test']) await refuse(served, host);
    await until(async () => (await (await served.fetch('/api/runs/latest/events')).json()).events?.length === 2);
    const page = await open(`http://${served.admin}/?view=events&host=one.test`);
    await page.getByRole('button', { name: 'Pause' }).click();
    await page.getByRole('button', { name: 'Resume' }).waitFor();
    await refuse(served, 'three.test');
    await until(async () => (await (await served.fetch('/api/runs/latest/events')).json()).events.length === 3);
    await page.getByRole('link', { name: 'Clear filters' }).click();
    await expectRows(page, 'Events', ['two.test:443', 'one.test:443']);
  });

  test('holds still while paused', async () => {
    const served = await serve();
    await refuse(served, 'one.test');
    const page = await open(`http://${served.admin}/?view=events`);
    await expectRows(page, 'Events', ['one.test:443']);
    await page.getByRole('button', { name: 'Pause' }).click();
    await page.getByRole('button', { name: 'Resume' }).waitFor();
    await refuse(served, 'two.test');
    await until(async () => (await (await served.fetch('/api/runs/latest/events')).json()).events.length === 2);
    await Promise.all([
      page.waitForResponse(/verdict=deny/),
      page.getByLabel('Filter by verdict').selectOption('deny'),
    ]);
    await page.waitForResponse(/api\/status$/);
    await expectRows(page, 'Events', ['one.test:443']);
    await page.getByRole('button', { name: 'Resume' }).click();
    await expectRows(page, 'Events', ['two.test:443', 'one.test:443']);
  });
});
