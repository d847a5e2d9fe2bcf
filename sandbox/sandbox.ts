import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer, type Server, Socket } from 'node:net';
import { constants } from 'node:os';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { bindFailure } from '../core/bind-failure.ts';
import { DNS_PORT } from '../core/endpoint.ts';
import { errorCode, errorMessage, UsageError } from '../core/errors.ts';
import type { Peer } from '../core/peer.ts';
import { clientEnd } from '../linux/client-end.ts';
import { beforeTranslation } from '../linux/netlink/conntrack.ts';
import { subscribeToLog } from '../linux/netlink/nflog.ts';
import { NetlinkSocket } from '../linux/netlink/socket.ts';
import { BACKLOG } from '../linux/sockets.ts';
import type { InitProcess, InsideProcess } from './init-process.ts';
import { JobControl } from './job-control.ts';
import { RejectedPackets } from './network/rejected-packets.ts';
import { CAPTURE_PORT, LOG_GROUP, PROXY_PORT } from './network/rules.ts';
import type { Exit, InsideSocket, SandboxPlan } from './protocol.ts';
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
/** What becomes of the command if the init dies. */
const KILLED: Exit = { code: 128 + constants.signals.SIGKILL, signal: constants.signals.SIGKILL };
/** Turns of the event loop with no new connection or query, after which the queues count as empty. */
const QUIET_TURNS = 3;

/** A sandbox from outside. Its listeners were bound inside and are served from here, with no relay between. */
export class Sandbox implements Runner {
  readonly proxyPort = PROXY_PORT;
  readonly sockDiag: NetlinkSocket;
  /** Process ids as this process sees them. The command's is known before anything reaches the handlers. */
  readonly initPid: number;
  commandPid = 0;

  readonly #init: InitProcess;
  readonly #sockets: (InsideSocket & { fd: number })[];
  readonly #netfilter: NetlinkSocket;
  readonly #log: NetlinkSocket;
  readonly #servers: Server[] = [];
  #packets: RejectedPackets | undefined;
  #listener: RunnerListener | undefined;
  #job: JobControl | undefined;
  #quietTurns = 0;

  /** Rejects with a `SandboxError`. */
  static async build(init: InitProcess, plan: SandboxPlan): Promise<Sandbox> {
    const sockets = await init.build(plan);
    try {
      return new Sandbox(init, sockets);
    } catch (error) {
      throw diagnose(errorMessage(error));
    }
  }

  private constructor(init: InitProcess, sockets: (InsideSocket & { fd: number })[]) {
    const netlink = (role: InsideSocket['role']): NetlinkSocket =>
      new NetlinkSocket(sockets.find((inside) => inside.role === role)?.fd ?? -1);
    this.#init = init;
    this.#sockets = sockets;
    this.sockDiag = netlink('sock-diag');
    this.#netfilter = netlink('netfilter');
    this.#log = netlink('packet-log');
    this.initPid = init.pid;
    subscribeToLog(this.#log, LOG_GROUP);
    // A kernel that cannot answer this must fail now, and not at the command's first connection.
    this.#dnsClient(4, LOOPBACK[4], DNS_PORT);
  }

  get hasIpv6(): boolean {
    return this.#sockets.some((inside) => 'family' in inside && inside.family === 6);
  }

  /** Makes a port inside reachable on the host's loopback. */
  async publish(port: number): Promise<void> {
    if ([PROXY_PORT, CAPTURE_PORT, DNS_PORT].includes(port)) {
      throw new UsageError(`Port ${port} cannot be published: inside the sandbox it is outgate's own.`);
    }
    const listener = createServer();
    await once(listener.listen(port, LOOPBACK[4]), 'listening').catch((error) => {
      throw bindFailure('--publish', { address: LOOPBACK[4], port }, error);
    });
    await this.#init.send({ type: 'publish', port }, listener);
    listener.close();
  }

  serve(listener: RunnerListener): void {
    this.#listener = listener;
    this.#job = new JobControl((signal) => void this.#init.send({ type: 'relay', signal }));
    this.#init.on('stopped', () => this.#job?.commandStopped());
    this.#init.on('usage', ({ usage }) => listener.usage(usage));
    this.#serveTraffic(listener);
  }

  async startCommand(argv: string[], env: NodeJS.ProcessEnv): Promise<StartedProcess> {
    let command: InsideProcess;
    try {
      command = await this.#init.start('command', argv, env);
    } catch (error) {
      return failedToStart(argv[0] ?? '', errorCode(error));
    }
    this.commandPid = command.pid;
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
    // These sockets keep the network namespace alive, with all that the last processes left in its queues.
    for (this.#quietTurns = 0; this.#quietTurns < QUIET_TURNS; this.#quietTurns++) await nextTurn();
    this.#packets?.close();
    for (const server of this.#servers) server.close();
  }

  #serveTraffic(handlers: TrafficHandlers): void {
    this.#packets = new RejectedPackets(this.#log, this.#netfilter, (rejection) => handlers.rejected(rejection));
    for (const inside of this.#sockets) {
      const { role, fd } = inside;
      if (role === 'proxy') this.#listen(fd, (socket) => handlers.proxy(socket));
      else if (role === 'capture') this.#listen(fd, this.#redirected(inside.family, CAPTURE_PORT, handlers.captured));
      else if (role === 'dns-tcp') this.#listen(fd, this.#redirected(inside.family, DNS_PORT, handlers.dnsTcp));
      else if (role === 'dns-udp') {
        const socket = createSocket(`udp${inside.family}`).bind({ fd });
        handlers.dnsUdp(socket, (address, port) => this.#dnsClient(inside.family, address, port));
      }
    }
  }

  #listen(fd: number, accept: (socket: Socket) => void): void {
    const server = createServer({ allowHalfOpen: true, noDelay: true }, (socket) => {
      this.#quietTurns = 0;
      accept(socket);
    });
    // Accepting fails while descriptors are short, and works again afterwards.
    this.#servers.push(server.on('error', () => {}).listen({ fd }, BACKLOG));
  }

  #redirected(family: 4 | 6, port: number, accept: (socket: Socket, peer: Peer) => void): (socket: Socket) => void {
    const listener = { remoteAddress: LOOPBACK[family], remotePort: port };
    return (socket) => {
      const client = clientEnd(socket, family);
      const peer = client && beforeTranslation(this.#netfilter, { transport: 'tcp', ...client, ...listener });
      if (peer) accept(socket, peer);
      else socket.destroy();
    };
  }

  #dnsClient(family: 4 | 6, localAddress: string, localPort: number): Peer | undefined {
    this.#quietTurns = 0;
    const stub = { remoteAddress: LOOPBACK[family], remotePort: DNS_PORT };
    return beforeTranslation(this.#netfilter, { transport: 'udp', localAddress, localPort, ...stub });
  }
}
