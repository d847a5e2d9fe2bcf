import { createServer } from 'node:http';
import { afterEach, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { USER, useLab } from '../support/lab.ts';
import { needs } from '../support/needs.ts';
import { serve } from '../support/outgate.ts';
import { succeed } from '../support/process.ts';
import { scratchFile } from '../support/scratch.ts';
import { HOST_V4, HOST_V6 } from '../support/test-host.ts';
import { countBy, python, sh } from './runs.ts';

const STRAY = python(`
import socket
for _ in range(192):
    try: socket.socket(socket.AF_INET, socket.SOCK_DGRAM).sendto(b'x', ('${HOST_V4}', 443))
    except PermissionError: pass
for address in ['${HOST_V4}', '${HOST_V6}']:
    try: socket.create_connection((address, 443))
    except OSError as error: print(error.strerror)`);
const REFUSED = 'Connection refused\nConnection refused\n';

describe.runIf(needs('lab', 'root', 'curl', 'dig', 'python3'))('outgate firewall', () => {
  const lab = useLab();
  const firewall = (...args: string[]) => succeed(lab.outgate(['firewall', ...args, '--user', USER.name]));
  const asAgent = async (argv: string[]) => (await lab.exec(argv, { asUser: true })).stdout;
  const startServe = () => serve(['--allow', 'api.test', '--dns', '127.0.0.1:5300'], { lab });
  beforeAll(() => lab.host.site('api.test'));
  beforeEach(() => lab.host.forget());
  afterEach(() => firewall('remove'));

  test('with outgate down, the account reaches only loopback, and other accounts are untouched', async () => {
    const port = await lab.listen(createServer((_, response) => response.end('local')));
    await firewall('apply');
    expect(await asAgent(STRAY)).toBe(REFUSED);
    expect(await asAgent(sh('for at in "" @2001:db8::53 @::1; do dig $at +tries=1 api.test >&2; echo $?; done'))).toBe(
      '9\n9\n9\n',
    );
    expect(await asAgent(['curl', '-s', `http://127.0.0.1:${port}`])).toBe('local');
    expect(await lab.host.reached()).toEqual([]);
    expect(await succeed(lab.exec(['curl', '-s', 'https://api.test']))).toBe('hello from api.test\n');
  });

  test("the account's subordinate ids are pinned too, and the id after them is not", async () => {
    await lab.client.sh('mount --bind "$1" /etc/subuid', scratchFile('subuid', `${USER.name}:100000:10\n`));
    await firewall('apply');
    const curlAs = (uid: number) => lab.exec(['setpriv', `--reuid=${uid}`, 'curl', '-s', `http://${HOST_V4}`]);
    expect([(await curlAs(100_009)).code, (await curlAs(100_010)).code]).toEqual([7, 0]);
  });

  test('apply is what print shows, can be repeated, and remove leaves other rules as they were', async () => {
    const ruleset = () => lab.client.sh('nft list ruleset');
    await lab.client.sh('nft "table inet other { chain out { type filter hook output priority 0; accept; }; }"');
    const before = await ruleset();
    await firewall('apply');
    const applied = await ruleset();
    await firewall('apply');
    expect(await ruleset()).toBe(applied);
    expect(await asAgent(STRAY)).toBe(REFUSED);
    await firewall('remove');
    expect(await ruleset()).toBe(before);
    await lab.client.sh('printf %s "$1" | nft -f -', await firewall('print'));
    expect(await ruleset()).toBe(applied);
  });

  test.each(['serve', 'the firewall'])(
    'serve answers its DNS queries and records its packets, %s first',
    async (first) => {
      if (first !== 'serve') await firewall('apply');
      const served = await startServe();
      if (first === 'serve') await firewall('apply');

      const lookUps = 'dig +short api.test; dig +short +tcp @198.51.100.53 api.test; dig +short other.test';
      expect(await asAgent(sh(lookUps))).toBe(`${HOST_V4}\n${HOST_V4}\n`);
      expect(await asAgent(['curl', '-s', '-x', served.proxy, 'https://api.test'])).toBe('hello from api.test\n');
      expect(await asAgent(STRAY)).toBe(REFUSED);
      await served.stop();

      const packets = served.decisions().filter(({ channel }) => channel === 'packet');
      expect(countBy(packets, ({ verdict, protocol, host, port }) => `${verdict} ${protocol} ${host} ${port}`)).toEqual(
        {
          [`deny udp ${HOST_V4} 443`]: 192,
          [`deny tcp ${HOST_V4} 443`]: 1,
          [`deny tcp ${HOST_V6} 443`]: 1,
        },
      );
      expect(served.decisions().find(({ host }) => host === 'other.test')).toMatchObject({
        reason: 'unlisted',
        process: { command: expect.stringContaining('dig') },
      });
      expect(lab.host.dns.names).not.toContain('other.test');
    },
  );

  test('without root, apply says so and changes nothing', async () => {
    const outcome = await lab.outgate(['firewall', 'apply', '--user', USER.name], { asUser: true });
    expect(outcome).toMatchObject({ code: 2, stderr: expect.stringContaining('needs root') });
  });
});
