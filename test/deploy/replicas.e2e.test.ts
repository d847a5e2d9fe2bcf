// Two replicas with the Deployment's own settings and a ConfigMap laid out as a kubelet does, under a real Prometheus.
import { renameSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { parse, parseAllDocuments, stringify } from 'yaml';
import { useLab } from '../support/lab.ts';
import { needs, program } from '../support/needs.ts';
import { OUTGATE } from '../support/outgate.ts';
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

  async function startReplica(pod: string, store: string): Promise<void> {
    await lab.client.sh('ip address add "$1" dev lo', pod);
    const settings = container.env.map(({ name, value }) => [
      name,
      value
        .replace('0.0.0.0', pod)
        .replace('/etc/outgate', configMap)
        .replace(/^\/data$/, store),
    ]);
    const env = { ...Object.fromEntries(settings), OUTGATE_ADMIN_TOKEN: TOKEN };
    await lab.spawn([...OUTGATE, ...container.args], { env }).waitFor(/"msg":"listening"/);
  }

  beforeAll(async () => {
    for (const name of ['example.com', 'added.test']) lab.host.site(name);
    publish(policy);
    symlinkSync('..data/outgate.yaml', join(configMap, 'outgate.yaml'));
    await Promise.all(PODS.map((pod, index) => startReplica(pod, stores[index])));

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
