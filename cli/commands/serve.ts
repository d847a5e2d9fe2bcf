import { type Command, InvalidArgumentError } from 'commander';
import { type Endpoint, localUrl } from '../../core/endpoint.ts';
import { errorMessage } from '../../core/errors.ts';
import { newRunId } from '../../core/run.ts';
import { parseQuantity } from '../../core/text/quantity.ts';
import { approvalLink } from '../../dashboard/server/admin.ts';
import { readApprovalSecret } from '../../gate/approvals/client.ts';
import { openLog } from '../../log/log.ts';
import { parseHost } from '../../policy/host.ts';
import { loadPolicy } from '../../policy/load.ts';
import { watchFirewall } from '../../sandbox/network/firewall.ts';
import { type AdminFlags, adminFlags } from '../admin-flags.ts';
import { startEngine } from '../engine/engine.ts';
import { type EngineFlags, engineFlags } from '../engine/flags.ts';
import { listenAsAdmin, listenAsProxy, listenAsResolver } from '../engine/listeners.ts';
import { recordRejection } from '../engine/rejections.ts';
import { caFileFlag } from '../engine/stored-authority.ts';
import { flag, listenerFlag, unlessDefault } from '../flags.ts';
import { announce, authorityOf } from '../serve/banner.ts';
import { DEFAULT_PROXY } from '../serve/client-variables.ts';
import { drain, reportReady } from '../serve/lifecycle.ts';
import { showQuestions } from '../serve/prompt.ts';
import { followPolicy } from '../serve/reloading.ts';
import { untilStopped } from '../until-stopped.ts';

// Docker kills a container ten seconds after asking it to stop, and the store must be flushed by then.
const DEFAULT_DRAIN = '5s';

interface ServeFlags extends EngineFlags, AdminFlags {
  proxy: Endpoint | false;
  agentProxy: Endpoint | false;
  runtimeProxy: Endpoint | false;
  dns: Endpoint | false;
  drain: number;
}

export function define(command: Command): void {
  const flags = [
    listenerFlag('--proxy', 'HTTP, CONNECT and SOCKS5, or "off"', DEFAULT_PROXY),
    listenerFlag('--agent-proxy', "a further proxy, whose traffic is the agent's"),
    listenerFlag('--runtime-proxy', "a further proxy, whose traffic is the runtime's"),
    flag('--remote-runtimes', "each client on another machine is an agent's runtime, with its tools"),
    listenerFlag('--dns', 'the stub resolver, UDP and TCP, or "off"', '127.0.0.1:5300'),
    flag('--dns-search <suffix>', 'a search suffix that clients use and this machine does not; repeatable').argParser(
      addSuffixes,
    ),
    ...adminFlags(),
    ...engineFlags(),
    caFileFlag(),
    flag('--drain <duration>', 'how long open connections get to finish on SIGTERM')
      .argParser(parseDuration)
      .default(parseDuration(DEFAULT_DRAIN), DEFAULT_DRAIN),
  ];
  for (const option of flags) command.addOption(option);
  command.action(serve);
}

function parseDuration(text: string): number {
  try {
    return parseQuantity(text, 'ms');
  } catch (error) {
    throw new InvalidArgumentError(errorMessage(error));
  }
}

function addSuffixes(text: string, earlier: string[] = []): string[] {
  const suffixes = text.split(',').map((item) => {
    const host = parseHost(item.trim().replace(/^\./, ''));
    if (host?.kind !== 'name') throw new InvalidArgumentError('Write a domain, such as corp.example.');
    return host.text;
  });
  return [...earlier, ...suffixes];
}

async function serve(flags: ServeFlags): Promise<void> {
  const runId = newRunId();
  const policy = await loadPolicy(flags);
  const log = await openLog(runId);
  const engine = await startEngine({ flags, policy, kind: 'serve', runId, log, warn: (text) => log.warn(text) });
  const watcher = followPolicy(flags, policy, engine, log);
  showQuestions(engine, log);
  const stopped = untilStopped();
  process.on('SIGHUP', () => void watcher.reload());

  const proxy = flags.proxy ? await listenAsProxy(engine, flags.proxy) : undefined;
  const agentProxy = flags.agentProxy ? await listenAsProxy(engine, flags.agentProxy, 'agent') : undefined;
  const runtimeProxy = flags.runtimeProxy ? await listenAsProxy(engine, flags.runtimeProxy, 'runtime') : undefined;
  const dns = flags.dns ? await listenAsResolver(engine, flags.dns) : undefined;
  let isServing = true;
  const admin = await listenAsAdmin(engine, flags, {
    isReady: () => isServing,
    proxyUrl: proxy && localUrl(proxy.endpoint),
  });
  const firewall = watchFirewall((rejection) => recordRejection(engine.gate, rejection));

  // Nothing passes without a decision, so going on is as safe as stopping, and keeps the record.
  process.on('uncaughtException', engine.onFault);
  engine.journal.update({ proxy: authorityOf(proxy?.endpoint), dns: authorityOf(dns) });
  // Once `serve` says that it listens, `latest` must mean this run. It serves even if the store cannot be written.
  await engine.journal.flush();
  announce(
    runId,
    policy,
    {
      proxy: proxy?.endpoint,
      agentProxy: agentProxy?.endpoint,
      runtimeProxy: runtimeProxy?.endpoint,
      dns,
      // Only the banner shows this address, and only on a terminal.
      admin: admin && { ...admin, url: approvalLink(admin.url, engine.asking && readApprovalSecret(engine.dataDir)) },
    },
    unlessDefault(engine.dataDir),
  );
  reportReady((text) => log.warn(text));
  if (engine.resolver.upstreams.length === 0) {
    log.warn('The system names no resolver but outgate itself, so no allowed name will resolve. Give --upstream-dns.');
  }

  await stopped;
  isServing = false;
  watcher.close();
  engine.asking?.close();
  for (const listener of [proxy, agentProxy, runtimeProxy]) listener?.close();
  if (!engine.gate.isIdle) log.info('Stopping: waiting for open connections. A second signal cuts them.');
  await drain(engine.gate, flags.drain);
  firewall?.close();
  await engine.close();
  await Promise.all([admin?.close(), log.close()]);
  // A standard output that nobody reads would keep the process alive.
  process.exit(0);
}
