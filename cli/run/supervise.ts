// The life of one `outgate run`: build, start, serve, and close the record.
import { resolve } from 'node:path';
import { localUrl } from '../../core/endpoint.ts';
import { DEFAULT_POLICY_FILE, loadPolicy } from '../../policy/load.ts';
import type { CriteriaFile } from '../../report/criteria/criterion.ts';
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
import { announce, summarise, unlistedPort, Warnings } from './messages.ts';
import { planSandbox, steeringFiles, storeFolders } from './plan.ts';
import { watchFolders, watchPolicyFiles } from './tampering.ts';
import { UsageHistory } from './usage-history.ts';
import { Workload } from './workload.ts';

function runnerListener(engine: Engine, hostPorts: HostPorts, warn: RunnerListener['warn']): RunnerListener {
  const { proxy, stub, gate, journal } = engine;
  const [history, began] = [new UsageHistory(), performance.now()];
  return {
    proxy: (connection, peer) => proxy.accept(connection, peer),
    captured: (connection, peer) => proxy.acceptCaptured(connection, peer, hostPorts.listedAs(peer)),
    dnsTcp: (socket, peer) => stub.serveTcp(socket, peer),
    dnsUdp: (socket, peerOf) => stub.serveUdp(socket, peerOf),
    rejected: (rejection) => recordRejection(gate, rejection),
    started: (pid, step) => engine.attributor.started(pid, step),
    usage: (usage) => journal.update(history.add(usage, Math.round(performance.now() - began))),
    warn,
    onError: engine.onFault,
  };
}

async function criteriaOf({ criteria }: RunFlags): Promise<CriteriaFile | undefined> {
  return criteria === undefined ? undefined : (await import('../../report/criteria/load.ts')).loadCriteria(criteria);
}

/** Without an init there is no sandbox. */
export async function supervise(argv: string[], flags: RunFlags, init: InitProcess | undefined): Promise<Exit> {
  const policy = await loadPolicy({ ...flags, sandboxed: init !== undefined });
  const criteria = await criteriaOf(flags);
  const hostPorts = new HostPorts(policy.localhostPorts, reservedPorts(flags.publish ?? []));
  const policyChanges = watchPolicyFiles(steeringFiles(flags, policy), resolve(DEFAULT_POLICY_FILE));

  // The init builds the sandbox while the engine is loaded.
  const [sandbox, { startEngine }] = await Promise.all([
    init && Sandbox.build(init, planSandbox(flags, policy, hostPorts)),
    import('../engine/engine.ts'),
  ]);
  const runner = sandbox ?? (await Unconfined.open());
  const storeChanges = watchFolders(sandbox ? storeFolders(flags) : []);
  const warnings = new Warnings();
  await sandbox?.publish(flags.publish ?? [], warnings.add);

  const engine = await startEngine({
    flags,
    policy,
    kind: 'run',
    command: argv,
    sandbox,
    warn: warnings.add,
    notice: warnings.hold,
  });
  const proxy = { address: '127.0.0.1', port: runner.proxyPort };
  if (!sandbox) engine.gate.ownListeners.add(proxy);
  const admin = await listenAsAdmin(engine, flags);
  for (const path of flags.unmask ?? []) {
    engine.journal.note(`${resolve(path)} was left unmasked. Whatever was sent through it was not seen.`);
  }
  if (criteria) {
    engine.journal.update({ criteria: { file: criteria.file, text: criteria.text } });
  }
  await engine.journal.begin().open();

  announce(policy, sandbox !== undefined, admin?.url);
  const env = commandEnvironment(process.env, localUrl(proxy), flags.transparent ?? false);
  // Nothing captures Node's fetch here. From 22.21 on it can be told to use the proxy.
  if (!sandbox) env.NODE_USE_ENV_PROXY = '1';
  // Nothing passes without a decision, so going on is safe, and the command keeps its network and its record.
  process.on('uncaughtException', engine.onFault);
  await runner.serve(runnerListener(engine, hostPorts, warnings.add));
  const exit = await new Workload({ runner, argv, env, criteria, record: (patch) => engine.journal.update(patch) })
    .run()
    .finally(() => process.off('uncaughtException', engine.onFault));

  await runner.close();
  for (const change of [...policyChanges(engine.runId), ...storeChanges(engine.runId)]) warnings.add(change);
  for (const port of sandbox?.missedHostPorts() ?? [])
    if (port !== admin?.endpoint.port) warnings.add(unlistedPort(port));
  await Promise.all([engine.close(), admin?.close()]);
  warnings.release();
  await summarise(engine.dataDir, engine.runId);
  return exit;
}
