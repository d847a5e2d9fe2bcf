// Asks the kernel for one socket by its addresses, which takes microseconds where /proc/net/tcp takes milliseconds.
import type { Peer } from '../../core/peer.ts';
import { IP_PROTOCOL } from '../ip-packet.ts';
import { AF_INET, AF_INET6 } from '../socket-address.ts';
import { addressBytes, chooseEntry, type SocketEntry } from '../socket-entry.ts';
import { NLM_F_DUMP } from './message.ts';
import type { NetlinkSocket } from './socket.ts';

const SOCK_DIAG_BY_FAMILY = 20;
const REQUEST_BYTES = 56;
const REPLY_BYTES = 72;
const TCP_TIME_WAIT = 6;
const TCP_LISTEN = 10;
const CLIENT_STATES = ~((1 << TCP_TIME_WAIT) | (1 << TCP_LISTEN));
const ANYWHERE: End = { address: Buffer.alloc(0), port: 0 };

/** Each transport needs a kernel module of its own, which a container or a slim kernel may lack. */
export function findSocket(diag: NetlinkSocket, peer: Peer): SocketEntry | 'unsupported' | undefined {
  const local = { address: addressBytes(peer.localAddress), port: peer.localPort };
  const remote = { address: addressBytes(peer.remoteAddress), port: peer.remotePort };
  const family = local.address.length === 4 ? AF_INET : AF_INET6;
  // For UDP the kernel takes the ends the other way round: it finds the socket that a reply would reach.
  const [source, destination] = peer.transport === 'udp' ? [remote, local] : [local, remote];
  const [found] = query(diag, 0, encodeRequest(peer.transport, family, source, destination)) ?? [];
  // Failing an exact match the kernel offers a listener on that port, which has no far end.
  if (found && (peer.transport === 'udp' || found.remotePort !== 0)) return found.inode === 0 ? undefined : found;

  // A redirected socket believes that it talks to another address, so only its own port can find it.
  const [ipv4, ipv6 = []] = [AF_INET, AF_INET6].map((each) =>
    query(diag, NLM_F_DUMP, encodeRequest(peer.transport, each, local, ANYWHERE)),
  );
  return ipv4 ? chooseEntry([...ipv4, ...ipv6], peer) : 'unsupported';
}

/** The TCP ports on which anything listens. Empty if the kernel cannot say. */
export function listeningPorts(diag: NetlinkSocket): number[] {
  const entries = [AF_INET, AF_INET6].flatMap(
    (family) => query(diag, NLM_F_DUMP, encodeRequest('tcp', family, ANYWHERE, ANYWHERE, 1 << TCP_LISTEN)) ?? [],
  );
  return [...new Set(entries.map(({ localPort }) => localPort))];
}

interface End {
  address: Buffer;
  port: number;
}

/** `struct inet_diag_req_v2` */
function encodeRequest(
  transport: Peer['transport'],
  family: number,
  source: End,
  destination: End,
  states = CLIENT_STATES,
): Buffer {
  const request = Buffer.allocUnsafe(REQUEST_BYTES).fill(0);
  request.writeUInt8(family, 0);
  request.writeUInt8(IP_PROTOCOL[transport], 1);
  request.writeInt32LE(states, 4);
  request.writeUInt16BE(source.port, 8);
  request.writeUInt16BE(destination.port, 10);
  request.set(source.address, 12);
  request.set(destination.address, 28);
  // No cookie: any socket with these addresses will do.
  return request.fill(0xff, 48);
}

/** `struct inet_diag_msg`. The entry keeps no reference to the payload. */
export function decodeEntry(payload: Buffer): SocketEntry | undefined {
  if (payload.length < REPLY_BYTES) return undefined;
  return {
    localPort: payload.readUInt16BE(4),
    remotePort: payload.readUInt16BE(6),
    localAddress: Buffer.from(payload.subarray(8, payload[0] === AF_INET ? 12 : 24)),
    uid: payload.readUInt32LE(64),
    inode: payload.readUInt32LE(68),
  };
}

/** Returns nothing if the kernel reports an error. A dump that matches no socket is empty, which is no error. */
function query(diag: NetlinkSocket, flags: number, request: Buffer): SocketEntry[] | undefined {
  const entries = diag.ask(SOCK_DIAG_BY_FAMILY, flags, request, decodeEntry);
  return typeof entries === 'number' ? undefined : entries;
}
