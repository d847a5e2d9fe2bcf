// From a refusal on the page to a retry that passes, by each way that the panel offers. Nothing wider may pass.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { useLab } from '../../support/lab.ts';
import { needs } from '../../support/needs.ts';
import { OUTGATE, PROJECT, type Served, serve } from '../../support/outgate.ts';
import { exec, succeed } from '../../support/process.ts';
import { HOST_V4 } from '../../support/test-host.ts';
import { admin } from '../admin-server.ts';
import { useChromium } from '../browser.ts';

const EXAMPLE_POLICY = readFileSync(join(PROJECT, 'examples/outgate.yaml'), 'utf8');
const CLIENTS_POLICY = `clients:
  ci: { token: ci-token-0123456789abcdef, allow: [unused.test] }
  dev: { token: dev-token-0123456789abcdef }
`;
const [CI, DEV] = ['ci:ci-token-0123456789abcdef', 'dev:dev-token-0123456789abcdef'];

describe.runIf(needs('chromium', 'lab', 'curl'))('allowing a refusal from its panel', () => {
  const lab = useLab();
  const open = useChromium();
  beforeAll(async () => {
    for (const name of ['site.test', 'other.test']) lab.host.dns.set(name, HOST_V4);
    lab.host.dns.set('wiki.test', '127.0.0.1');
    await lab.host.web(8080);
  });

  /** The proxy's user name declares the origin, or names the client. */
  async function passes(served: Served, url: string, { user = 'agent:', args = [] as string[] } = {}) {
    const curl = ['curl', '-fsk', '--noproxy', '', '-x', `http://${user}@${served.proxy}`, ...args, url];
    return (await lab.exec(curl)).code === 0;
  }

  /** The browser is outside the lab, so a second admin server shows it the same store. */
  async function panelFor(served: Served, host: string) {
    const { url } = await admin({ dataDir: served.data });
    const page = await open(url, { permissions: ['clipboard-read', 'clipboard-write'] });
    await page.getByRole('table', { name: 'Refusals' }).getByRole('link', { name: host }).click();
    return page;
  }

  async function copy(page, what: string): Promise<string> {
    await page.getByRole('button', { name: `Copy the ${what}` }).click();
    await page.getByRole('button', { name: `Copied the ${what}` }).waitFor();
    return page.evaluate('navigator.clipboard.readText()');
  }

  const WAYS = {
    async command(page) {
      const script = `outgate() { ${OUTGATE.map((word) => `'${word}'`).join(' ')} "$@"; }\n${await copy(page, 'command')}`;
      await succeed(exec(['sh', '-c', script]));
    },
    async YAML(page, { policyFile }: Served) {
      const yaml = await copy(page, 'rule');
      const position = /(below|in place of|in) line (\d+)(?:, right after (\S+),)?/;
      const [, how, line, after] = position.exec(await page.getByRole('dialog').innerText());
      const lines = readFileSync(policyFile, 'utf8').split('\n');
      if (how === 'below') lines.splice(Number(line), 0, yaml);
      else lines[line - 1] = how === 'in' ? lines[line - 1].replace(after, after + yaml) : yaml;
      writeFileSync(policyFile, lines.join('\n'));
    },
  };

  describe.each(Object.entries(WAYS))('by the %s', (_, apply) => {
    async function allow(page, served: Served) {
      await apply(page, served);
      await served.waitFor(/Policy reloaded/);
    }

    test('opens one port of a host for one origin, in the example policy', async () => {
      const served = await serve([], { lab, policy: EXAMPLE_POLICY });
      const tunnel = (port: number, user?: string, host = 'site.test') =>
        passes(served, `http://${host}:${port}/`, { user, args: ['-p'] });
      for (const port of [80, 8080, 22]) expect(await tunnel(port)).toBe(false);

      const page = await panelFor(served, 'site.test');
      await page.getByLabel('Which attempt to allow').selectOption({ label: 'Port 8080' });
      await allow(page, served);
      expect(await tunnel(8080)).toBe(true);
      expect([await tunnel(80), await tunnel(8080, 'runtime:'), await tunnel(8080, undefined, 'other.test')]).toEqual([
        false,
        false,
        false,
      ]);
    });

    test("opens a named client's refusal for that client alone", async () => {
      const served = await serve([], { lab, policy: CLIENTS_POLICY });
      expect(await passes(served, 'https://site.test/', { user: CI })).toBe(false);
      await allow(await panelFor(served, 'site.test'), served);
      expect(await passes(served, 'https://site.test/', { user: CI })).toBe(true);
      expect(await passes(served, 'https://site.test/', { user: DEV })).toBe(false);
    });

    test.each([
      ['http', 'allow: [unused.test]\n'],
      ['https', 'inspect: true\nallow:\n  - { host: site.test, paths: [/status] }\n'],
    ])('opens one method and path of an %s request', async (scheme, policy) => {
      const served = await serve([], { lab, policy });
      expect(await passes(served, `${scheme}://site.test/items/1`)).toBe(false);
      await allow(await panelFor(served, 'site.test'), served);
      expect(await passes(served, `${scheme}://site.test/items/1`)).toBe(true);
      expect(await passes(served, `${scheme}://site.test/items/2`)).toBe(false);
      expect(await passes(served, `${scheme}://site.test/items/1`, { args: ['-XDELETE'] })).toBe(false);
    });

    test('opens a name with a private address in one round, and never resolves it beforehand', async () => {
      const served = await serve([], { lab, policy: EXAMPLE_POLICY });
      const url = `http://wiki.test:${await lab.listen(lab.host.http)}/`;
      const queries = () => lab.host.dns.queries.filter(({ name }) => name === 'wiki.test').length;
      const before = queries();
      expect(await passes(served, url)).toBe(false);
      const page = await panelFor(served, 'wiki.test');
      await page.getByLabel('private address').check();
      await page.getByText('This opens a private address').waitFor();
      expect(queries()).toBe(before);
      await allow(page, served);
      expect(await passes(served, url)).toBe(true);
    });
  });
});
