import type { Peer } from '../../core/peer.ts';
import { type IpPacket, protocolName } from '../../linux/ip-packet.ts';
import { type Poll, whileReadable } from '../../linux/libc.ts';
import { decodeLoggedPacket, packetsNotLogged } from '../../linux/netlink/nflog.ts';
import { readCountingSet } from '../../linux/netlink/nft-set.ts';
import type { NetlinkSocket } from '../../linux/netlink/socket.ts';
import { addressText } from '../../linux/socket-address.ts';
import { COUNTING_SETS, DESTINATIONS_PER_SET, TABLE } from './rules.ts';

/** The reads in one turn of the event loop. A packet may cost a search for its process, and must not starve the proxy. */
const BATCH = 64;
const RECONCILE_INTERVAL_MS = 1000;
const MOST_DESTINATIONS = COUNTING_SETS.length * DESTINATIONS_PER_SET;

interface Target {
  address: string;
  protocol: string;
  port: number | undefined;
}

/** Rejected packets of one flow. If they overran the kernel's log there is no `peer`, and at worst no `target`. */
export interface Rejection {
  count: number;
  overran: boolean;
  target?: Target;
  peer?: Peer;
}

const keyOf = ({ address, protocol, port }: Target): string => `${address} ${protocol} ${port}`;

/**
 * Reports every rejected packet exactly once. The log tells who sent it; the kernel says how many missed the log; and
 * the rules' counters, where there are any, say where those were going.
 */
export class RejectedPackets {
  readonly #log: NetlinkSocket;
  readonly #counters: NetlinkSocket | undefined;
  readonly #report: (rejection: Rejection) => void;
  readonly #reading: Poll;
  readonly #timer: NodeJS.Timeout;
  /** Packets reported so far, by target. Given up when there are more targets than the counters can hold. */
  #reported: Map<string, number> | undefined;
  #overrunsReported = 0;
  #overrunsReconciled = 0;
  #closed = false;

  /** `log` is subscribed to the rules' group. */
  constructor(log: NetlinkSocket, counters: NetlinkSocket | undefined, report: (rejection: Rejection) => void) {
    this.#log = log;
    this.#counters = counters;
    this.#report = report;
    this.#reported = counters && new Map();
    this.#reading = whileReadable(log.fd, () => this.#closed || this.#readBatch());
    this.#timer = setInterval(() => this.#reconcile(), RECONCILE_INTERVAL_MS);
  }

  /** Reports what is still outstanding. In a sandbox, call it when nothing is left that could send. */
  close(): void {
    this.#closed = true;
    this.#reading.close();
    clearInterval(this.#timer);
    // Bounded, since an account behind the host's firewall may go on sending.
    for (let read = 0; read < MOST_DESTINATIONS && !this.#readBatch(); read += BATCH);
    this.#reconcile();
    this.#reportWithoutTarget();
    this.#log.close();
  }

  /** Reports a batch of logged packets, and returns whether the log is now empty. */
  #readBatch(): boolean {
    const flows = new Map<string, Rejection & { target: Target }>();
    let emptied = false;
    for (let read = 0; read < BATCH && !emptied; read++) {
      const messages = this.#log.receive();
      emptied = messages.length === 0;
      for (const packet of messages.flatMap((message) => decodeLoggedPacket(message) ?? [])) {
        const rejection = rejectionOf(packet);
        const key = `${packet.sourcePort} ${keyOf(rejection.target)}`;
        const earlier = flows.get(key);
        if (earlier) earlier.count++;
        else flows.set(key, rejection);
      }
    }
    for (const rejection of flows.values()) this.#reportWithTarget(rejection);
    return emptied;
  }

  #reconcile(): void {
    const overruns = packetsNotLogged(this.#log);
    if (overruns === this.#overrunsReconciled) return;
    if (!this.#counters || !this.#reported) {
      this.#reportWithoutTarget();
      return;
    }
    if (!this.#readBatch()) return;
    const counted = countedTargets(this.#counters);
    // The log is emptied again after the counters are read. Only then is every shortfall a packet that the log missed.
    const reported = this.#readBatch() && this.#reported;
    if (!reported) return;
    for (const { target, packets } of counted) {
      const count = packets - (reported.get(keyOf(target)) ?? 0);
      if (count <= 0) continue;
      this.#overrunsReported += count;
      this.#reportWithTarget({ count, overran: true, target });
    }
    this.#overrunsReconciled = overruns;
  }

  #reportWithTarget(rejection: Rejection & { target: Target }): void {
    const key = keyOf(rejection.target);
    this.#reported?.set(key, (this.#reported.get(key) ?? 0) + rejection.count);
    if (!rejection.overran && (this.#reported?.size ?? 0) > MOST_DESTINATIONS) this.#reported = undefined;
    this.#report(rejection);
  }

  #reportWithoutTarget(): void {
    const count = packetsNotLogged(this.#log) - this.#overrunsReported;
    if (count <= 0) return;
    this.#overrunsReported += count;
    this.#report({ count, overran: true });
  }
}

function rejectionOf(packet: IpPacket): Rejection & { target: Target } {
  const { source, sourcePort, destination, destinationPort } = packet;
  const protocol = protocolName(packet.protocol);
  const peer: Peer | undefined =
    sourcePort === undefined || destinationPort === undefined
      ? undefined
      : {
          transport: protocol === 'tcp' ? 'tcp' : 'udp',
          localAddress: source,
          localPort: sourcePort,
          remoteAddress: destination,
          remotePort: destinationPort,
        };
  return { count: 1, overran: false, target: { address: destination, protocol, port: destinationPort }, peer };
}

function countedTargets(socket: NetlinkSocket): { target: Target; packets: number }[] {
  return COUNTING_SETS.flatMap((set) => {
    const addressBytes = set.endsWith('4') ? 4 : 16;
    return readCountingSet(socket, TABLE, set).map(({ key, packets }) => ({
      packets,
      target: {
        address: addressText(key.subarray(0, addressBytes)),
        protocol: protocolName(key.readUInt8(addressBytes)),
        port: set.startsWith('ports') ? key.readUInt16BE(addressBytes + 4) : undefined,
      },
    }));
  });
}
