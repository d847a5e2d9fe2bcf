// Real clients, given nothing but the proxy variables. The refused name exists and has a server, so it would be seen.
import { beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { useLab } from '../support/lab.ts';
import { needs } from '../support/needs.ts';
import { type Served, serve } from '../support/outgate.ts';
import { succeed } from '../support/process.ts';
import { npmSettings, serveRegistry } from '../support/registry.ts';
import { scratch } from '../support/scratch.ts';
import { HOST_V6 } from '../support/test-host.ts';
import { gitSite, proxyVariables, pythonIndex } from './sites.ts';

const python = (code: string) => `/usr/bin/python3 -c 'import sys, ${code}'`;
const URLLIB = python('urllib.request as web; print(web.urlopen(sys.argv[1]).read().decode())');
const HTTPX = python('httpx; print(httpx.get(sys.argv[1]).text)');
const PIP = '/usr/bin/python3 -m pip --disable-pip-version-check --no-cache-dir';

const CLIENTS = [
  { name: 'curl over HTTPS', script: 'curl -fsS https://$HOST/', channel: 'connect' },
  { name: 'curl over HTTP', script: 'curl -fsS http://$HOST/', channel: 'http' },
  { name: 'curl to an IPv6 server', script: 'curl -fsS https://$HOST/', channel: 'connect', host: 'six.test' },
  {
    name: 'curl over SOCKS5',
    script: 'curl -fsS --proxy socks5h://$PROXY https://$HOST/',
    channel: 'socks',
    refusal: /SOCKS5.*\(2\)/,
  },
  { name: 'BusyBox wget over HTTP', script: 'busybox wget -qO- http://$HOST/', channel: 'http' },
  { name: 'BusyBox wget over HTTPS', script: 'busybox wget -qO- https://$HOST/', channel: 'http' },
  { name: 'urllib over HTTPS', script: `${URLLIB} https://$HOST/`, channel: 'connect' },
  { name: 'urllib over HTTP', script: `${URLLIB} http://$HOST/`, channel: 'http' },
  { name: 'httpx', script: `${HTTPX} https://$HOST/`, channel: 'connect' },
  {
    name: 'git',
    script: 'git clone -q https://$HOST/repo.git && cat repo/README',
    channel: 'connect',
    host: 'git.test',
    success: /cloned/,
  },
  {
    name: 'npm',
    script: 'npm install --cache cache --registry https://$HOST/ @types/dns-packet && ls node_modules/@types',
    channel: 'connect',
    host: 'registry.test',
    success: /dns-packet/,
  },
  {
    name: 'pip',
    // Left to itself pip tries again five times, with pauses, whatever a proxy tells it.
    script: `${PIP} install --retries 1 --target . --index-url https://$HOST/simple sample`,
    channel: 'connect',
    host: 'index.test',
    success: /Successfully installed sample/,
  },
];

describe.runIf(needs('lab', 'curl', 'git', 'busybox', 'python3', 'pip', 'httpx'))('through the proxy', () => {
  const lab = useLab();
  let outgate: Served;
  let registry: string;

  const run = (script: string, HOST: string, login = '') =>
    lab.exec(['sh', '-c', script], {
      cwd: scratch(),
      env: { ...proxyVariables(login + outgate.proxy), ...npmSettings(registry), PROXY: outgate.proxy, HOST },
    });

  beforeAll(async () => {
    lab.host.site('web.test');
    lab.host.site('six.test', undefined, [HOST_V6]);
    lab.host.site('git.test', gitSite());
    lab.host.site('index.test', pythonIndex());
    lab.host.dns.set('*.refused.test', '198.51.100.66');
    registry = serveRegistry(lab.host);
    const policy = 'allow: [web.test, six.test, git.test, index.test, registry.test]';
    outgate = await serve([], { lab, policy, env: { NODE_EXTRA_CA_CERTS: lab.host.authority.file } });
  });
  beforeEach(() => lab.host.forget());

  describe.each(CLIENTS)('$name', ({ name, script, channel, host = 'web.test', success, refusal = /403/ }) => {
    test('works when allowed', async () => {
      expect(await succeed(run(script, host))).toMatch(success ?? `hello from ${host}`);
      await outgate.decision({ host, channel, verdict: 'allow' });
    });

    test('is told of a refusal, and not one packet leaves', async () => {
      const refused = `${name.replaceAll(' ', '-').toLowerCase()}.refused.test`;
      const { code, stderr } = await run(script, refused);
      expect(stderr).toMatch(refusal);
      expect(code).not.toBe(0);
      await outgate.decision({ host: refused, channel, verdict: 'deny', reason: 'unlisted' });
      expect(await lab.host.reached()).toEqual([]);
    });
  });

  test.each([
    ['curl', 'curl -sS https://$HOST/'],
    ['urllib', `${URLLIB} https://$HOST/`],
    ['wget', 'busybox wget -qO- http://$HOST/'],
    ['npm', 'npm view --registry https://$HOST/ yaml'],
    ['pip', `${PIP} download --retries 0 --index-url https://$HOST/simple sample`],
    // Unless told, git waits for a challenge, and there is none where no token is needed.
    ['git', 'git -c http.proxyAuthMethod=basic ls-remote https://$HOST/repo.git'],
  ])('%s declares its origin by the user name in the proxy address', async (name, script) => {
    const host = `declared-${name}.refused.test`;
    await run(script, host, 'agent:x@');
    expect(await outgate.decision({ host })).toMatchObject({ origin: 'agent' });
  });

  test('a refusal takes under 100 ms', async () => {
    // The best of twenty, which a loaded machine does not spoil and any deliberate wait would.
    const times = await run('curl -s -w "%{time_total}\\n" "https://$HOST/[1-20]"', 'quick.refused.test');
    expect(Math.min(...times.stdout.trim().split('\n').map(Number))).toBeLessThan(0.1);
  });

  test('a tunnel to an allowed name does not carry TLS for another', async () => {
    const { code } = await run('curl -sS --connect-to $HOST:443:web.test:443 https://$HOST/', 'other.refused.test');
    expect(code).not.toBe(0);
    await outgate.decision({ reason: 'sni-mismatch' });
    expect(lab.host.serverNames).toEqual([]);
  });
});
