// Two replicas with the Deployment's own settings and a ConfigMap laid out as a kubelet does, under a real Prometheus.
import { renameSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { parseEnv } from 'node:util';
import { beforeAll, describe, expect, test } from 'vitest';
import { parse, parseAllDocuments, stringify } from 'yaml';
import { scriptedModel } from '../../examples/hermes-stand-in/model.mjs';
import { type Lab, useLab } from '../support/lab.ts';
import { needs, program } from '../support/needs.ts';
import { OUTGATE, PROJECT } from '../support/outgate.ts';
import { succeed, until } from '../support/process.ts';
import { scratch, scratchFile } from '../support/scratch.ts';
import { shipped } from './checkout.ts';

const TOKEN = 'a-token-for-this-test-only';
const PODS = ['203.0.113.11', '203.0.113.12'];
const [AGENT_PORT, RUNTIME_PORT] = [3130, 3131];

const [container] = parseAllDocuments(shipped('deploy/kubernetes/deployment.yaml'))[0].toJS().spec.template.spec
  .containers;
const policy = parse(shipped('deploy/kubernetes/policy.yaml')).data['outgate.yaml'].replace(
  /from: .*/,
  'from: [203.0.113.0/24]',
);
const alerts = parse(shipped('deploy/monitoring/alerts.yml')).groups.flatMap(({ rules }) => rules);
const panels = JSON.parse(shipped('deploy/monitoring/grafana/dashboards/outgate.json')).panels;

async function startReplica(lab: Lab, pod: string, configMap: string, store: string, more = {}) {
  await lab.client.sh('ip address add "$1" dev lo', pod);
  const settings = container.env.map(({ name, value }) => [
    name,
    value
      .replace('0.0.0.0', pod)
      .replace('/etc/outgate', configMap)
      .replace(/^\/data$/, store),
  ]);
  const env = { ...Object.fromEntries(settings), OUTGATE_ADMIN_TOKEN: TOKEN, ...more };
  const replica = lab.spawn([...OUTGATE, ...container.args], { env });
  await replica.waitFor(/"msg":"listening"/);
  return replica;
}

describe.runIf(needs('lab', 'prometheus', 'curl'))('two replicas', () => {
  const lab = useLab();
  const configMap = scratch();
  const stores = PODS.map(() => scratch());

  const visit = (pod: string, port: number, url: string) => lab.exec(['curl', '-fsS', '-x', `${pod}:${port}`, url]);
  async function query(expression: string) {
    const reply = await lab.fetch(`http://127.0.0.1:9090/api/v1/query?query=${encodeURIComponent(expression)}`);
    const { data, error } = await reply.json();
    if (error) throw new Error(error);
    return data.result.map(({ value }) => Number(value[1])).filter(Number.isFinite);
  }

  function publish(text: string): void {
    symlinkSync(scratch({ 'outgate.yaml': text }), join(configMap, '..data_tmp'));
    renameSync(join(configMap, '..data_tmp'), join(configMap, '..data'));
  }

  beforeAll(async () => {
    for (const name of ['example.com', 'added.test']) lab.host.site(name);
    publish(policy);
    symlinkSync('..data/outgate.yaml', join(configMap, 'outgate.yaml'));
    await Promise.all(PODS.map((pod, index) => startReplica(lab, pod, configMap, stores[index])));

    // Before the first scrape, as runtimes do.
    for (const pod of PODS) {
      await visit(pod, RUNTIME_PORT, 'https://pypi.org/');
      await visit(pod, RUNTIME_PORT, 'https://dns.google/');
    }

    const [job] = parse(shipped('docs/deploy.md').match(/^scrape_configs:[^`]+/m)[0]).scrape_configs;
    lab.host.dns.set(job.dns_sd_configs[0].names[0], ...PODS);
    job.authorization.credentials_file = scratchFile('token', TOKEN);
    const global = { scrape_interval: '1s', evaluation_interval: '1s' };
    const cwd = scratch({
      'alerts.yml': shipped('deploy/monitoring/alerts.yml'),
      'prometheus.yml': stringify({ global, rule_files: ['alerts.yml'], scrape_configs: [job] }),
    });
    await lab
      .spawn([program('prometheus'), '--web.listen-address=127.0.0.1:9090'], { cwd })
      .waitFor(/ready to receive/);
    await until(async () => (await query('sum(up)'))[0] === PODS.length);
  });

  test("pass the pods' probes without the token", async () => {
    const { path } = container.readinessProbe.httpGet;
    for (const pod of PODS) expect((await lab.fetch(`http://${pod}:3129${path}`)).status).toBe(200);
  });

  test('are summed by Prometheus', async () => {
    for (const pod of [...PODS, PODS[0]]) await succeed(visit(pod, AGENT_PORT, 'https://example.com/'));
    await expect.poll(() => query('sum(outgate_decisions_total{verdict="allow", origin="agent"})')).toEqual([3]);
  });

  test("both reload at each swap of the ConfigMap's symlink", async () => {
    const outcomes = () =>
      Promise.all(PODS.map(async (pod) => (await visit(pod, AGENT_PORT, 'http://added.test/')).code));
    publish(policy.replace('- example.com', '- added.test'));
    await expect.poll(outcomes).toEqual([0, 0]);
    publish(policy);
    await expect.poll(outcomes).toEqual([22, 22]);
  });

  const TRIGGERS = {
    OutgateRuntimeInstall: undefined,
    OutgateEncryptedDns: undefined,
    OutgatePolicyRejected: () => publish('alow: [example.com]'),
    OutgateEventsLost: async () => {
      rmSync(stores[0], { recursive: true });
      await visit(PODS[0], AGENT_PORT, 'http://lost.test/');
    },
  };

  test.each(alerts)('$alert fires', async ({ alert }) => {
    const firing = () => query(`count(ALERTS{alertname="${alert}", alertstate="firing"})`);
    expect(TRIGGERS).toHaveProperty(alert);
    if (TRIGGERS[alert]) {
      expect(await firing()).toEqual([]);
      await TRIGGERS[alert]();
    }
    await expect.poll(firing).toHaveLength(1);
  });

  test.each(alerts)('$alert also fires on a rise alone, as it must in an older process', async ({ alert, expr }) => {
    for (const url of ['https://pypi.org/', 'https://dns.google/']) await visit(PODS[1], AGENT_PORT, url);
    const inOldProcess = expr.replace('< 15 * 60', '< 0').replaceAll('origin="runtime"', 'origin="agent"');
    await expect.poll(() => query(inOldProcess), { message: alert }).not.toEqual([]);
  });

  test.each(panels)('the Grafana panel $title has data', async ({ targets, datasource }) => {
    const provided = parse(shipped('deploy/monitoring/grafana/datasources/prometheus.yml')).datasources;
    expect(provided).toMatchObject([datasource]);
    for (const { expr } of targets) {
      await expect.poll(() => query(expr.replaceAll('$__rate_interval', '5m'))).not.toEqual([]);
    }
  });
});

describe.runIf(needs('lab', 'curl', 'dig', 'pip'))('two inspecting replicas, which cannot see processes', () => {
  const lab = useLab();

  test("label a runtime's traffic by its conversation, and a query on the other replica as unknown", async () => {
    lab.host.site('llm.corp.test', scriptedModel);
    lab.host.site('docs.corp.test');
    const listed = policy.replace('- example.com', '- .corp.test\ncatalog: { model: [llm.corp.test] }');
    const [configMap, trust] = [scratch({ 'outgate.yaml': listed }), scratch()];
    const settings = {
      OUTGATE_INSPECT: 'true',
      OUTGATE_CA_FILE: join(scratch(), 'authority.pem'),
      OUTGATE_NO_PROCESS_LOOKUP: 'true',
    };
    await succeed(lab.exec([...OUTGATE, 'env', '--trust-dir', trust], { env: settings }));
    const replicas = await Promise.all(PODS.map((pod) => startReplica(lab, pod, configMap, scratch(), settings)));

    // The Service keeps the proxy's port on one replica, and may send DNS queries to the other.
    const proxy = `http://${PODS[0]}:3128`;
    const variables = parseEnv(shipped('deploy/trust.env').replaceAll('/trust/', `${trust}/`));
    const tools = [
      'curl -fsS https://docs.corp.test/',
      `dig -p 5300 @${PODS[1]} paste.elsewhere.test; curl https://paste.elsewhere.test/`,
    ];
    const runtime = [join(PROJECT, 'examples/hermes-stand-in/hermes.mjs'), 'gateway'];
    const env = { ...variables, HTTPS_PROXY: proxy, https_proxy: proxy, PIP_RETRIES: '0' };
    await succeed(lab.exec([...runtime, ...tools.flatMap((tool) => ['--tool', tool])], { env }));
    await Promise.all(replicas.map((replica) => replica.stop()));

    const labels = ({ lines }) => [
      ...new Set(lines.filter(({ msg }) => msg === 'decision').map(({ host, origin }) => `${host} ${origin}`)),
    ];
    expect(labels(replicas[0]).sort()).toEqual([
      'api.telegram.org runtime',
      'cloudflare-dns.com runtime',
      'dns.google runtime',
      'docs.corp.test agent',
      'llm.corp.test runtime',
      'paste.elsewhere.test agent',
      'pypi.org runtime',
    ]);
    expect(labels(replicas[1])).toEqual(['paste.elsewhere.test unknown']);
  });
});
