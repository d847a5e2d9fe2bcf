// A real Squid, with a password, as the parent proxy. It knows names from a file that no resolver has.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { createServer as createTlsServer } from 'node:tls';
import { beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { AS_USER, CLIENT_V4, useLab } from '../support/lab.ts';
import { needs, program } from '../support/needs.ts';
import { type Served, serve } from '../support/outgate.ts';
import { exec, Running, succeed } from '../support/process.ts';
import { scratch } from '../support/scratch.ts';
import { HOST_V4, HOST_V6 } from '../support/test-host.ts';
import { gitSite, proxyVariables } from './sites.ts';

const PARENT = '198.51.100.3:8080';
const PASSWORD = 'p@ss:w%rd';
const POLICY = `allow: [.outside.test, inside.test, "${HOST_V6}"]`;

const SETTINGS = `
http_port ${PARENT}
visible_hostname parent.test
hosts_file hosts
dns_nameservers 127.0.0.1
pinger_enable off
pid_filename none
netdb_filename none
cache deny all
cache_log /dev/null
logformat short %un %rm %ru %>Hs
access_log stdio:access.log short
auth_param basic program /usr/lib/squid/basic_ncsa_auth passwords
acl known proxy_auth REQUIRED
acl barred dstdomain -n barred.outside.test
http_access deny barred
http_access allow known
http_access deny all`;

describe.runIf(needs('lab', 'squid', 'curl', 'git', 'busybox'))('behind Squid', () => {
  const lab = useLab();
  let folder: string;
  let squid: Running;
  let outgate: Served;

  const start = (password: string, args: string[] = [], parent = `http://${PARENT}`) =>
    serve(['--parent-proxy', parent, ...args], {
      lab,
      policy: POLICY,
      env: { OUTGATE_PARENT_PROXY_USER: 'corp', OUTGATE_PARENT_PROXY_PASSWORD: password },
    });
  const run = (script: string, via = outgate) =>
    lab.exec(['sh', '-c', script], { cwd: scratch(), env: { ...proxyVariables(via.proxy), PROXY: via.proxy } });
  const squidLog = () => readFileSync(join(folder, 'access.log'), 'utf8');

  beforeAll(async () => {
    folder = scratch({
      'squid.conf': SETTINGS,
      hosts: `${HOST_V4} web.outside.test git.outside.test barred.outside.test refused.test\n`,
      passwords: `corp:${await succeed(exec(['openssl', 'passwd', '-apr1', PASSWORD]))}`,
    });
    lab.host.site('inside.test');
    lab.host.site('git.outside.test', gitSite());
    lab.host.dns.script = ({ name }) => (name === 'inside.test' ? undefined : { flags: 3 });
    await lab.host.namespace.sh('mount -t tmpfs squid /dev/shm');
    const argv = ['env', '-C', folder, program('squid'), '-N', '-d1', '-f', 'squid.conf'];
    squid = new Running([...lab.host.namespace.enter, ...AS_USER, ...argv]);
    await squid.waitFor(/Accepting HTTP Socket connections/);
    outgate = await start(PASSWORD, ['--parent-bypass', 'inside.test']);
  });
  beforeEach(() => lab.host.forget());

  test.each([
    ['a tunnel', 'curl -fsS https://web.outside.test/', 'corp CONNECT web.outside.test:443 200'],
    ['plain HTTP', 'curl -fsS http://web.outside.test/a//b', 'corp GET http://web.outside.test/a//b 200'],
    ['SOCKS5', 'curl -fsS -x socks5h://$PROXY http://web.outside.test/', 'corp CONNECT web.outside.test:80 200'],
    ['HTTPS without a tunnel', 'busybox wget -qO- https://web.outside.test/', 'corp CONNECT web.outside.test:443'],
    ['an IPv6 address', `curl -fsS https://[${HOST_V6}]/`, `corp CONNECT [${HOST_V6}]:443 200`],
    ['git', 'git clone -q https://git.outside.test/repo.git', 'corp CONNECT git.outside.test:443 200'],
  ])('%s goes through the parent, which alone can resolve', async (_, script, logged) => {
    await succeed(run(script));
    await expect.poll(squidLog).toContain(logged);
    expect((await lab.host.reached()).filter((packet) => / (80|443)$/.test(packet))).toEqual([]);
    expect(lab.host.requests.filter(({ headers }) => 'proxy-authorization' in headers)).toEqual([]);
  });

  test('a name on the bypass list is dialled directly', async () => {
    expect(await succeed(run('curl -fsS https://inside.test/'))).toBe('hello from inside.test\n');
    expect(lab.host.connections).toMatchObject([{ port: 443, from: CLIENT_V4 }]);
    expect(squidLog()).not.toContain('inside.test');
  });

  test.each(['http', 'https'])(
    'outgate decides first: a refused %s request never gets to the parent',
    async (scheme) => {
      expect((await run(`curl -fsS ${scheme}://refused.test/`)).stderr).toContain('403');
      expect(await lab.host.reached()).toEqual([]);
      expect(squidLog()).not.toContain('refused.test');
    },
  );

  test("the parent's own refusal is upstream trouble, not outgate's policy", async () => {
    const { stderr } = await run('curl -v https://barred.outside.test/');
    expect(stderr).toMatch(/< HTTP\/1.1 502.*parent/i);
    await outgate.decision({ host: 'barred.outside.test', verdict: 'allow' });
  });

  test.each(['http', 'https'])('a wrong password is a 502 for %s, and is never shown', async (scheme) => {
    const mistaken = await start('not-the-password');
    const { stderr } = await run(`curl -v ${scheme}://web.outside.test/`, mistaken);
    expect(stderr).toMatch(/< HTTP\/1.1 502.*parent/i);
    const { stdout: log, stderr: notes } = await mistaken.stop();
    expect(log + notes + stderr).not.toContain('not-the-password');
  });

  test('an https parent carries tunnels and plain HTTP, and only if it proves its name', async () => {
    const [address, port] = PARENT.split(':');
    const front = createTlsServer(lab.host.authority.issue('127.0.0.1'), async (secured) => {
      pipeline(secured, await lab.connect(Number(port), address), secured, () => {});
    });
    const frontPort = await lab.listen(front);
    const behind = (host: string) => start(PASSWORD, [], `https://${host}:${frontPort}`);
    const [proven, misnamed] = [await behind('127.0.0.1'), await behind('localhost')];
    for (const scheme of ['http', 'https']) {
      const script = `curl -v ${scheme}://web.outside.test/`;
      expect(await succeed(run(script, proven))).toBe('hello from web.outside.test\n');
      expect((await run(script, misnamed)).stderr).toMatch(/< HTTP\/1.1 502.*TLS could not be established/);
    }
  });

  test('works where the resolver does not answer at all', async () => {
    await lab.host.udp(53, undefined, '198.51.100.4');
    const blind = await start(PASSWORD, ['--upstream-dns', '198.51.100.4']);
    expect(await succeed(run('curl -fsS https://web.outside.test/', blind))).toBe('hello from web.outside.test\n');
  });
});
