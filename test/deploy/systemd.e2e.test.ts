// The units under a real systemd, which boots nothing else, in a container that borrows this machine's /usr.
import { chmodSync, cpSync, mkdirSync, readdirSync, readFileSync, realpathSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { USER, useLab } from '../support/lab.ts';
import { needs } from '../support/needs.ts';
import { OUTGATE, PROJECT } from '../support/outgate.ts';
import { jsonLines, succeed, until } from '../support/process.ts';
import { scratch } from '../support/scratch.ts';
import { HOST_V4, RESOLVER } from '../support/test-host.ts';
import { shipped } from './checkout.ts';
import { ENGINE_NEEDS, Engine } from './engine.ts';

const UNITS = join(PROJECT, 'deploy/systemd');
const AGENT = USER.name;

/** To be mounted where systemd looks for programs, as a global install would put them. */
function programFolder(links: Record<string, string>): string {
  const folder = scratch();
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(folder, name));
  return folder;
}

describe.runIf(needs('lab', 'systemd-analyze'))('systemd-analyze', () => {
  const lab = useLab();

  test('verifies every unit without a remark', async () => {
    const units = scratch({ 'outgate.service.d/packets.conf': shipped('deploy/systemd/record-packets.conf') });
    cpSync(UNITS, units, { recursive: true });
    await lab.client.sh('mount --bind "$1" /usr/local/sbin', programFolder({ outgate: OUTGATE[1] }));
    const names = readdirSync(UNITS).filter((name) => name.endsWith('.service'));
    const verify = ['systemd-analyze', 'verify', ...names.map((name) => join(units, name.replace('@', `@${AGENT}`)))];
    expect(await lab.exec(verify)).toMatchObject({ code: 0, stdout: '', stderr: '' });
  });
});

describe.runIf(needs(...ENGINE_NEEDS, 'systemd-analyze', 'curl', 'dig'))('under systemd', () => {
  const lab = useLab();
  const engine = new Engine(lab);
  const policy = 'allow: [allowed.test]\n';
  const root = scratch({
    'etc/passwd': `root:x:0:0::/root:/bin/sh\n${AGENT}:x:${USER.uid}:${USER.uid}::/home:/bin/sh\n`,
    'etc/group': `root:x:0:\n${AGENT}:x:${USER.uid}:\n`,
    'etc/resolv.conf': `nameserver ${RESOLVER}\n`,
    'etc/outgate/outgate.yaml': policy,
    [`etc/outgate/${AGENT}.yaml`]: policy,
    [`etc/outgate/${AGENT}.env`]: 'AGENT_COMMAND=sh /home/agent.sh\n',
    'home/agent.sh': `trap 'curl -sS http://allowed.test/; exit 0' TERM
      id -un; curl -sS http://refused.test/; echo ready; sleep 300 & wait`,
    'units/default.target': '[Unit]\nDescription=Nothing\n',
    'units/sysinit.target': '[Unit]\nDescription=Nothing\n',
    'units/service.d/log.conf': '[Service]\nStandardOutput=append:/log\n',
    log: '',
  });
  const machine = (script: string) => engine.podman('exec', 'machine', 'sh', '-ec', script);
  const asAgent = (script: string) => engine.podman('exec', '--user', AGENT, 'machine', 'sh', '-c', script);
  const log = () => readFileSync(join(root, 'log'), 'utf8');
  const logged = (fields: object) =>
    expect.poll(() => jsonLines(log()), { message: log() }).toContainEqual(expect.objectContaining(fields));

  async function restartServe(): Promise<void> {
    const starts = () => log().split('"msg":"listening"').length;
    const before = starts();
    await succeed(machine('systemctl daemon-reload; systemctl restart outgate'));
    await expect.poll(() => (starts() > before ? 'listening' : log())).toBe('listening');
  }

  beforeAll(async () => {
    lab.host.site('allowed.test');
    cpSync(UNITS, join(root, 'units'), { recursive: true });
    for (const name of ['bin', 'sbin', 'lib', 'lib64']) symlinkSync(`usr/${name}`, join(root, name));
    mkdirSync(join(root, 'var/tmp'), { recursive: true });
    chmodSync(join(root, 'home'), 0o777);
    await engine.start();
    // The checkout may lie below /tmp or a home folder, which the units hide.
    const borrowed = [
      '/usr:/usr',
      `${PROJECT}:/opt/outgate`,
      `${realpathSync(join(PROJECT, 'node_modules'))}:/opt/node_modules`,
      `${process.execPath}:/opt/node`,
      `${programFolder({ outgate: '/opt/outgate/dist/cli/main.js', node: '/opt/node' })}:/usr/local/sbin`,
    ];
    const flags = [
      ...borrowed.flatMap((mount) => ['--volume', `${mount}:ro`]),
      ...['--systemd=always', '--network=host'],
      ...['--cap-add=SYS_ADMIN,NET_ADMIN,SYS_PTRACE,DAC_READ_SEARCH,MKNOD', '--security-opt=seccomp=unconfined'],
      ...['--env=SYSTEMD_UNIT_PATH=/units', '--env=SYSTEMD_GENERATOR_PATH=/none'],
    ];
    // The kernel lets a sandbox mount /proc only where one is in full view, and the engine covers parts of its own.
    const boot = 'mkdir /run/proc && mount -t proc proc /run/proc && exec /lib/systemd/systemd';
    await succeed(engine.podman('run', '--detach', '--name=machine', ...flags, '--rootfs', root, 'sh', '-c', boot));
    await until(async () => (await machine('systemctl is-system-running')).code === 0);
  });
  afterAll(() => engine.stop());

  test('outgate.service has port 53 and process lookup, and no other capability', async () => {
    await restartServe();
    const status = await succeed(machine('cat /proc/$(systemctl show --value -p MainPID outgate)/status'));
    const [DAC_READ_SEARCH, NET_BIND_SERVICE, SYS_PTRACE] = [2, 10, 19];
    const granted = 2 ** DAC_READ_SEARCH + 2 ** NET_BIND_SERVICE + 2 ** SYS_PTRACE;
    expect(Number.parseInt(status.match(/CapBnd:\s*(\w+)/)[1], 16)).toBe(granted);
    expect(status).not.toMatch(/Uid:\s*0\b/);

    expect(await succeed(asAgent('dig +short @127.0.0.1 allowed.test'))).toBe(`${HOST_V4}\n`);
    expect(await succeed(asAgent('curl -x 127.0.0.1:3128 http://allowed.test/'))).toBe('hello from allowed.test\n');
    await logged({ channel: 'http', process: expect.objectContaining({ command: expect.stringContaining('curl') }) });
    await expect.poll(() => succeed(machine('outgate events --data /var/lib/outgate'))).toContain('allowed.test');
  });

  test('outgate.service is ready only once it listens, and fails to start where it cannot', async () => {
    const visit = 'curl -sS -x 127.0.0.1:3128 http://allowed.test/; dig +short +tries=1 @127.0.0.1 allowed.test';
    expect(await succeed(machine(`systemctl restart outgate; ${visit}`))).toBe(`hello from allowed.test\n${HOST_V4}\n`);

    await succeed(machine('echo OUTGATE_PROXY=198.51.100.99:3128 > /etc/outgate/serve.env'));
    expect((await machine('systemctl restart outgate')).code).toBe(1);
    await succeed(machine('rm /etc/outgate/serve.env; systemctl reset-failed outgate'));
  });

  test('a reload keeps the process and applies the policy', async () => {
    await restartServe();
    lab.host.site('added.test');
    const pid = await succeed(machine('systemctl show -p MainPID outgate'));
    await succeed(
      machine('echo "allow: [allowed.test, added.test]" > /etc/outgate/outgate.yaml; systemctl reload outgate'),
    );
    await expect.poll(() => succeed(asAgent('dig +short @127.0.0.1 added.test'))).toBe(`${HOST_V4}\n`);
    expect(await succeed(machine('systemctl show -p MainPID outgate'))).toBe(pid);
  });

  test('outgate-run@.service sandboxes the agent, which keeps its network while it stops', async () => {
    await succeed(machine(`systemctl start outgate-run@${AGENT}`));
    await expect.poll(log).toMatch(new RegExp(`^${AGENT}\n.*refused\\.test.*^ready\n`, 'ms'));
    await succeed(machine(`systemctl stop outgate-run@${AGENT}`));
    expect(log()).toMatch(/^ready\n.*^hello from allowed\.test/ms);
    expect(await succeed(machine(`systemctl show --value -p Result outgate-run@${AGENT}`))).toBe('success\n');
  });

  test('outgate-run@.service fails to start on a policy that does not load', async () => {
    await succeed(machine(`echo 'alow: []' > /etc/outgate/${AGENT}.yaml`));
    expect((await machine(`systemctl start outgate-run@${AGENT}`)).code).toBe(1);
  });

  test('outgate-firewall@.service pins the account, also while outgate is down', async () => {
    await succeed(machine('mkdir /units/outgate.service.d; cp /units/record-packets.conf /units/outgate.service.d/'));
    await restartServe();
    await succeed(machine(`systemctl start outgate-firewall@${AGENT}`));
    await lab.host.forget();
    expect((await asAgent(`curl http://${HOST_V4}/`)).code).toBe(7);
    await logged({ channel: 'packet', verdict: 'deny', address: HOST_V4, port: 80 });
    expect(await succeed(asAgent('dig refused.test'))).toContain('EDE: 15');

    await succeed(machine(`systemctl stop outgate outgate-firewall@${AGENT}`));
    expect((await asAgent(`curl http://${HOST_V4}/`)).code).toBe(7);
    expect(await lab.host.reached()).toEqual([]);
  });
});
