import { expect, test } from 'vitest';
import { subordinateIds } from '../../sandbox/network/firewall.ts';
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

test("an account's subordinate ids are its own ranges, by name or number", () => {
  const subuid = 'agent:100000:65536\nother:165536:65536\n4242:300000:1\r\nagent:5:0\n';
  expect(subordinateIds(subuid, ['4242', 'agent'])).toEqual(['100000-165535', '300000-300000']);
});
