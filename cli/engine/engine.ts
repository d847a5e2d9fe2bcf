import { isIP } from 'node:net';
import { resolve } from 'node:path';
import type { Attributor } from '../../attribution/attributor.ts';
import { type AttributorOptions, createAttributor } from '../../attribution/create-attributor.ts';
import { maskCommand } from '../../attribution/process/mask.ts';
import { nowIso } from '../../core/clock.ts';
import { DNS_PORT, formatAuthority, parseEndpoint } from '../../core/endpoint.ts';
import { UsageError } from '../../core/errors.ts';
import { newRunId, type RunFacts, type RunPatch } from '../../core/run.ts';
import { VERSION } from '../../core/version.ts';
import { Stub } from '../../dns/stub.ts';
import { Gate } from '../../gate/gate.ts';
import { Metrics } from '../../metrics/metrics.ts';
import type { LoadedPolicy } from '../../policy/load.ts';
import type { Policy } from '../../policy/policy.ts';
import { defaultLimits } from '../../proxy/limits.ts';
import { ForwardProxy } from '../../proxy/proxy.ts';
import type { CertificateAuthority } from '../../proxy/tls/authority.ts';
import { Dialer } from '../../proxy/upstream/dialer.ts';
import { type ParentProxy, parentProxy } from '../../proxy/upstream/parent-settings.ts';
import { Resolver } from '../../resolver/resolver.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import { openOtlp } from '../otlp-flags.ts';
import { retentionOf } from '../retention-flags.ts';
import type { Asking } from './asking.ts';
import { controlRoutes } from './control.ts';
import { faultReporter } from './faults.ts';
import type { EngineFlags } from './flags.ts';
import { tuneHeap } from './heap.ts';
import { type Consumer, Journal } from './journal.ts';
import { authorityPath, storedAuthority } from './stored-authority.ts';

const AFTER_ENV = 'Start `serve` in a shell that has the real value, not one that `outgate env` has set up.';

export interface EngineOptions {
  flags: EngineFlags;
  policy: LoadedPolicy;
  kind: RunFacts['kind'];
  runId?: string;
  command?: readonly string[];
  /** Makes the run an isolated one. */
  sandbox?: AttributorOptions['sandbox'];
  /** The authority that `run` has made for itself. `serve` loads its stored one when a policy first needs it. */
  authority?: CertificateAuthority;
  /** The servers inside the sandbox, which the proxy reaches with no decision. */
  inside?: Sandbox['inside'];
  log?: Consumer & { dropped?: number };
  /** Tells the operator. */
  warn(text: string): void;
  /** Tells the operator what the run cannot see, where that is less urgent than a warning. */
  notice?(text: string): void;
}

/** The parts of a run, wired together. Nothing listens yet. */
export interface Engine {
  runId: string;
  dataDir: string;
  attributor: Attributor;
  gate: Gate;
  resolver: Resolver;
  proxy: ForwardProxy;
  stub: Stub;
  journal: Journal;
  metrics: Metrics;
  /** Present with `--ask`. */
  asking: Asking | undefined;
  /** Puts a new policy in force. Rejects, and changes nothing, if it needs an authority that cannot be had. */
  reload(policy: Policy): Promise<void>;
  onFault(error: unknown): void;
  /** Aborts what is still open, and ends the stored run. */
  close(patch?: RunPatch): Promise<void>;
}

export async function startEngine(options: EngineOptions): Promise<Engine> {
  const { flags, policy, kind, command, sandbox, log, warn, notice = warn, runId = newRunId() } = options;
  const upstreams = (flags.upstreamDns ?? []).map((text) => parseEndpoint(text, DNS_PORT));
  const parent = parentOf(flags);
  const dataDir = resolve(flags.data);
  const run = { ...factsOf(options, runId), parentProxy: parent && formatAuthority(parent.host.text, parent.port) };
  const asking = flags.ask ? await startAsking(options, runId) : undefined;
  tuneHeap();

  const journal = new Journal({ directory: dataDir, run, retention: retentionOf(flags), onTrouble: warn });
  const otlp = await openOtlp(flags, kind, { run: runId, onTrouble: warn });
  const metrics = new Metrics({
    dropped: () => journal.dropped,
    logDropped: () => log?.dropped ?? 0,
    otlpDropped: () => otlp?.dropped ?? 0,
    pendingApprovals: () => asking?.approvals.size ?? 0,
  });
  for (const consumer of [metrics, log, otlp]) if (consumer) journal.add(consumer);

  const attributor = createAttributor({
    lookUpProcesses: flags.processLookup,
    remoteRuntimes: flags.remoteRuntimes,
    profile: await profileOf(flags),
    command,
    sandbox,
    policyFile: kind === 'serve' ? policy.path : undefined,
    namedModels: () => gate.policy.namedModels,
    isModelHost: (text) => gate.policy.categoryOf({ kind: isIP(text) ? 'address' : 'name', text }) === 'model',
    onModelCall: (call) => journal.modelCall(call),
    onToolCall: (call) => journal.toolCall(call),
    onRestart: () => journal.findings.restarted(),
    onFirstAnswer: (time) => journal.update({ firstModelCallAt: new Date(time).toISOString() }),
    onProfile(profile, switchesSet) {
      journal.findings.useProfile(profile, switchesSet);
      journal.update({ profile: profile.name });
    },
    onNotice({ kind, text }) {
      if (kind === 'missed-start') journal.update({ missedStart: true });
      journal.note(text);
      notice(text);
    },
  });
  const resolver = new Resolver({ upstreams, clientSearchList: flags.dnsSearch });
  const gate: Gate = new Gate({
    run: runId,
    policy: policy.policy,
    attributor,
    sink: journal,
    resolver,
    goesViaParent: parent?.carries,
    callersAreLocal: sandbox !== undefined,
    approvals: asking?.approvals,
    note: (sentence) => journal.note(sentence),
  });
  await asking?.listen(dataDir, gate.ownListeners);
  if (!sandbox && flags.processLookup && process.platform === 'linux') {
    asking?.guardAgainstClients((text) => {
      journal.note(text);
      warn(text);
    });
  }
  const onFault = faultReporter(journal, warn);
  const stub = new Stub(gate, resolver, onFault);

  const limits = defaultLimits();
  const dialer = new Dialer({ resolver, parent, timeLimitMs: limits.connectMs, inside: options.inside });
  const flush = (): Promise<boolean> => {
    gate.reportBytes();
    return journal.flush();
  };
  const services = { gate, dialer, limits, onFault, authority: options.authority };
  const proxy = new ForwardProxy(services, controlRoutes({ attributor, runId, dataDir, flush }));

  async function prepareFor({ usesInspection }: Policy): Promise<void> {
    if (!usesInspection) return;
    // The roots are read now, before any client has had the chance to add one.
    if (!dialer.hasRoots) dialer.trust((await import('../../sandbox/trust.ts')).trustedRoots(process.env));
    if (services.authority) return;
    services.authority = await storedAuthority(flags);
    journal.update({ authorityFile: authorityPath(flags) });
  }

  function notePolicy(): void {
    const { policy: inForce, vault } = gate;
    const placeholders = kind === 'serve' ? vault.placeholders : undefined;
    for (const { name, value } of vault.secrets) {
      if (value === placeholders?.[name]) warn(`The secret ${name} holds its own placeholder. ${AFTER_ENV}`);
    }
    journal.update({ namesModel: inForce.namedModels !== 'none', placeholders });
  }

  async function reload(next: Policy): Promise<void> {
    await prepareFor(next);
    gate.reload(next);
    notePolicy();
  }

  async function close(patch: RunPatch = {}): Promise<void> {
    asking?.close();
    stub.close();
    resolver.close();
    await Promise.all([gate.close(), proxy.close()]);
    await journal.close(patch);
    await otlp?.close();
  }

  await prepareFor(policy.policy);
  notePolicy();
  if (command) journal.update({ command: maskCommand(command.map((word) => gate.vault.hide(word))) });
  return { runId, dataDir, attributor, gate, resolver, proxy, stub, journal, metrics, asking, onFault, reload, close };
}

async function startAsking({ flags, policy, kind, sandbox }: EngineOptions, runId: string): Promise<Asking> {
  if (kind === 'run' && !sandbox) {
    throw new UsageError('--ask needs the sandbox: without it, the command could answer its own questions.');
  }
  if (flags.observe) throw new UsageError('--ask has nothing to ask with --observe.');
  return new (await import('./asking.ts')).Asking(runId, policy.path);
}

function factsOf({ flags, policy, kind, sandbox }: EngineOptions, id: string): RunFacts {
  return {
    id,
    kind,
    name: flags.name,
    startedAt: nowIso(),
    isolated: sandbox !== undefined,
    mode: policy.mode,
    policyPath: policy.path,
    policyText: policy.text,
    allowRules: flags.allow,
    processLookup: flags.processLookup,
    version: VERSION,
  };
}

async function profileOf({ profile }: EngineFlags): Promise<AttributorOptions['profile']> {
  if (profile === undefined || profile === 'none') return profile;
  return (await import('../../attribution/profiles/load.ts')).loadProfile(profile);
}

function parentOf({ parentProxy: url, parentBypass: bypass = [] }: EngineFlags): ParentProxy | undefined {
  const { OUTGATE_PARENT_PROXY_USER: user, OUTGATE_PARENT_PROXY_PASSWORD: password } = process.env;
  return url === undefined ? undefined : parentProxy({ url, bypass, user, password });
}
