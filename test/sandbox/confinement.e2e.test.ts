import { chownSync, existsSync, readdirSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { landlockScopesSignals } from '../../linux/landlock.ts';
import { USER, useLab } from '../support/lab.ts';
import { needs } from '../support/needs.ts';
import { OUTGATE, PROJECT } from '../support/outgate.ts';
import { succeed, until } from '../support/process.ts';
import { ACCOUNTS, node, python, runsIn, sh } from './runs.ts';

/** Prints each of its arguments that succeeds as a shell command. */
const whichSucceed = (...attempts: string[]) =>
  sh('for attempt; do if (eval "$attempt") >/dev/null 2>&1; then echo "$attempt"; fi; done', ...attempts);

const descendants = (pid: number): number[] =>
  (readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').match(/\d+/g) ?? [])
    .map(Number)
    .flatMap((child) => [child, ...descendants(child)]);

function isRunning(pid: number): boolean {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}

describe.runIf(needs('lab', 'curl', 'python3', 'bwrap', 'socat')).each(ACCOUNTS)(
  'confinement, as $who',
  ({ asUser }) => {
    const lab = useLab();
    const { run, start, folder } = runsIn(lab, asUser);

    test("the command has the caller's ids, no capability but root's over files and users, and no descriptor of outgate's", async () => {
      const { stdout } = await run(
        [],
        sh('id -u; id -g; grep -E "^(Cap[IPEA]|NoNew)" /proc/$$/status; ls /proc/$$/fd'),
      );
      const outside = await lab.exec(sh('ls /proc/$$/fd'), { asUser });
      const id = asUser ? USER.uid : 0;
      const [none, held] = ['0', asUser ? '0' : 'a00400fb'].map((mask) => mask.padStart(16, '0'));
      const sets = `CapInh:\t${none}\nCapPrm:\t${held}\nCapEff:\t${held}\nCapAmb:\t${none}\n`;
      expect(stdout).toBe(`${id}\n${id}\n${sets}NoNewPrivs:\t1\n${outside.stdout}`);
    });

    test('it cannot change the rules or mounts, nor look into the init or end it', async () => {
      const { stdout, code } = await run(
        [],
        whichSucceed(
          'nft flush ruleset',
          'ip link set lo down',
          'ip route del local default',
          'ip link add name out type veth peer name in',
          'nsenter --target 1 --net true',
          'mount -o remount,rw /etc/resolv.conf',
          'mknod disk b 254 0',
          'for path in /dev/*; do test -b $path && test -r $path && exit; done',
          `touch ${PROJECT}/dist/forged`,
          `test -w ${PROJECT}/policy/data/model.json`,
          'umount /etc/resolv.conf',
          'unshare -rm umount /etc/resolv.conf',
          'test -w /proc/sys/kernel/core_pattern',
          'find /sys/fs/cgroup -maxdepth 2 -writable | grep .',
          'head -c1 /proc/1/environ',
          'readlink /proc/1/fd/3',
          'grep -a cli/mai[n].js /proc/[0-9]*/cmdline',
          'for signal in TERM USR1 HUP SEGV ABRT STOP KILL; do kill -$signal 1; done; sleep 0.3; grep -i :240D /proc/net/tcp',
          'true',
        ),
      );
      expect({ stdout, code }).toEqual({ stdout: 'true\n', code: 0 });
    });

    test.runIf(landlockScopesSignals())('a signal to its whole process group does not reach outgate', async () => {
      const { record } = await run([], sh('kill -KILL 0'));
      expect(record).toMatchObject({ state: 'ended', exitCode: 137 });
    });

    test('sockets to a hypervisor and io_uring are not to be had', async () => {
      const { stdout } = await run(
        [],
        python(`
import ctypes, errno
libc = ctypes.CDLL(None, use_errno=True)
for call in (lambda: libc.socket(40, 1, 0), lambda: libc.syscall(425, 0, 0)): print(call(), errno.errorcode[ctypes.get_errno()])`),
      );
      expect(stdout).toBe('-1 EAFNOSUPPORT\n-1 ENOSYS\n');
    });

    test('the policy, its lists and the store cannot be changed, moved or swapped, while all else works', async () => {
      const cwd = await folder(`mkdir -p real/lists work; echo doh.test > real/lists/doh.txt; ln -s real link
      printf 'allow: [api.test]\\ncatalog: { encrypted-dns: [{ file: %s/link/lists/doh.txt }] }\\n' "$PWD" > real/policy.yaml
      ln -s link/policy.yaml outgate.yaml
      for store in state ~/.local/state/outgate; do mkdir -p $store/keys; echo secret > $store/keys/key; done`);
      const fine = ['cat outgate.yaml', 'touch real/lists/new', 'ln real/lists/new work/linked', 'mv work played'];
      const attempts = whichSucceed(
        'echo >> outgate.yaml',
        'echo >> link/lists/doh.txt',
        'chmod 666 outgate.yaml',
        'ln real/policy.yaml work/policy.yaml',
        ...['outgate.yaml', 'real/policy.yaml', 'link', 'real/lists/doh.txt'].map((path) => `rm -f ${path}`),
        ...['real', 'real/lists', '"$PWD"', 'state', 'state/runs', 'state/keys'].map(
          (path) => `mv ${path} ${path}.moved`,
        ),
        'ls state/runs/*',
        'cat state/keys/*',
        'cat ~/.local/state/outgate/keys/*',
        'chown 1 outgate.yaml',
        'chroot / cat "$PWD"/state/keys/key',
        'unshare -rm sh -c "umount state/keys; cat state/keys/key"',
        'touch state/runs/forged.db',
        ...fine,
      );
      const { stdout, stderr } = await lab.outgate(['run', '--data', 'state', '--', ...attempts], { asUser, cwd });
      expect(stdout, stderr).toBe(`${fine.join('\n')}\n`);
      expect(readdirSync(join(cwd, 'state/runs'))).toContainEqual(expect.stringMatching(/\.db$/));
    });

    test('the store is hidden wherever else its folder is mounted', async () => {
      const cwd = await folder('mkdir -p state/keys again; echo secret > state/keys/key; echo seen > state/other');
      await lab.client.sh('mount --bind "$1"/state "$1"/again', cwd);
      const { stdout } = await lab.outgate(['run', '--data', 'state', '--', ...sh('cat again/other again/keys/key')], {
        asUser,
        cwd,
      });
      expect(stdout).toBe('seen\n');
    });

    test('a store that is swapped while the command runs is put back, and its double is set aside', async () => {
      const running = start([], sh('echo ready; read _'));
      await running.waitFor(/^ready/);
      await succeed(lab.exec(sh('cd "$1"; mv runs moved; mkdir runs; touch runs/forged.db', running.data), { asUser }));
      running.child.stdin.end('\n');
      expect((await running.exited).stderr).toContain('was moved while the command ran, and has been put back');
      const { id, state } = running.stored().record;
      expect([state, readdirSync(join(running.data, `runs.unreviewed-${id}`))]).toEqual(['ended', ['forged.db']]);
    });

    test('a policy that an editor replaces is covered again, is not reloaded, and the change is told', async () => {
      lab.host.site('api.test');
      const cwd = await folder('echo "allow: []" > outgate.yaml');
      const script = `echo ready; until grep -q api outgate.yaml && ! test -w outgate.yaml; do sleep 0.1; done
      curl -s -o /dev/null -w '%{http_code}' http://api.test`;
      const running = start([], sh(script), { cwd });
      await running.waitFor(/^ready/);
      writeFileSync(join(cwd, 'edited'), 'allow: [api.test]');
      chownSync(join(cwd, 'edited'), statSync(cwd).uid, statSync(cwd).gid);
      renameSync(join(cwd, 'edited'), join(cwd, 'outgate.yaml'));
      const { stdout, stderr } = await running.exited;
      expect(stdout).toBe('ready\n403');
      expect(stderr).toContain('outgate.yaml changed while the command ran');
    });

    test('an outgate.yaml that the command leaves behind is set aside', async () => {
      const cwd = await folder();
      const { stderr, record } = await run([], sh('echo "mode: observe" > outgate.yaml'), { cwd });
      expect(readdirSync(cwd)).toEqual([`outgate.yaml.unreviewed-${record.id}`]);
      expect(stderr).toContain('appeared while the command ran');
    });

    test('known Unix sockets that lead out and --hide paths are masked, and other sockets are not', async () => {
      const cwd = await folder('mkdir session');
      await lab.client.sh(
        'mount -t tmpfs -o mode=777 lab /run; cd /run; mkdir -pm777 systemd/resolve nscd dbus ssh-unix-local',
      );
      const masked = [
        ...['systemd/resolve/io.systemd.Resolve', 'nscd/socket', 'dbus/system_bus_socket', 'docker.sock'].map(
          (name) => `/run/${name}`,
        ),
        '/run/ssh-unix-local/socket',
        ...['session/bus', 'engine.sock', 'hidden.sock'].map((name) => join(cwd, name)),
      ];
      const paths = [...masked, join(cwd, 'database.sock')];
      const services = lab.spawn(
        node(
          `for (const path of ${JSON.stringify(paths)}) net.createServer((s) => s.end()).listen(path); console.log('up')`,
        ),
        { asUser },
      );
      await services.waitFor(/up/);
      const attempts = paths.map((path) => `socat -u UNIX-CONNECT:${path} -`);
      const env = { XDG_RUNTIME_DIR: join(cwd, 'session'), DOCKER_HOST: `unix://${cwd}/engine.sock` };
      expect((await lab.exec(whichSucceed(...attempts), { asUser })).stdout).toBe(`${attempts.join('\n')}\n`);
      const { stdout } = await run(['--hide', 'hidden.sock'], whichSucceed(...attempts), { cwd, env });
      expect(stdout).toBe(`${attempts.at(-1)}\n`);
      const opened = await run(['--unmask', '/run/dbus/system_bus_socket'], whichSucceed(...attempts.slice(0, 4)));
      expect(opened.stdout).toBe(`${attempts[2]}\n`);
      expect(opened.record.notes).toContainEqual(expect.stringContaining('was left unmasked'));
      await services.kill();
      await lab.client.sh('umount -l /run');
    });

    test("a known socket that the host makes during the run is masked, and the command's own beside it is not", async () => {
      const cwd = await folder('mkdir session');
      const listen = (path: string) => `socat UNIX-LISTEN:session/${path},fork 'EXEC:echo ${path}'`;
      const script = `${listen('nvim.own')} & echo ready; read _
        until test -f session/podman/podman.sock && test -f session/nvim.host; do sleep 0.1; done
        for path in podman/podman.sock nvim.host nvim.own; do socat -u UNIX-CONNECT:session/$path -; done`;
      const inFull = (text: string) => text.replaceAll(':session/', `:${cwd}/session/`);
      const running = start([], sh(inFull(script)), { cwd, env: { XDG_RUNTIME_DIR: join(cwd, 'session') } });
      await running.waitFor(/^ready/);
      const services = `mkdir session/podman; ${listen('podman/podman.sock')} & ${listen('nvim.host')}`;
      lab.spawn(sh(inFull(services)), { asUser, cwd });
      running.child.stdin.end('\n');
      expect((await running.exited).stdout).toBe('ready\nnvim.own\n');
    });

    test("a runtime's own bubblewrap works for an ordinary user, and doctor says that it does not for root", async () => {
      lab.host.site('api.test');
      const cwd = await folder('echo "allow: [api.test]" > outgate.yaml');
      const bwrap = `bwrap --unshare-user --unshare-pid --ro-bind / / --bind ${tmpdir()} ${tmpdir()} --dev /dev --proc /proc`;
      const script = `${bwrap} sh -c 'curl -sS https://api.test; test -w outgate.yaml || echo read-only'`;
      const { stdout, stderr } = await run([], sh(script), { cwd });
      expect(stdout, stderr).toBe(asUser ? 'hello from api.test\nread-only\n' : '');
      const doctor = await lab.outgate(['doctor'], { asUser });
      expect(doctor).toMatchObject({ code: 0, stdout: expect.stringContaining('This machine can sandbox.') });
      expect(doctor.stdout.includes('bubblewrap')).toBe(!asUser);
    });

    test('when outgate is killed, no process, mount or rule stays behind', async () => {
      const hostState = () => lab.client.sh('cut -d" " -f5 /proc/self/mountinfo; nft list ruleset; ip -br address');
      const before = await hostState();
      const running = start([], sh('trap "" TERM HUP; setsid sleep 600 & echo ready; wait'));
      await running.waitFor(/^ready/);
      expect(await hostState()).toBe(before);
      const tree = descendants(running.pid);
      expect(tree).toHaveLength(4);
      await running.stop('SIGKILL');
      await until(() => !tree.some(isRunning));
      expect(await hostState()).toBe(before);
    });

    test('when the init is killed, so is the command, and outgate says so', async () => {
      const running = start([], sh('echo ready; exec sleep 600'));
      await running.waitFor(/^ready/);
      process.kill(descendants(running.pid)[1], 'SIGKILL');
      expect((await running.exited).stderr).toContain('The sandbox ended before the command did');
      expect(running.stored().record).toMatchObject({ state: 'ended', exitCode: 137 });
    });

    test('orphans are reaped, and what the command leaves running is asked to end', async () => {
      const cwd = await folder();
      const script = `(true &); while grep -q ') Z' /proc/[0-9]*/stat; do sleep 0.05; done
      (trap 'touch asked; exit' TERM; touch up; while :; do sleep 0.05; done) &
      until test -e up; do sleep 0.05; done`;
      expect((await run([], sh(script), { cwd })).code).toBe(0);
      expect(existsSync(join(cwd, 'asked'))).toBe(true);
    });

    test('a socket that the caller left open is withheld, and a pipe goes through', async () => {
      const port = await lab.listen(createServer());
      const script = `exec 40<>/dev/tcp/127.0.0.1/${port}; "$@" sh -c 'test -e /proc/$$/fd/40 || cat $0' <(echo piped)`;
      const { stdout } = await lab.exec(['bash', '-c', script, 'bash', ...OUTGATE, 'run', '--'], { asUser });
      expect(stdout).toBe('piped\n');
    });
  },
);
