// Hosts that differ from the usual: their resolver files, their IPv6, and what they lack.
import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { SYSTEM_PATH } from '../../scripts/programs.mjs';
import { useLab } from '../support/lab.ts';
import { needs, program } from '../support/needs.ts';
import { OUTGATE } from '../support/outgate.ts';
import { scratch } from '../support/scratch.ts';
import { HOST_V4, RESOLVER } from '../support/test-host.ts';
import { ACCOUNTS, python, runsIn, sh } from './runs.ts';

/** A PATH on which one program is a script. */
function standIn(name: string, script: string) {
  const folder = scratch({ [name]: `#!/bin/sh\n${script}\n` });
  chmodSync(join(folder, name), 0o755);
  return [folder, ...SYSTEM_PATH].join(':');
}

const LOOK_UP = python(`
import socket, urllib.request
print(*{info[4][0] for info in socket.getaddrinfo('api.test', 80, flags=socket.AI_ADDRCONFIG)})
print(urllib.request.urlopen('http://api.test').read().decode(), end='')`);
const LOOKED_UP = `${HOST_V4}\nhello from api.test\n`;
const FLAGS = ['--allow', 'api.test', '--transparent', '--upstream-dns', RESOLVER];

describe.runIf(needs('lab', 'python3')).each(ACCOUNTS)('other machines, as $who', ({ asUser }) => {
  const lab = useLab();
  const { run, prepare } = runsIn(lab, asUser);
  beforeAll(() => lab.host.site('api.test'));
  const withPath = (path: string, argv: string[]) => lab.exec(['env', `PATH=${path}`, ...argv], { asUser });

  test('a kernel that refuses every IPv6 setting still sandboxes', async () => {
    const path = standIn('ip', `test "$1" = -6 && exit 2; exec ${program('ip')} "$@"`);
    expect((await withPath(path, prepare(FLAGS, LOOK_UP).argv)).stdout).toBe(LOOKED_UP);
  });

  test('IPv6 disabled on the host, and AI_ADDRCONFIG', async () => {
    await lab.client.sh('for at in all default; do echo 1 > /proc/sys/net/ipv6/conf/$at/disable_ipv6; done');
    expect((await run(FLAGS, LOOK_UP)).stdout).toBe(LOOKED_UP);
  });

  test.each([
    ['unshare', 'unshare: write failed /proc/self/uid_map: Operation not permitted', /namespaces/],
    ['nft', 'Error: Could not process rule: No such file or directory', /modprobe/],
  ])('where %s fails, run exits 125 with the cause and the fix, and starts nothing', async (name, said, fix) => {
    const path = standIn(name, `echo '${said}' >&2; exit 1`);
    const { code, stdout, stderr } = await withPath(path, prepare([], ['echo', 'ran']).argv);
    expect({ code, stdout }).toEqual({ code: 125, stdout: '' });
    expect(stderr).toContain(said);
    expect(stderr).toMatch(fix);
    expect(await withPath(path, [...OUTGATE, 'doctor'])).toMatchObject({ code: 1, stdout: expect.stringMatching(fix) });
  });

  test('without nft, run exits 125 with the line that installs it', async () => {
    await lab.client.sh('mount --bind /dev/null "$1"', program('nft'));
    const outcome = await lab.exec(prepare([], ['echo', 'ran']).argv, { asUser });
    await lab.client.sh('umount "$1"', program('nft'));
    expect(outcome).toMatchObject({ code: 125, stdout: '', stderr: expect.stringContaining('install nftables') });
  });

  test("resolv.conf as a link into systemd-resolved's folder, live or dangling, with no DNS in nsswitch", async () => {
    await lab.client.sh(`
      mount -t tmpfs -o mode=755 lab /run; mkdir -p /run/systemd/resolve /run/etc
      cp -P /etc/hosts /etc/passwd /etc/ld.so.cache /run/etc; cd /run/etc
      printf 'nameserver 127.0.0.53\\nsearch corp.test\\n' > /run/systemd/resolve/stub-resolv.conf
      ln -s ../run/systemd/resolve/stub-resolv.conf resolv.conf
      echo 'hosts: files resolve' > nsswitch.conf
      mount --bind /run/etc /etc`);
    const { stdout } = await run(FLAGS, sh('cat /etc/resolv.conf; "$@"', ...LOOK_UP));
    expect(stdout).toBe(`nameserver 127.0.0.1\nsearch corp.test\n${LOOKED_UP}`);
    expect(await lab.client.sh('cat /etc/resolv.conf')).toContain('127.0.0.53');

    await lab.client.sh('rm /run/systemd/resolve/stub-resolv.conf');
    expect((await run(FLAGS, LOOK_UP)).stdout).toBe(LOOKED_UP);
  });
});
