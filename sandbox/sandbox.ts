import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, type Server, type Socket } from 'node:net';
import { constants } from 'node:os';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { bindFailure } from '../core/bind-failure.ts';
import { DNS_PORT } from '../core/endpoint.ts';
import { errorMessage, UsageError } from '../core/errors.ts';
import type { Peer } from '../core/peer.ts';
import { clientEnd } from '../linux/client-end.ts';
import { beforeTranslation } from '../linux/netlink/conntrack.ts';
import { subscribeToLog } from '../linux/netlink/nflog.ts';
import { NetlinkSocket } from '../linux/netlink/socket.ts';
import { BACKLOG } from '../linux/sockets.ts';
import type { InitProcess } from './init-process.ts';
import { JobControl } from './job-control.ts';
import { RejectedPackets } from './network/rejected-packets.ts';
import { CAPTURE_PORT, LOG_GROUP, PROXY_PORT } from './network/rules.ts';
import type { Exit, Handout, Plan } from './protocol.ts';
import { diagnose } from './requirements.ts';
import type { Runner, TrafficHandlers } from './runner.ts';

const LOOPBACK = { 4: '127.0.0.1', 6: '::1' };
/** What becomes of the command if the init dies. */
const KILLED: Exit = { code: 128 + constants.signals.SIGKILL, signal: constants.signals.SIGKILL };
/** Turns of the event loop with no new connection or query, after which the queues count as empty. */
const QUIET_TURNS = 3;

function childrenOf(pid: number): number[] {
  try {
    return (readFileSync(`/proc/${pid}/task/${pid}/children`, 'latin1').match(/\d+/g) ?? []).map(Number);
  } catch {
    return [];
  }
}

/** A sandbox from outside. Its listeners were bound inside and are served from here, with no relay between. */
export class Sandbox implements Runner {
  readonly proxyPort = PROXY_PORT;
  readonly sockDiag: NetlinkSocket;
  /** Process ids as this process sees them. The command's is known before anything reaches the handlers. */
  readonly initPid: number;
  commandPid = 0;

  readonly #init: InitProcess;
  readonly #handouts: (Handout & { fd: number })[];
  readonly #netfilter: NetlinkSocket;
  readonly #log: NetlinkSocket;
  readonly #servers: Server[] = [];
  #packets: RejectedPackets | undefined;
  #quietTurns = 0;

  /** Rejects with a `SandboxError`. */
  static async build(init: InitProcess, plan: Plan): Promise<Sandbox> {
    const handouts = await init.build(plan);
    try {
      return new Sandbox(init, handouts);
    } catch (error) {
      throw diagnose(errorMessage(error));
    }
  }

  private constructor(init: InitProcess, handouts: (Handout & { fd: number })[]) {
    const netlink = (role: Handout['role']): NetlinkSocket =>
      new NetlinkSocket(handouts.find((handout) => handout.role === role)?.fd ?? -1);
    this.#init = init;
    this.#handouts = handouts;
    this.sockDiag = netlink('sock-diag');
    this.#netfilter = netlink('netfilter');
    this.#log = netlink('packet-log');
    this.initPid = childrenOf(init.parentPid)[0] ?? 0;
    subscribeToLog(this.#log, LOG_GROUP);
    // A kernel that cannot answer this must fail now, and not at the command's first connection.
    this.#askerOf(4, LOOPBACK[4], DNS_PORT);
  }

  get hasIpv6(): boolean {
    return this.#handouts.some((handout) => 'family' in handout && handout.family === 6);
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

  async run(argv: string[], env: NodeJS.ProcessEnv, handlers: TrafficHandlers): Promise<Exit> {
    const job = new JobControl((signal) => void this.#init.send({ type: 'signal', signal }));
    this.#init.on('stopped', () => job.commandStopped());
    this.#init.on('usage', ({ usage }) => handlers.usage(usage));
    const exited = this.#init.next('exited').then(
      ({ exit }) => exit,
      (error) => {
        handlers.trouble(`The sandbox ended before the command did, and killed it: ${errorMessage(error)}`);
        return KILLED;
      },
    );
    void this.#init.send({ type: 'start', argv, env });
    await this.#init.next('started').catch(() => exited);
    // Whatever the command has sent by now waits in the sockets' queues.
    this.commandPid = childrenOf(this.initPid)[0] ?? 0;
    this.#serve(handlers);
    const exit = await exited;
    job.reclaimTerminal();
    return exit;
  }

  async capture(argv: string[], env: NodeJS.ProcessEnv, input: string): Promise<string> {
    void this.#init.send({ type: 'capture', argv, env, input });
    return (await this.#init.next('captured')).output;
  }

  async close(): Promise<void> {
    await this.#init.end();
    // These sockets keep the network namespace alive, with all that the last processes left in its queues.
    for (this.#quietTurns = 0; this.#quietTurns < QUIET_TURNS; this.#quietTurns++) await nextTurn();
    this.#packets?.close();
    for (const server of this.#servers) server.close();
  }

  #serve(handlers: TrafficHandlers): void {
    this.#packets = new RejectedPackets(this.#log, this.#netfilter, (rejection) => handlers.rejected(rejection));
    for (const handout of this.#handouts) {
      const { role, fd } = handout;
      if (role === 'proxy') this.#listen(fd, (socket) => handlers.proxy(socket));
      else if (role === 'capture') this.#listen(fd, this.#redirected(handout.family, CAPTURE_PORT, handlers.captured));
      else if (role === 'dns-tcp') this.#listen(fd, this.#redirected(handout.family, DNS_PORT, handlers.dnsTcp));
      else if (role === 'dns-udp') {
        const socket = createSocket(`udp${handout.family}`).bind({ fd });
        handlers.dnsUdp(socket, (address, port) => this.#askerOf(handout.family, address, port));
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

  #askerOf(family: 4 | 6, localAddress: string, localPort: number): Peer | undefined {
    this.#quietTurns = 0;
    const stub = { remoteAddress: LOOPBACK[family], remotePort: DNS_PORT };
    return beforeTranslation(this.#netfilter, { transport: 'udp', localAddress, localPort, ...stub });
  }
}
