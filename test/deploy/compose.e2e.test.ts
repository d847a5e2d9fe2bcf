import { chmodSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { CLIENT_V4, useLab } from '../support/lab.ts';
import { needs, program } from '../support/needs.ts';
import { jsonLines, succeed, until } from '../support/process.ts';
import { npmSettings, serveRegistry } from '../support/registry.ts';
import { HOST_V4, RESOLVER } from '../support/test-host.ts';
import { edit, freshCheckout, shipped } from './checkout.ts';
import { ENGINE_NEEDS, Engine, nodeRoot, rootWith } from './engine.ts';

const TOKEN = 'a-token-for-this-test-only';
const GATEWAY = '203.0.113.65';
const INSIDE = '203.0.113.66';
const OUTSIDE = '203.0.113.130';
const POLICY = 'deploy/compose/policy/outgate.yaml';
const BUILD_MS = 600_000;

const baseImages = (dockerfile: string) => shipped(dockerfile).match(/(?<=^FROM )\S+/gm);

describe.runIf(needs(...ENGINE_NEEDS, 'docker-compose', 'prometheus', 'curl', 'git'))('the Compose stack', () => {
  const lab = useLab();
  const engine = new Engine(lab);
  let checkout: string;
  const compose = (...args: string[]) =>
    engine.compose(['--profile', 'monitoring', ...args], { cwd: checkout, env: { OUTGATE_ADMIN_TOKEN: TOKEN } }).exited;
  const inAgent = (script: string) => engine.podman('exec', 'outgate-agent-1', 'bash', '-c', script);
  const inOutgate = (...argv: string[]) => engine.podman('exec', 'outgate-outgate-1', ...argv);
  const admin = (path: string) =>
    lab.fetch(`http://127.0.0.1:3129${path}`, { headers: { authorization: `Bearer ${TOKEN}` } });
  const events = async () => jsonLines(await succeed(inOutgate('outgate', 'events', '--json')));

  async function makeImages() {
    const settings = Object.entries(npmSettings(serveRegistry(lab.host))).map((pair) => `ENV ${pair.join('=')}`);
    await engine.import(
      nodeRoot({ 'etc/ca.pem': lab.host.authority.cert }),
      [...baseImages('Dockerfile'), ...baseImages('deploy/compose/example-agent/Dockerfile')],
      [...settings, 'ENV NODE_EXTRA_CA_CERTS=/etc/ca.pem', 'ENV CURL_CA_BUNDLE=/etc/ca.pem'],
    );
    // The stand-in for Debian has nftables already, and no package can be fetched.
    const debian = rootWith([program('nft')], { 'usr/bin/apt-get': '#!/bin/sh\n' });
    chmodSync(join(debian, 'usr/bin/apt-get'), 0o755);
    await engine.import(debian, baseImages('deploy/compose/firewall/Dockerfile'));
    const prometheus = rootWith([program('prometheus')]);
    mkdirSync(join(prometheus, 'prometheus'));
    chmodSync(join(prometheus, 'prometheus'), 0o777);
    await engine.import(
      prometheus,
      [parse(shipped('docker-compose.yml')).services.prometheus.image],
      ['USER 65534', 'WORKDIR /prometheus', 'CMD ["prometheus", "--config.file=/etc/prometheus/prometheus.yml"]'],
    );
    const { services } = JSON.parse(await succeed(compose('config', '--format', 'json')));
    for (const [name, { build, image = `docker.io/library/outgate-${name}` }] of Object.entries(services)) {
      if (build) await succeed(engine.podman('build', '--format=docker', '--network=host', '-t', image, build.context));
    }
  }

  async function up() {
    const starting = compose('up', '--detach', '--no-build', 'agent', 'prometheus');
    // Podman leaves the timing of health checks to systemd, which the lab does not run.
    const healthy = (name: string) => until(async () => (await engine.podman('healthcheck', 'run', name)).code === 0);
    await Promise.all([succeed(starting), healthy('outgate-outgate-1'), healthy('outgate-firewall-1')]);
  }

  beforeAll(async () => {
    checkout = freshCheckout();
    for (const file of ['docker-compose.yml', POLICY]) {
      edit(join(checkout, file), (text) => text.replaceAll('172.30.53.', '203.0.113.'));
    }
    for (const name of ['example.com', 'example.org', 'pypi.org', 'dns.google', 'added.test']) lab.host.site(name);
    await engine.start();
    await makeImages();
    await lab.host.forget();
    await up();
  }, BUILD_MS);
  afterAll(() => engine.stop());

  test('the example agent gets what is allowed, and nothing else arrives', async () => {
    await expect.poll(() => succeed(engine.podman('logs', 'outgate-agent-1'))).toContain('dns.google/resolve: 000');
    expect(lab.host.requests.map(({ host }) => host)).toContain('example.com');
    expect(lab.host.dns.names).toEqual(['example.com']);
    expect(await lab.host.reached()).toEqual([`tcp ${HOST_V4} 443`, `udp ${RESOLVER} 53`]);
  });

  test('the metrics tell the agent from its runtime', async () => {
    const counted = async (labels: string) =>
      (await (await admin('/metrics')).text()).match(new RegExp(`^outgate_decisions_total{.*${labels}.*} [1-9]`, 'm'));
    await until(() => counted('verdict="allow",origin="agent"'));
    expect(await counted('verdict="deny",origin="runtime",category="package-registry"')).not.toBeNull();
  });

  test('outgate is the resolver of the agent', async () => {
    await lab.host.forget();
    expect(await succeed(inAgent('nslookup -type=a example.com'))).toContain(HOST_V4);
    expect((await inAgent('nslookup -type=a unlisted.test')).stdout).toContain('NXDOMAIN');
    expect(lab.host.dns.names).not.toContain('unlisted.test');
  });

  test("the engine's resolver is no way out for a name", async () => {
    await lab.host.forget();
    expect((await inAgent(`nslookup -type=a leak.test ${GATEWAY}`)).stdout).toContain('NXDOMAIN');
    await expect.poll(events).toContainEqual(expect.objectContaining({ host: 'leak.test', verdict: 'deny' }));
    expect(lab.host.dns.names).not.toContain('leak.test');
  });

  test("the host's services are out of the agent's reach, though outgate's container reaches them", async () => {
    const listen = `http.createServer((_, reply) => reply.end('host')).listen(8099, () => console.log('ready'))`;
    await lab.spawn([process.execPath, '-e', listen]).waitFor(/ready/);
    const visit = `curl --noproxy '*' http://${GATEWAY}:8099/`;
    expect(await succeed(inOutgate('sh', '-c', visit))).toBe('host');
    expect((await inAgent(visit)).code).toBe(7);
    expect((await inAgent(`${visit} --interface eth0`)).code).toBe(7);
  });

  test.each([
    ['a direct connection', `curl --noproxy '*' http://${HOST_V4}:81/`],
    ['another resolver', `nslookup direct.test 198.51.100.53`],
    ['an unlisted name', 'curl -f http://unlisted.test:81/'],
    ['the admin port on its own network', `curl --noproxy '*' http://${INSIDE}:3129/healthz`],
    ['the admin port on the other network', `curl --noproxy '*' http://${OUTSIDE}:3129/healthz`],
    ['the admin port as if it were on its link', `curl --noproxy '*' --interface eth0 http://${OUTSIDE}:3129/healthz`],
    ['the admin port through the proxy', `curl -f http://${OUTSIDE}:3129/healthz`],
  ])('the agent cannot reach %s', async (_, script) => {
    await lab.host.forget();
    expect((await inAgent(script)).stderr).toMatch(/Couldn't connect|unreachable|error: 403/);
    expect((await lab.host.reached()).filter((packet) => /:?\b81$|\.53 53$/.test(packet))).toEqual([]);
  });

  test("a hook turns the runtime's own fetch for a tool into the agent's", async () => {
    const call = { hook_event_name: 'PreToolUse', tool_name: 'WebFetch', tool_input: { url: 'https://asked.test/' } };
    const [hook] = shipped('docs/deploy.md').match(/^curl .*outgate\.invalid.*$/m);
    await inAgent(
      `echo '${JSON.stringify(call)}' | ${hook.replace('172.30.53.', '203.0.113.')}; curl https://asked.test/`,
    );
    await expect.poll(events).toContainEqual(expect.objectContaining({ host: 'asked.test', origin: 'agent' }));
  });

  test("the dashboard is on the host's loopback alone, behind the token", async () => {
    expect(await (await admin('/')).text()).toContain('<script');
    expect((await lab.fetch('http://127.0.0.1:3129/')).status).toBe(401);
    await expect(lab.connect(3129, CLIENT_V4)).rejects.toThrow('ECONNREFUSED');
  });

  test('outgate runs without root, capabilities or a writable root', async () => {
    const status = await succeed(inOutgate('cat', '/proc/1/status'));
    expect(status).toMatch(/Uid:\s+10053\b.*CapBnd:\s+0+\n/s);
    expect(await succeed(inOutgate('cat', '/proc/mounts'))).toMatch(/^\S+ \/ \S+ ro,/m);
  });

  test('an edit of the policy on the host applies', async () => {
    await succeed(lab.exec(['sed', '-i', 's/- example.com/&\\n  - added.test/', join(checkout, POLICY)]));
    await expect.poll(async () => (await inAgent('curl https://added.test/')).stdout).toBe('hello from added.test\n');
  });

  test("the profile's Prometheus scrapes with the token and raises the example's alerts", async () => {
    const alerts = async () => (await (await lab.fetch('http://127.0.0.1:9090/api/v1/alerts')).json()).data.alerts;
    await expect
      .poll(async () => (await alerts()).map(({ labels }) => labels.alertname).sort(), { timeout: 55_000 })
      .toEqual(['OutgateEncryptedDns', 'OutgateRuntimeInstall']);
  });

  test('the store outlives the containers', { timeout: 120_000 }, async () => {
    const [{ run }] = await events();
    await succeed(compose('down'));
    await up();
    expect(await succeed(inOutgate('outgate', 'events', '--run', run))).toContain('pypi.org');
  });

  test("with the manual's step, TLS is inspected and the key is out of the agent's reach", {
    timeout: 180_000,
  }, async () => {
    await succeed(compose('down'));
    await succeed(engine.sh(shipped('docs/deploy.md').match(/^echo COMPOSE_FILE=.*/m)[0], checkout));
    await up();
    expect(await succeed(inAgent('curl -sS https://example.com/inside'))).toBe('hello from example.com\n');
    await expect.poll(events).toContainEqual(expect.objectContaining({ channel: 'https', path: '/inside' }));
    expect(await succeed(inAgent('curl -sS -H "Host: example.org" https://example.com/'))).not.toContain('hello');

    expect(await succeed(inOutgate('grep', '-rl', 'PRIVATE KEY', '/data'))).toContain('authority.pem');
    expect(await inAgent('grep -rl "PRIVATE KEY" /trust')).toMatchObject({ code: 1, stderr: '' });
    expect(await succeed(inAgent('cat /proc/mounts'))).not.toContain(' /data ');
  });
});
