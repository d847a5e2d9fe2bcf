// The browser runs inside the lab, and reaches the dashboard at an address that is not loopback.
import { describe, expect, test } from 'vitest';
import { CLIENT_V4, useLab } from '../../support/lab.ts';
import { needs } from '../../support/needs.ts';
import { OUTGATE } from '../../support/outgate.ts';
import { expectRows, useChromium } from '../browser.ts';
import { sampleStore } from '../sample-store.ts';

describe.runIf(needs('chromium', 'lab'))('the page off loopback', () => {
  const lab = useLab();
  const open = useChromium(lab);

  test('needs the token, and then works without the clipboard that plain HTTP is denied', async () => {
    const address = `${CLIENT_V4}:3129`;
    const argv = [...OUTGATE, 'dashboard', '--admin', address, '--data', sampleStore()];
    await lab.spawn(argv, { env: { OUTGATE_ADMIN_TOKEN: 'secret' } }).waitFor(/Dashboard: /);
    const signIn = (password: string) =>
      open(`http://${address}/?view=events&host=paste.test`, { httpCredentials: { username: 'anyone', password } });

    const refused = await signIn('wrong');
    expect(await refused.locator('body').innerText()).toContain('Send the admin token');

    const page = await signIn('secret');
    await expectRows(page, 'Events', ['paste.test:443', 'paste.test']);
    await page.getByRole('link', { name: 'paste.test:443' }).click();
    await page.getByRole('button', { name: 'Copy the command' }).click();
    await page.getByRole('button', { name: 'Selected the command' }).waitFor();
    expect(await page.evaluate('String(getSelection())')).toContain('outgate allow paste.test:443 --origin agent');
  });
});
