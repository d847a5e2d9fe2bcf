// A real API server judges the manifests. No kubelet runs: replicas.test.ts starts the pods' command itself.
import { generateKeyPairSync } from 'node:crypto';
import { cpSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { CLIENT_V4, useLab } from '../support/lab.ts';
import { needs, program } from '../support/needs.ts';
import { OUTGATE, PROJECT } from '../support/outgate.ts';
import { succeed } from '../support/process.ts';
import { scratch } from '../support/scratch.ts';
import { edit, shipped } from './checkout.ts';

describe.runIf(needs('lab', 'etcd', 'kube-apiserver', 'kubectl'))('the Kubernetes API server', () => {
  const lab = useLab();
  const manifests = scratch();
  const login = ['--server=https://127.0.0.1:6443', '--token=test'];
  const kubectl = (line: string) =>
    lab.exec([program('kubectl'), ...login, '--warnings-as-errors', ...line.split(' ')], { cwd: manifests });
  const get = async (what: string) => JSON.parse(await succeed(kubectl(`get -n agents -o json ${what}`)));

  beforeAll(async () => {
    cpSync(join(PROJECT, 'deploy/kubernetes'), manifests, { recursive: true });
    for (const file of ['service.yaml', 'example-agent.yaml']) {
      edit(join(manifests, file), (text) => text.replaceAll('10.96.0.', '198.51.100.'));
    }
    const cwd = scratch({
      ...lab.host.authority.issue('127.0.0.1'),
      accounts: generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ type: 'pkcs1', format: 'pem' }),
      tokens: 'test,test,1,system:masters\n',
    });
    const store = 'http://127.0.0.1:2379';
    lab.spawn([program('etcd'), `--listen-client-urls=${store}`, `--advertise-client-urls=${store}`], { cwd });
    const flags = `--etcd-servers=${store} --bind-address=127.0.0.1 --advertise-address=${CLIENT_V4}
      --tls-cert-file=cert --tls-private-key-file=key --cert-dir=. --token-auth-file=tokens
      --service-account-key-file=accounts --service-account-signing-key-file=accounts
      --service-account-issuer=https://cluster.test --service-cluster-ip-range=198.51.100.0/24`;
    const server = lab.spawn([program('kube-apiserver'), ...flags.split(/\s+/)], { cwd });
    await server.until(async () => (await kubectl('get --raw /readyz')).code === 0);
    await succeed(kubectl('create namespace agents'));
    await succeed(kubectl('create -n agents serviceaccount default'));
    await succeed(
      kubectl(
        'label namespace agents pod-security.kubernetes.io/enforce=restricted pod-security.kubernetes.io/warn=restricted',
      ),
    );
    await succeed(kubectl('apply -n agents --validate=strict -k .'));
    await succeed(kubectl('apply -n agents --validate=strict -f example-agent.yaml'));
  });

  test('accepts every manifest, strictly and under the restricted pod standard', async () => {
    const { items } = await get('configmap,deployment,service,networkpolicy,poddisruptionbudget,pod');
    expect(items.map(({ kind, metadata }) => `${kind} ${metadata.name}`)).toEqual([
      'ConfigMap outgate-policy',
      'Deployment outgate',
      'Service outgate',
      'Service outgate-admin',
      'NetworkPolicy outgate',
      'NetworkPolicy pinned-to-outgate',
      'PodDisruptionBudget outgate',
      'Pod example-agent',
    ]);
  });

  test('the agent is pinned to exactly the ports behind the Service, which leave out the admin port', async () => {
    const { metadata, spec: pod } = (await get('deployment outgate')).spec.template;
    const service = (await get('service outgate')).spec;
    const served = service.ports.map(({ targetPort }) =>
      pod.containers[0].ports.find(({ name }) => name === targetPort),
    );
    const pin = (await get('networkpolicy pinned-to-outgate')).spec;
    const [fromAgents] = (await get('networkpolicy outgate')).spec.ingress;
    const agent = await get('pod example-agent');

    expect(agent.metadata.labels).toMatchObject(pin.podSelector.matchLabels);
    expect(agent.spec.dnsConfig.nameservers).toEqual([service.clusterIP]);
    expect(service.selector).toEqual(metadata.labels);
    expect(pin.egress).toEqual([{ to: [{ podSelector: { matchLabels: metadata.labels } }], ports: fromAgents.ports }]);
    expect(fromAgents.from).toEqual([{ podSelector: pin.podSelector }]);
    expect(fromAgents.ports.map(({ protocol, port }) => `${protocol} ${port}`).sort()).toEqual(
      served.map(({ protocol, containerPort }) => `${protocol} ${containerPort}`).sort(),
    );
    expect(served.map(({ name }) => name)).not.toContain('admin');
  });

  test("the manual's steps turn inspection on, and give the key to outgate's pods alone", async () => {
    symlinkSync(join(PROJECT, 'deploy'), join(manifests, 'deploy'));
    const commands = `outgate() { ${OUTGATE.join(' ')} "$@"; }; kubectl() { ${program('kubectl')} ${login.join(' ')} -n agents "$@"; }`;
    const [steps] = shipped('docs/deploy.md').match(/^outgate env --ca-file[^`]+/m);
    await succeed(lab.exec(['sh', '-ec', `${commands}\n${steps}`], { cwd: manifests }));
    edit(join(manifests, 'kustomization.yaml'), (text) => text.replace('# components', 'components'));
    await succeed(kubectl('apply -n agents --validate=strict -k .'));

    const pod = (await get('deployment outgate')).spec.template.spec;
    const secret = await get(`secret ${pod.volumes.find(({ secret }) => secret).secret.secretName}`);
    expect(atob(secret.data['authority.pem'])).toContain('PRIVATE KEY');
    expect(pod.containers[0].env).toContainEqual({ name: 'OUTGATE_INSPECT', value: 'true' });

    const agent = (await get('pod example-agent')).spec;
    expect(agent.volumes.map(Object.keys)).toEqual([['configMap', 'name']]);
    const bundles = await get(`configmap ${agent.volumes[0].configMap.name}`);
    const variables = await get(`configmap ${agent.containers[0].envFrom[0].configMapRef.name}`);
    expect(JSON.stringify(bundles)).not.toContain('PRIVATE KEY');
    expect(bundles.data[variables.data.SSL_CERT_FILE.replace('/trust/', '')]).toContain('BEGIN CERTIFICATE');
  });
});
