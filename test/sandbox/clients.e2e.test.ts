import { createServer } from 'node:http';
import { beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { useLab } from '../support/lab.ts';
import { needs } from '../support/needs.ts';
import { scratchFile } from '../support/scratch.ts';
import { HOST_V4, HOST_V6 } from '../support/test-host.ts';
import { ACCOUNTS, node, python, runsIn, sh } from './runs.ts';

const JAVA_CLIENT = `public class Get {
  public static void main(String[] urls) throws Exception {
    for (String url : urls) {
      try { System.out.write(new java.net.URL(url).openStream().readAllBytes()); }
      catch (java.io.IOException refused) { System.out.println(refused.getClass().getSimpleName()); }
    }
  }
}`;

const connections = (events) =>
  events
    .filter(({ channel }) => channel !== 'dns')
    .map(({ channel, verdict, reason, host, port }) => `${channel} ${verdict} ${reason} ${host}:${port}`);

describe.runIf(needs('lab', 'curl', 'java', 'ssh', 'httpx', 'python3', 'dig')).each(ACCOUNTS)(
  'real clients, as $who',
  ({ asUser }) => {
    const lab = useLab();
    const { run, start } = runsIn(lab, asUser);
    const allow = ['--allow', 'api.test'];
    beforeAll(async () => {
      lab.host.site('api.test');
      lab.host.site('six.test', undefined, [HOST_V6]);
      lab.host.site('other.test', undefined, ['198.51.100.20']);
      await lab.host.tcp(22, (socket) => socket.once('data', () => socket.end()).write('SSH-2.0-lab_banner\r\n'));
    });
    beforeEach(() => lab.host.forget());

    test("a request as the command's first act goes through the proxy", async () => {
      const { stdout, events } = await run(allow, ['curl', '-sS', 'https://api.test/', 'https://other.test/']);
      expect(stdout).toBe('hello from api.test\n');
      expect(connections(events)).toEqual([
        'connect allow listed api.test:443',
        'https allow listed api.test:443',
        'connect deny unlisted other.test:443',
      ]);
      expect(events[0].process.command).toContain('curl');
      expect(lab.host.dns.names).not.toContain('other.test');
    });

    test("Node's fetch ignores the proxy, is captured, and works over both families", async () => {
      const { stdout, events } = await run(
        [...allow, '--allow', 'six.test'],
        node(`(async () => {
          for (const url of ['https://api.test', 'http://api.test', 'https://six.test', 'https://other.test'])
            console.log(await fetch(url).then((r) => r.text(), (e) => e.cause.code));
        })()`),
      );
      expect(stdout).toBe('hello from api.test\n\nhello from api.test\n\nhello from six.test\n\nENOTFOUND\n');
      expect(connections(events)).toEqual([
        'tcp allow listed api.test:443',
        'https allow listed api.test:443',
        'tcp allow listed api.test:80',
        'tcp allow listed six.test:443',
        'https allow listed six.test:443',
      ]);
      expect(events.find(({ channel }) => channel === 'tcp').process.command).toContain('node');
    });

    test('Java is captured and works', async () => {
      const source = scratchFile('Get.java', JAVA_CLIENT);
      const java = ['java', '-XX:TieredStopAtLevel=1', source, 'http://api.test/', 'http://other.test/'];
      const { stdout, events } = await run(allow, java);
      expect(stdout).toBe('hello from api.test\nUnknownHostException\n');
      expect(connections(events)).toEqual(['tcp allow listed api.test:80']);
    });

    test("ssh is named by the stub's answer, and starts although root's files look like nobody's", async () => {
      await lab.client.sh('mount -t tmpfs -o mode=755 lab /etc/ssh; cd /etc/ssh; mkdir ssh_config.d');
      await lab.client.sh(`cd /etc/ssh; echo 'Include /etc/ssh/ssh_config.d/*.conf' > ssh_config
        echo 'BatchMode yes' > ssh_config.d/batch.conf`);
      const { stderr, events } = await run(['--allow', 'api.test:22'], ['ssh', '-v', 'api.test', 'true']);
      expect(stderr).toContain('remote software version lab_banner');
      expect(connections(events)).toEqual(['tcp allow listed api.test:22']);
    });

    test("httpx works, whatever proxy settings the caller had, and outgate's own are not passed on", async () => {
      const env = { ALL_PROXY: 'socks5://user:secret@127.0.0.1:1', no_proxy: '[::1]', OUTGATE_ADMIN_TOKEN: 'secret' };
      const script = 'import httpx, os; print(httpx.get("http://api.test").text, dict(os.environ))';
      const { stdout } = await run(allow, python(script), { env });
      expect(stdout).toContain('hello from api.test');
      expect(stdout).not.toMatch(/all_proxy|\[::1\]|secret/i);
    });

    test('--transparent sets no proxy variable, and curl still works', async () => {
      const script = 'env | grep -ci _proxy=; echo $OUTGATE_CONTROL; curl -sS https://api.test';
      const { stdout, events } = await run([...allow, '--transparent'], sh(script), { env: { https_proxy: 'x' } });
      expect(stdout).toMatch(/^0\nhttp:\/\/127.0.0.1:\d+\nhello from api.test\n$/);
      expect(connections(events)).toEqual(['tcp allow listed api.test:443', 'https allow listed api.test:443']);
    });

    test('an allowed name at another address, a bare address and port 853 are reset, and reach nothing', async () => {
      const script = `curl -s --resolve api.test:443:198.51.100.20 https://api.test; echo $?
        curl -s https://[2001:db8::20]; echo $?; curl -s https://198.51.100.53:853; echo $?`;
      const { stdout, events } = await run([...allow, '--transparent'], sh(script));
      expect(stdout).toBe('35\n35\n35\n');
      expect(connections(events)).toEqual([
        'tcp deny address-mismatch api.test:443',
        'tcp deny unlisted 2001:db8::20:443',
        'tcp deny encrypted-dns 198.51.100.53:853',
      ]);
      expect((await lab.host.reached()).filter((line) => !line.endsWith(' 53'))).toEqual([]);
    });

    test('two connections from one source port keep their own destinations and their process', async () => {
      const { events } = await run(
        [],
        python(`
import socket
sockets = [socket.socket() for _ in range(2)]
for s in sockets: s.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1); s.bind(('', 40000))
for n, s in enumerate(sockets): s.connect((f'198.51.100.{30 + n}', 5432))
for s in sockets:
    try: s.recv(1)
    except ConnectionResetError: pass`),
      );
      expect(events.map(({ host }) => host).sort()).toEqual(['198.51.100.30', '198.51.100.31']);
      for (const event of events) expect(event.process.command).toContain('python3');
    });

    test('DNS to another server is refused with the server and the name, and observe answers it from the stub', async () => {
      const script =
        'for how in @198.51.100.53 "+tcp @198.51.100.54" @2001:db8::53 @127.0.0.53; do dig $how api.test; done';
      const enforced = await run(allow, sh(script));
      expect(enforced.stdout.match(/(?<=status: )\w+/g)).toEqual(['NXDOMAIN', 'NXDOMAIN', 'NXDOMAIN', 'NOERROR']);
      expect(enforced.events.filter(({ verdict }) => verdict === 'deny')).toMatchObject(
        ['198.51.100.53', '198.51.100.54', '2001:db8::53'].map((address) => ({
          address,
          host: 'api.test',
          reason: 'outside-resolver',
        })),
      );
      const observed = await run([...allow, '--observe'], ['dig', '+short', '@198.51.100.53', 'api.test']);
      expect(observed.stdout).toBe(`${HOST_V4}\n`);
      expect(observed.events).toMatchObject([{ verdict: 'would-deny', reason: 'outside-resolver' }]);
      expect(await lab.host.reached()).toEqual(['udp 198.51.100.2 53']);
    });

    test("a server on localhost stays inside, and the host's is reached only when listed", async () => {
      const [listed, unlisted] = await Promise.all(
        [1, 2].map(() => lab.listen(createServer((_, response) => response.end('host')))),
      );
      const { stdout, events } = await run(
        ['--allow', `localhost:${listed}`],
        node(`require('http').createServer((_, r) => r.end('inside')).listen(3128, async () => {
          for (const at of ['localhost:3128', 'localhost:${listed}', '127.0.0.1:${listed}', '127.0.0.1:${unlisted}'])
            console.log(await fetch('http://' + at).then((r) => r.text(), (e) => e.cause.code));
          process.exit();
        })`),
      );
      expect(stdout).toBe('inside\nhost\nhost\nECONNREFUSED\n');
      expect(new Set(connections(events))).toEqual(new Set([`tcp allow listed localhost:${listed}`]));
    });

    test('--publish lets the host in, and --admin serves the live run out of reach of the command', async () => {
      const flags = ['--publish', '8080,8081', '--admin', '127.0.0.1:3129', '--allow', 'localhost:3129'];
      const running = start(
        flags,
        node(`const serve = (port, host) => require('http').createServer((_, r) => r.end(host)).listen(port, host);
          serve(8080, '127.0.0.1'); serve(8081, '::1');
          fetch('http://127.0.0.1:3129/healthz').then((r) => r.status, () => 'refused').then(console.log)`),
      );
      await running.until(() => running.stdout);
      expect(running.stdout).toBe('refused\n');
      expect(await (await lab.fetch('http://127.0.0.1:8080')).text()).toBe('127.0.0.1');
      expect(await (await lab.fetch('http://127.0.0.1:8081')).text()).toBe('::1');
      expect(await (await lab.fetch('http://127.0.0.1:3129/metrics')).text()).toContain('outgate_decisions_total');

      const second = await start(['--publish', '8080'], ['echo', 'ran']).exited;
      expect(second).toMatchObject({
        code: 2,
        stdout: '',
        stderr: expect.stringContaining('in use. Choose another with --publish'),
      });
      await running.stop();
    });

    test('concurrent runs keep their own policies and records', async () => {
      const both = ['curl', '-s', '--noproxy', '*', 'http://api.test', 'http://other.test'];
      const runs = await Promise.all(['api.test', 'other.test'].map((name) => run(['--allow', name], both)));
      expect(runs.map(({ stdout }) => stdout)).toEqual(['hello from api.test\n', 'hello from other.test\n']);
      expect(runs.map(({ events }) => connections(events))).toEqual([
        ['tcp allow listed api.test:80'],
        ['tcp allow listed other.test:80'],
      ]);
    });
  },
);
