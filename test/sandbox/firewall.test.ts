import { expect, test } from 'vitest';
import { outgate } from '../support/outgate.ts';

test.each([
  [['--user', 'no-such-account'], 'There is no account'],
  [['--user', '4242; flush ruleset'], 'There is no account'],
  [['--user', '0'], 'Pinning root'],
  [['--user', '4242', '--dns', '198.51.100.2:53'], 'on loopback'],
  [[], '--user'],
])('firewall print %j is wrong usage', async (args, cause) => {
  const outcome = await outgate(['firewall', 'print', ...args]);
  expect(outcome).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining(cause) });
});
