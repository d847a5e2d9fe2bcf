// The life of one `outgate run`: build, start, serve, and close the record.
import { resolve } from 'node:path';
import { now } from '../../core/clock.ts';
import { localUrl } from '../../core/endpoint.ts';
import { loadEverything } from '../../core/lazy.ts';
import { copyMasker } from '../../gate/secrets/copies.ts';
import { Vault } from '../../gate/secrets/vault.ts';
import { notifySystemd } from '../../linux/systemd.ts';
import { DEFAULT_POLICY_FILE, type LoadedPolicy, loadPolicy } from '../../policy/load.ts';
import type { CertificateAuthority } from '../../proxy/tls/authority.ts';
import { type CriteriaFile, storedForm } from '../../report/criteria/criterion.ts';
import { commandEnvironment } from '../../sandbox/environment.ts';
import type { InitProcess } from '../../sandbox/init-process.ts';
import { reservedPorts } from '../../sandbox/network/publish.ts';
import type { Exit } from '../../sandbox/protocol.ts';
import type { RunnerListener } from '../../sandbox/runner.ts';
import { Sandbox } from '../../sandbox/sandbox.ts';
import { Unconfined } from '../../sandbox/unconfined.ts';
import type { Engine } from '../engine/engine.ts';
import { listenAsAdmin } from '../engine/listeners.ts';
import { recordRejection } from '../engine/rejections.ts';
import type { RunFlags } from './flags.ts';
import { HostPorts } from './host-ports.ts';
import { announce, announceCopies, announceQuestion, unlistedPort, Warnings } from './messages.ts';
import { configurationFiles, isProjectDependency, meansSandbox, planSandbox, storeFolders } from './plan.ts';
import { environmentWithPlaceholders } from './secrets.ts';
import { watchFolders, watchPolicyFiles } from './tampering.ts';
import { UsageHistory } from './usage-history.ts';
import { Workload } from './workload.ts';

function runnerListener(engine: Engine, hostPorts: HostPorts, warn: RunnerListener['warn']): RunnerListener {
  const { proxy, stub, gate, journal } = engine;
  const [history, began] = [new UsageHistory(), now()];
  return {
    proxy: (connection, peer) => proxy.accept(connection, peer),
    captured: (connection, peer) => proxy.acceptCaptured(connection, peer, hostPorts.listedAs(peer)),
    dnsTcp: (socket, peer) => stub.serveTcp(socket, peer),
    dnsUdp: (fd, peerOf) => stub.serveUdp(fd, peerOf),
    rejected: (rejection) => recordRejection(gate, rejection),
    started: (pid, step) => engine.attributor.started(pid, step),
    usage: (usage) => journal.update(history.add(usage, Math.round(now() - began))),
    warn,
    onError: engine.onFault,
  };
}

async function criteriaOf({ criteria }: RunFlags): Promise<CriteriaFile | undefined> {
  return criteria === undefined ? undefined : (await import('../../report/criteria/load.ts')).loadCriteria(criteria);
}

/** The authority is made for this run, and its key never leaves this process. */
async function authorityFor({ policy }: LoadedPolicy): Promise<CertificateAuthority | undefined> {
  return policy.usesInspection
    ? (await import('../../proxy/tls/authority.ts')).CertificateAuthority.create()
    : undefined;
}

/** Rejects if the run cannot be recorded. The criteria are on disk before the command starts. */
function openRecord({ journal }: Engine, flags: RunFlags, criteria: CriteriaFile | undefined): Promise<void> {
  for (const path of flags.unmask ?? []) {
    journal.note(`${resolve(path)} was left unmasked. Whatever was sent through it was not seen.`);
  }
  if (criteria) journal.update({ criteria: storedForm(criteria) });
  return journal.begin().open();
}

/** `init` is undefined under `--no-sandbox`. */
export async function supervise(typed: string[], flags: RunFlags, init: InitProcess | undefined): Promise<Exit> {
  const policy = await loadPolicy({ ...flags, sandboxed: init !== undefined });
  const criteria = await criteriaOf(flags);
  const { secrets } = new Vault(policy.policy);
  const argv = typed.map(copyMasker(secrets));
  const hostPorts = new HostPorts(policy.localhostPorts, reservedPorts(flags.publish ?? []));
  const policyFiles = watchPolicyFiles(configurationFiles(flags, policy), resolve(DEFAULT_POLICY_FILE));
  const plan = init && planSandbox(flags, policy, hostPorts, secrets);

  // The init builds the sandbox while the engine is loaded.
  const [sandbox, { startEngine }, authority] = await Promise.all([
    init && plan && Sandbox.build(init, plan, (name) => meansSandbox(policy, name)),
    import('../engine/engine.ts'),
    authorityFor(policy),
  ]);
  const runner = sandbox ?? (await Unconfined.open());
  const storeChanges = watchFolders(sandbox ? storeFolders(flags) : []);
  const warnings = new Warnings();
  await sandbox?.publish(flags.publish ?? [], warnings.add);

  const parts = { flags, policy, command: argv, sandbox, authority, inside: sandbox?.inside };
  const engine = await startEngine({ ...parts, kind: 'run', warn: warnings.add, notice: warnings.hold });
  const proxy = { address: '127.0.0.1', port: runner.proxyPort };
  if (!sandbox) engine.gate.ownListeners.add(proxy);
  if (engine.asking) {
    engine.asking.aroundEdit = policyFiles.allowing;
    engine.asking.approvals.on('asked', (question) => announceQuestion(question, engine.dataDir));
  }
  const admin = await listenAsAdmin(engine, flags);
  // The store's thread takes a while to open the run, so the certificates are installed meanwhile.
  const [, trustVariables, { summarise }] = await Promise.all([
    openRecord(engine, flags, criteria),
    authority && import('./trust.ts').then(({ installTrust }) => installTrust(authority.certificate, sandbox)),
    import('./summary.ts'),
  ]);
  // The command may change or delete outgate's files, as `npm ci` does, and outgate runs outside the sandbox.
  if (isProjectDependency()) await loadEverything();

  announce(policy, sandbox !== undefined, admin?.url);
  announceCopies(Object.keys(plan?.replaced ?? {}).filter((path) => !secrets.some(({ file }) => file === path)));
  const env = {
    ...commandEnvironment(
      environmentWithPlaceholders(process.env, secrets),
      localUrl(proxy),
      flags.transparent ?? false,
    ),
    ...trustVariables,
    // Nothing captures Node's fetch without a sandbox. From 22.21 on it can be told to use the proxy.
    ...(!sandbox && { NODE_USE_ENV_PROXY: '1' }),
  };
  // After an internal error outgate goes on serving. That is safe, because no traffic passes without a decision.
  process.on('uncaughtException', engine.onFault);
  await runner.serve(runnerListener(engine, hostPorts, warnings.add));
  notifySystemd('READY=1');
  const exit = await new Workload({ runner, argv, env, criteria, record: (patch) => engine.journal.update(patch) })
    .run()
    .finally(() => process.off('uncaughtException', engine.onFault));

  await runner.close();
  const missedPorts = sandbox?.missedHostPorts().filter((port) => port !== admin?.endpoint.port) ?? [];
  const changes = [...policyFiles.changes(engine.runId), ...storeChanges(engine.runId)];
  for (const text of [...changes, ...missedPorts.map(unlistedPort)]) warnings.add(text);
  await Promise.all([engine.close(), admin?.close()]);
  warnings.release();
  await summarise(engine.dataDir, engine.runId);
  return exit;
}
