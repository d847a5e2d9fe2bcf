import { Socket } from 'node:net';
import { constants } from 'node:os';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { DNS_PORT } from '../core/endpoint.ts';
import { errorCode, errorMessage } from '../core/errors.ts';
import type { Peer } from '../core/peer.ts';
import { beforeTranslation } from '../linux/netlink/conntrack.ts';
import { subscribeToLog } from '../linux/netlink/nflog.ts';
import { readCountingSet } from '../linux/netlink/nft-set.ts';
import { listeningPorts } from '../linux/netlink/sock-diag.ts';
import { NETLINK_SOCK_DIAG, NetlinkSocket } from '../linux/netlink/socket.ts';
import type { AcceptHandler, Listener } from '../net/connection.ts';
import { listen } from '../net/sockets.ts';
import type { InitProcess, InsideProcess, OpenSocket } from './init-process.ts';
import { JobControl } from './job-control.ts';
import { InsideNetwork, type NameFilter } from './network/inside.ts';
import { PublishedPorts, type PublishedRange } from './network/publish.ts';
import { RejectedPackets } from './network/rejected-packets.ts';
import { CLOSED_PORTS_SET, LOG_GROUP, PROXY_PORT, TABLE } from './network/rules.ts';
import type { AddedFiles, Exit, InsideSocket, SandboxPlan } from './protocol.ts';
import { diagnose } from './requirements.ts';
import {
  failedToStart,
  type Runner,
  type RunnerListener,
  type StartedProcess,
  type StepProcess,
  type TrafficHandlers,
} from './runner.ts';

const LOOPBACK = { 4: '127.0.0.1', 6: '::1' };
/** The kernel kills every process inside when the init dies. */
const KILLED: Exit = { code: 128 + constants.signals.SIGKILL, signal: constants.signals.SIGKILL };
/** Turns of the event loop with no new connection or query, after which the queues count as empty. */
const QUIET_TURNS = 3;

/** The sandbox, as outgate drives it from outside. Its listeners were bound inside and are served from here, with no relay between. */
export class Sandbox implements Runner {
  readonly proxyPort = PROXY_PORT;
  readonly sockDiag: NetlinkSocket;
  readonly inside: InsideNetwork;
  /** The init's process id, as outgate sees it. */
  readonly initPid: number;

  readonly #init: InitProcess;
  readonly #sockets: OpenSocket[];
  readonly #netfilter: NetlinkSocket;
  readonly #log: NetlinkSocket;
  readonly #servers: Listener[] = [];
  #packets: RejectedPackets | undefined;
  #listener: RunnerListener | undefined;
  #published: PublishedPorts | undefined;
  #job: JobControl | undefined;
  #quietTurns = 0;

  /** Rejects with a `SandboxError`. */
  static async build(init: InitProcess, plan: SandboxPlan, meansSandbox: NameFilter = () => true): Promise<Sandbox> {
    const sockets = await init.build(plan);
    try {
      return new Sandbox(init, plan, sockets, meansSandbox);
    } catch (error) {
      throw diagnose(errorMessage(error));
    }
  }

  private constructor(init: InitProcess, plan: SandboxPlan, sockets: OpenSocket[], meansSandbox: NameFilter) {
    const netlink = (role: InsideSocket['role']): NetlinkSocket =>
      new NetlinkSocket(sockets.find((inside) => inside.role === role)?.fd ?? -1);
    this.#init = init;
    this.#sockets = sockets;
    this.sockDiag = netlink('sock-diag');
    this.#netfilter = netlink('netfilter');
    this.#log = netlink('packet-log');
    this.inside = new InsideNetwork(init, this.sockDiag, plan, meansSandbox);
    this.initPid = init.pid;
    subscribeToLog(this.#log, LOG_GROUP);
    // A kernel that cannot answer this must fail now, and not at the command's first connection.
    this.#dnsClient(4, LOOPBACK[4], DNS_PORT);
  }

  get hasIpv6(): boolean {
    return this.#sockets.some((inside) => 'family' in inside && inside.family === 6);
  }

  /** Makes ports inside reachable on the host's loopback. */
  publish(ranges: readonly PublishedRange[], warn: (text: string) => void): Promise<void> {
    this.#published = new PublishedPorts(this.inside, warn);
    return this.#published.open(ranges);
  }

  /** Shows these files, by absolute path, to the inside alone. Rejects with a `SandboxError`. */
  async addFiles(files: AddedFiles): Promise<void> {
    void this.#init.send({ type: 'add-files', files });
    await this.#init.next('files-added');
  }

  /** The ports of localhost at which a client inside found no server, although the host has one. */
  missedHostPorts(): number[] {
    const closed = readCountingSet(this.#netfilter, TABLE, CLOSED_PORTS_SET).map(({ key }) => key.readUInt16BE());
    if (closed.length === 0) return [];
    const diag = NetlinkSocket.open(NETLINK_SOCK_DIAG);
    const listening = listeningPorts(diag);
    diag.close();
    return listening.filter((port) => closed.includes(port) && !this.#published?.has(port));
  }

  async serve(listener: RunnerListener): Promise<void> {
    this.#listener = listener;
    this.#job = new JobControl((signal) => void this.#init.send({ type: 'relay', signal }));
    this.#init.on('stopped', () => this.#job?.commandStopped());
    this.#init.on('usage', ({ usage }) => listener.usage(usage));
    await this.#serveTraffic(listener);
  }

  async startCommand(argv: string[], env: NodeJS.ProcessEnv): Promise<StartedProcess> {
    let command: InsideProcess;
    try {
      command = await this.#init.start('command', argv, env);
    } catch (error) {
      return failedToStart(argv[0] ?? '', errorCode(error));
    }
    this.#listener?.started(command.pid, undefined);
    const exited = command.exited.catch((error) => {
      this.#listener?.warn(`The sandbox ended before the command did, and killed it: ${errorMessage(error)}`);
      return KILLED;
    });
    return { kill: command.kill, exited: exited.finally(() => this.#job?.reclaimTerminal()) };
  }

  async startStep(name: string, script: string, env: NodeJS.ProcessEnv): Promise<StepProcess> {
    // The C library would cut the script short at a null byte, and run what comes before it.
    if (script.includes('\0')) throw new Error('A command may not hold null bytes.');
    const { pid, outputFd: fd, exited, kill } = await this.#init.start('step', ['/bin/sh', '-c', script], env);
    this.#listener?.started(pid, name);
    return { kill, exited: exited.catch(() => KILLED), output: [new Socket({ fd, writable: false })] };
  }

  async close(): Promise<void> {
    await this.#init.end();
    this.#published?.close();
    // These sockets keep the network namespace alive, with all that the last processes left in its queues.
    for (this.#quietTurns = 0; this.#quietTurns < QUIET_TURNS; this.#quietTurns++) await nextTurn();
    this.#packets?.close();
    for (const server of this.#servers) server.close();
  }

  async #serveTraffic(handlers: TrafficHandlers): Promise<void> {
    this.#packets = new RejectedPackets(this.#log, this.#netfilter, (rejection) => handlers.rejected(rejection));
    const accepting = {
      proxy: handlers.proxy,
      capture: this.#redirected(handlers.captured),
      'dns-tcp': this.#redirected((connection, peer) => handlers.dnsTcp(connection.toSocket(), peer)),
    };
    for (const inside of this.#sockets) {
      const { role, fd } = inside;
      if (role === 'proxy' || role === 'capture' || role === 'dns-tcp')
        await this.#listen(fd, accepting[role], handlers);
      else if (role === 'dns-udp') {
        await handlers.dnsUdp(fd, (address, port) => this.#dnsClient(inside.family, address, port));
      }
    }
  }

  async #listen(fd: number, accept: AcceptHandler['accept'], { onError }: TrafficHandlers): Promise<void> {
    const noteAndAccept: AcceptHandler['accept'] = (connection, peer) => {
      this.#quietTurns = 0;
      accept(connection, peer);
    };
    this.#servers.push(await listen(fd, { accept: noteAndAccept, onError }));
  }

  #redirected(accept: AcceptHandler['accept']): AcceptHandler['accept'] {
    return (connection, seen) => {
      const peer = beforeTranslation(this.#netfilter, seen);
      if (peer) accept(connection, peer);
      else connection.destroy();
    };
  }

  #dnsClient(family: 4 | 6, localAddress: string, localPort: number): Peer | undefined {
    this.#quietTurns = 0;
    const stub = { remoteAddress: LOOPBACK[family], remotePort: DNS_PORT };
    return beforeTranslation(this.#netfilter, { transport: 'udp', localAddress, localPort, ...stub });
  }
}
