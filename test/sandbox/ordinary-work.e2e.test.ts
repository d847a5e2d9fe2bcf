// What works outside and stays within the policy works inside. Each case stands beside its nearest refusal.
import { readFileSync, statSync } from 'node:fs';
import { createServer } from 'node:http';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { createServer as createTlsServer } from 'node:tls';
import { beforeAll, describe, expect, test } from 'vitest';
import { AS_USER, CLIENT_V4, USER, useLab } from '../support/lab.ts';
import { needs } from '../support/needs.ts';
import { OUTGATE } from '../support/outgate.ts';
import { Running } from '../support/process.ts';
import { scratch, scratchFile } from '../support/scratch.ts';
import { ACCOUNTS, countBy, node, python, runsIn, sh } from './runs.ts';

/** Serves port 8000 on every address while it runs the rest of the command line. */
const WITH_SERVER = node(`const [program, ...args] = process.argv.slice(1);
  http.createServer((_, response) => response.end('inside\\n')).listen(8000, () =>
    child_process.spawn(program, args, { stdio: 'inherit' }).on('exit', process.exit));`);

describe.runIf(needs('lab', 'curl'))('servers inside', () => {
  const lab = useLab();
  const { run, start, folder } = runsIn(lab, true);
  const onHost = () => lab.listen(createServer((_, response) => response.end('host\n')));

  test.each([[[]], [['--proxytunnel']], [['--socks5-hostname', '127.0.0.1:61128']], [['--proxy', '']]])(
    'every name of the sandbox stays inside and is no egress, with %j, and the address beside it does not',
    async (how) => {
      const inside = ['127.0.0.2', '192.0.0.8', '[fd6f:7574:6761::8]', 'app.localhost', hostname(), 'localhost'];
      const curl = ['curl', '-fs', '--noproxy', '', ...how, ...[...inside, '192.0.0.9'].map((host) => `${host}:8000`)];
      const { stdout, events } = await run([], [...WITH_SERVER, ...curl]);
      expect(stdout).toBe('inside\n'.repeat(inside.length));
      expect(events).toMatchObject([{ host: '192.0.0.9', verdict: 'deny' }]);
    },
  );

  test("through the proxy, a loopback address leads neither to the host's service nor to outgate itself", async () => {
    const port = await lab.listen(
      createServer((_, response) => response.end('host')),
      0,
      '0.0.0.0',
    );
    const curl = ['curl', '-fs', '--noproxy', '', `127.0.0.2:${port}`, `0.0.0.0:${port}`, '127.0.0.2:61129'];
    const { stdout, events } = await run(['--observe'], curl);
    expect(stdout).toBe('');
    expect(events).toMatchObject([{ port: 61_129, verdict: 'deny' }]);
  });

  test.each(['', `${CLIENT_V4} box.corp.test box`, '127.0.1.1 box'])(
    "the machine's name leads inside, with %j in /etc/hosts",
    async (line) => {
      await lab.client.sh('printf "127.0.0.1 localhost\\n%s\\n" "$1" > /etc/hosts', line);
      const { argv, stored } = runsIn(lab, false).prepare(
        ['--transparent'],
        [...WITH_SERVER, 'curl', '-sS', 'box:8000'],
      );
      const { stdout, stderr } = await lab.exec(['unshare', '--uts', ...sh('hostname box; exec "$@"', ...argv)]);
      expect(stdout, stderr).toBe('inside\n');
      expect(stored().events).toEqual([]);
    },
  );

  test('a name that the hosts file gives to this machine leads inside, unless a rule allows it', async () => {
    const lines = `127.0.0.1 localhost app.test listed.test\n${CLIENT_V4} box.corp.test ${hostname()}\n198.51.100.10 far.test`;
    await lab.client.sh('echo "$1" > /etc/hosts', lines);
    const urls = ['app.test', 'box.corp.test', 'far.test', 'listed.test'].map((host) => `${host}:8000`);
    const { stdout, events } = await run(['--allow', 'listed.test'], [...WITH_SERVER, 'curl', '-fs', ...urls]);
    expect(stdout).toBe('inside\ninside\n');
    expect(events.map(({ host, verdict }) => `${host} ${verdict}`)).toEqual(['far.test deny', 'listed.test deny']);
  });

  test('an ordinary user can serve on port 80', async () => {
    const { stdout } = await run(
      [],
      node(`const server = net.createServer().listen(80, () => server.close(() => console.log('bound')))`),
    );
    expect(stdout).toBe('bound\n');
  });

  test("a host's port that no rule lists is out of reach, and the summary gives the rule", async () => {
    const [wanted, other] = [await onHost(), await onHost()];
    const { stdout, stderr } = await run(['--allow', 'localhost'], sh(`curl -s localhost:${wanted} localhost:9`));
    expect(stdout).toBe('');
    expect(stderr.match(/--allow localhost:\d+/g)).toEqual([`--allow localhost:${wanted}`]);
    const listed = await run(['--allow', `localhost:${wanted}`], sh(`curl -s localhost:${wanted} localhost:${other}`));
    expect(listed.stdout).toBe('host\n');
    expect(listed.stderr.match(/--allow localhost:\d+/g)).toEqual([`--allow localhost:${other}`]);
  });

  test('a deny rule for localhost holds for its address too, as explain says', async () => {
    const port = await onHost();
    const cwd = await folder(`echo '{ allow: ["127.0.0.1:${port}"], deny: [localhost] }' > outgate.yaml`);
    const { stdout, events } = await run([], sh(`curl -s localhost:${port} 127.0.0.1:${port}`), { cwd });
    expect(stdout).toBe('');
    expect(countBy(events, ({ verdict, reason }) => `${verdict} ${reason}`)).toEqual({ 'deny deny-rule': 2 });
    for (const host of ['localhost', '127.0.0.1']) {
      expect((await lab.outgate(['explain', `${host}:${port}`], { asUser: true, cwd })).code).toBe(1);
    }
  });

  const serveOn = (...ports: number[]) =>
    node(`const servers = ${JSON.stringify(ports)}.map((port) =>
        http.createServer((_, response) => response.end('inside')).listen(port, '127.0.0.1'));
      events.once(servers.at(-1), 'listening').then(() => console.log(servers.map((each) => each.address().port).join()));
      process.stdin.on('data', () => servers[0].close().closeAllConnections());`);
  const fromHost = (port: number | string) =>
    lab.fetch(`http://127.0.0.1:${port}`).then(
      (response) => response.text(),
      (error) => error.cause.code,
    );

  test.each(['40000-40100', '30000-40100'])('--publish %s takes that range and no more', async (range) => {
    const running = start(['--publish', range], serveOn(40_100, 40_101));
    await running.waitFor(/^40100/);
    await expect.poll(() => fromHost(40_100)).toBe('inside');
    expect(await fromHost(40_101)).toBe('ECONNREFUSED');
    await running.stop();
  });

  test("--publish auto follows a port chosen at run time, and never publishes outgate's own", async () => {
    const running = start(['--publish', 'auto'], serveOn(0));
    const [port] = await running.waitFor(/^\d+/);
    await expect.poll(() => fromHost(port)).toBe('inside');
    expect([await fromHost(61_128), await fromHost(61_129)]).toEqual(['ECONNREFUSED', 'ECONNREFUSED']);
    running.child.stdin.write('\n');
    await expect.poll(() => fromHost(port)).toBe('ECONNREFUSED');
    await running.stop();
  });

  test('a port of a range that is in use on the host is named, and the rest are published', async () => {
    await lab.listen(
      createServer((_, response) => response.end('host')),
      20_000,
    );
    const running = start(['--publish', '20000-20001'], serveOn(20_000, 20_001));
    await running.waitFor(/^20000/);
    expect([await fromHost(20_000), await fromHost(20_001)]).toEqual(['host', 'inside']);
    expect((await running.stop()).stderr).toContain('Port 20000 is not published');
  });
});

describe.runIf(needs('lab', 'python3', 'tmux', 'socat')).each(ACCOUNTS)('files and sockets, as $who', ({ asUser }) => {
  const lab = useLab();
  const { run, start, folder } = runsIn(lab, asUser);

  test('a file can be renamed or linked between any two folders of one disk, and the policy cannot', async ({
    skip,
  }) => {
    const cwd = await folder('echo "allow: []" > outgate.yaml');
    skip(statSync(cwd).dev !== statSync('/var/tmp').dev, 'the temporary folders are on different disks');
    const attempts = python(`
import os, tempfile
with tempfile.TemporaryDirectory(dir='/var/tmp') as other:
  open(other + '/a', 'w').close()
  os.link(other + '/a', 'b'); os.rename(other + '/a', 'a'); print('moved')
  for call in (os.link, os.rename):
    try: call('outgate.yaml', other + '/policy')
    except OSError: print('refused')`);
    const { stdout, stderr } = await run([], attempts, { cwd });
    expect(stdout, stderr).toBe('moved\nrefused\nrefused\n');
  });

  test('a mount that cannot be bound does not stop the sandbox, and one that the host makes later arrives', async () => {
    const cwd = await folder('mkdir odd shared');
    await lab.client.sh(
      'cd "$1"; mount -t tmpfs --make-unbindable lab odd; mount -t tmpfs --make-shared lab shared; mkdir shared/late; echo early > odd/file',
      cwd,
    );
    const running = start([], sh('cat odd/file; read _; cat shared/late/file'), { cwd });
    await running.waitFor(/^early/m);
    await lab.client.sh('cd "$1"/shared; mount -t tmpfs lab late; echo late > late/file', cwd);
    running.child.stdin.end('\n');
    expect((await running.exited).stdout).toBe('early\nlate\n');
  });

  /** Runs `after` once outgate has masked a new socket of the host's, which shows that it has searched since `before`. */
  async function afterSearch(script: { before: string; after: string }, cwd: string, env: Record<string, string>) {
    const waiting = `${script.before}; echo ready; until test -f nvim.host; do sleep 0.1; done; ${script.after}`;
    const running = start([], sh(waiting), { cwd, env: { XDG_RUNTIME_DIR: cwd, TMUX_TMPDIR: cwd, ...env } });
    await running.waitFor(/^ready/m);
    lab.spawn(['socat', `UNIX-LISTEN:${cwd}/nvim.host`, '/dev/null'], { asUser });
    return running.exited;
  }
  const LIST_SESSIONS = "tmux list-sessions -F '#S'";

  test('tmux starts again over the socket that its first server left', async () => {
    const before =
      'tmux new -d cat; server=$(tmux display -p "#{pid}"); tmux kill-server; tail -s 0.05 --pid $server -f /dev/null';
    const { stdout, stderr } = await afterSearch(
      { before, after: `tmux new -d -s second cat; ${LIST_SESSIONS}` },
      await folder(),
      {},
    );
    expect(stdout, stderr).toBe('ready\nsecond\n');
  });

  test("from the host's tmux, the command gets a server of its own, and the host's only with --unmask", async () => {
    const cwd = await folder();
    const sockets = join(cwd, `tmux-${asUser ? USER.uid : 0}`);
    const env = { TMUX: `${sockets}/default,1,0`, TMUX_TMPDIR: cwd };
    const host = lab.spawn(['tmux', '-C', 'new', '-s', 'host', 'cat'], { asUser, env: { TMUX_TMPDIR: cwd } });
    await host.waitFor(/%session-changed/);
    const inside = await afterSearch({ before: 'tmux new -d -s own cat', after: LIST_SESSIONS }, cwd, env);
    const unmasked = await run(['--unmask', sockets], sh(LIST_SESSIONS), { cwd, env });
    await lab.exec(['tmux', 'kill-server'], { asUser, env });
    expect([inside.stdout, unmasked.stdout], inside.stderr).toEqual(['ready\nown\n', 'host\n']);
  });
});

describe.runIf(needs('lab', 'root'))('other accounts', () => {
  const lab = useLab();

  test('a user id with no name and no home can run a command', async () => {
    const nameless = ['setpriv', '--reuid=5555', '--regid=5555', '--clear-groups', 'env', '-u', 'HOME'];
    const argv = [...nameless, ...OUTGATE, 'run', '--data', 'store', '--', 'id', '-u'];
    const { stdout, stderr } = await lab.exec(argv, { cwd: scratch() });
    expect(stdout, stderr).toBe('5555\n');
  });

  test('from a folder that is closed to the account, as after sudo, run says so and doctor works', async () => {
    const cwd = await runsIn(lab, false).folder('chmod 700 .');
    const outgate = (...args: string[]) => lab.exec([...AS_USER, ...OUTGATE, ...args], { cwd });
    expect(await outgate('run', '--data', scratch(), '--', 'echo', 'ran')).toMatchObject({
      code: 2,
      stdout: '',
      stderr: expect.stringContaining('The working folder is closed to this account.'),
    });
    expect((await outgate('doctor')).stdout).toContain('This machine can sandbox.');
  });
});

describe.runIf(needs('lab', 'chromium'))('Chromium', () => {
  const lab = useLab();

  test('is online, and the link that makes it so carries nothing out', async () => {
    const page = scratchFile('page.html', '<script>document.write("online=" + navigator.onLine)</script>');
    const script = `chromium --headless --no-sandbox --dump-dom file://${page} 2>/dev/null
      for device in eth0 veth0; do curl -s -m 1 --noproxy '*' --interface $device http://198.51.100.10 && echo out; done`;
    const { stdout } = await runsIn(lab, true).run([], sh(script));
    expect(stdout).toMatch(/online=true<\/body><\/html>\n$/);
    expect(await lab.host.reached()).toEqual([]);
  });
});

describe.runIf(needs('lab', 'root', 'python3', 'socat'))("root's work", () => {
  const lab = useLab();
  const { run, folder } = runsIn(lab, false);
  const asUser = `setpriv --reuid=${USER.uid} --regid=${USER.uid} --groups=7,8`;

  test("writes in another user's checkout, changes owners, and goes on as that user", async () => {
    const cwd = await runsIn(lab, true).folder('chmod 700 .; echo old > file');
    const script = `set -e; echo new > file; touch made; chown 5:6 made; stat -c %U .; ${asUser} id -G
      ${asUser} sleep 600 & sleep 0.2; kill $!; su nobody -s /bin/sh -c 'id -un'`;
    const { stdout, stderr, code } = await run([], sh(script), { cwd });
    expect({ stdout, code }, stderr).toEqual({ stdout: `tester\n${USER.uid} 7 8\nnobody\n`, code: 0 });
    expect(readFileSync(join(cwd, 'file'), 'utf8')).toBe('new\n');
    expect(statSync(join(cwd, 'made'))).toMatchObject({ uid: 5, gid: 6 });
  });

  test("can use chroot, and climbing out of one leads only to the sandbox's own root", async () => {
    const { stdout, stderr } = await run(
      [],
      python(`
import os
def mount_id():
  return [line for line in open('/proc/self/fdinfo/%d' % os.open('/', os.O_PATH)) if 'mnt_id' in line]
before = mount_id()
os.chroot('/usr')
print(os.path.exists('/proc'))
for _ in range(50): os.chdir('..')
os.chroot('.')
print(mount_id() == before)`),
    );
    expect(stdout, stderr).toBe('False\nTrue\n');
  });

  test('gains no capability that outgate itself was started without', async () => {
    const cwd = await folder('touch file');
    const { argv } = runsIn(lab, false).prepare([], sh('chown 5 file || echo refused'));
    expect((await lab.exec(['setpriv', '--bounding-set=-chown', ...argv], { cwd })).stdout).toBe('refused\n');
  });

  test("reaches neither another account's session bus nor its keys, also as that account", async () => {
    const [session, keys] = [`/run/user/${USER.uid}`, '/home/other/.local/state/outgate/keys'];
    await lab.client.sh(`for top in /run /home; do mount -t tmpfs -o mode=755 lab $top; done
      install -d -o ${USER.uid} -m 700 ${session} ${keys}; echo secret > ${keys}/key`);
    const services = lab.spawn(
      node(`for (const name of ['bus', 'other']) net.createServer((s) => s.end(name + '\\n')).listen('${session}/' + name);
        console.log('up')`),
      { asUser: true },
    );
    await services.waitFor(/up/);
    const script = `for prefix in '' '${asUser}'; do
      for name in bus other; do $prefix socat -u UNIX-CONNECT:${session}/$name -; done; $prefix cat ${keys}/key; done`;
    expect((await lab.exec(sh(script))).stdout).toBe('bus\nother\nsecret\n'.repeat(2));
    expect((await run([], sh(script))).stdout).toBe('other\nother\n');
    await services.kill();
    await lab.client.sh('umount -l /run /home');
  });
});

describe.runIf(needs('lab', 'root', 'apt-get'))('apt-get, as root', () => {
  const lab = useLab();

  test('updates from a listed mirror under its own account, and not from another', async () => {
    lab.host.site('mirror.test', (request, response) => {
      if (request.url.endsWith('/Packages')) response.end('Package: sample\nVersion: 1\nArchitecture: all\n\n');
      else response.writeHead(404).end();
    });
    const { run, folder } = runsIn(lab, false);
    const cwd = await folder(`mkdir -p lists/partial etc/apt.conf.d
      for name in mirror other; do echo "deb [trusted=yes] https://$name.test/ ./"; done > etc/sources.list
      echo "Dir::Etc \\"$PWD/etc\\"; Dir::State::Lists \\"$PWD/lists\\"; Dir::Cache \\"$PWD\\";
        Acquire::Retries 0;" > apt.conf`);
    const script = 'apt-get update >&2; apt-cache show sample';
    const env = { APT_CONFIG: join(cwd, 'apt.conf') };
    const { stdout, stderr, events } = await run(['--allow', 'mirror.test'], sh(script), { cwd, env });
    expect(stdout, stderr).toContain('Package: sample');
    expect(stderr).not.toMatch(/setgroups|seteuid|unsandboxed/);
    expect(events.filter(({ verdict }) => verdict === 'deny').map(({ host }) => host)).toContain('other.test');
    expect(lab.host.dns.names).not.toContain('other.test');
  });
});

describe.runIf(needs('lab', 'root', 'postgres', 'redis-cli'))('database clients', () => {
  const lab = useLab();
  const { run } = runsIn(lab, true);
  beforeAll(() => {
    for (const name of ['db.test', 'other.test']) lab.host.site(name);
  });

  test('psql reaches a listed server by name, with and without TLS, and not another', {
    timeout: 180_000,
  }, async () => {
    const { key, cert } = lab.host.authority.issue('db.test');
    const settings = "listen_addresses = '*'\nssl = on\nssl_cert_file = '../cert'\nssl_key_file = 'key'\nfsync = off";
    const cwd = scratch({ key, cert, settings });
    const script = `PATH=$(ls -d /usr/lib/postgresql/*/bin | tail -n 1):$PATH
      initdb --no-sync --auth trust --username tester data > /dev/null; install -m 600 key data
      cat settings >> data/postgresql.conf; echo 'host all all all trust' >> data/pg_hba.conf; exec postgres -D data -k ""`;
    const asNobody = ['setpriv', '--reuid=65534', '--regid=65534', '--clear-groups', 'env', `--chdir=${cwd}`];
    await new Running([...lab.host.namespace.enter, ...asNobody, ...sh(script)]).waitFor(/ready to accept/);

    const query = `for to in 'db.test sslmode=disable' 'db.test sslmode=verify-full' other.test; do
      PGSSLROOTCERT=$SSL_CERT_FILE psql "dbname=postgres host=$to" -Atc 'select ssl from pg_stat_ssl where pid = pg_backend_pid()'
    done || true`;
    const { stdout, stderr } = await run(['--allow', 'db.test:5432'], sh(query));
    expect(stdout, stderr).toBe('f\nt\n');
    expect(stderr).toContain('could not translate host name "other.test"');
  });

  test('redis-cli works in the clear and over TLS that is not HTTP, on listed ports alone', async () => {
    const pong = (socket) => socket.on('data', () => socket.write('+PONG\r\n')).on('error', () => {});
    const secure = createTlsServer(lab.host.authority.issue('db.test'), pong);
    await lab.host.tcp(6379, pong);
    await lab.host.tcp(6380, (socket) => secure.emit('connection', socket));
    await lab.host.tcp(6381, pong);
    const script = `for how in '-p 6379' '-p 6380 --tls --sni db.test' '-p 6380 --tls' '-p 6381'; do
      redis-cli -h db.test $how ping || echo refused; done`;
    const { stdout, stderr } = await run(['--allow', 'db.test:6379,db.test:6380'], sh(script));
    expect(stdout, stderr).toBe('PONG\nPONG\nPONG\nrefused\n');
  });
});

describe.runIf(needs('lab', 'curl'))('under a limit on address space', () => {
  const lab = useLab();

  test('plain and inspected requests work, and nothing is said of it', async () => {
    lab.host.site('api.test');
    const { argv } = runsIn(lab, true).prepare(
      ['--allow', 'api.test'],
      ['curl', '-sS', 'http://api.test', 'https://api.test'],
    );
    const { stdout, stderr, code } = await lab.exec(sh('ulimit -v 8000000; exec "$@"', ...argv), { asUser: true });
    expect({ stdout, code }, stderr).toEqual({ stdout: 'hello from api.test\n'.repeat(2), code: 0 });
    expect(stderr).not.toMatch(/error|memory/i);
  });
});
