// NFLOG: the kernel's copy of each packet that a rule logs.
import { decodeIpPacket, type IpPacket } from '../ip-packet.ts';
import { libc } from '../libc.ts';
import { SOL_SOCKET, trySetOption } from '../sockets.ts';
import { decodeAttributes, encodeAttribute, type NetlinkMessage } from './message.ts';
import { askNetfilter, bigEndian, NETFILTER_HEADER_BYTES } from './netfilter.ts';
import type { NetlinkSocket } from './socket.ts';

const NFULNL_MSG_PACKET = 0x400;
const NFULNL_MSG_CONFIG = 0x401;
const CONFIG = { command: 1, mode: 2, queueThreshold: 5 };
const COMMAND_BIND = 1;
const COPY_PACKET = 2;
const NFULA_PAYLOAD = 9;

const SO_RCVBUF = 8;
const SO_RCVBUFFORCE = 33;
const SO_MEMINFO = 55;
const MEMINFO_DROPS = 8;
const SOL_NETLINK = 270;
const NETLINK_NO_ENOBUFS = 5;

/** Enough for the addresses and ports behind any ordinary run of options. */
const COPIED_BYTES = 128;
/** Room for some thousands of packets. Without privilege the kernel lowers it to `net.core.rmem_max`. */
const QUEUE_BYTES = 4 * 1024 * 1024;

/** Fails with EPERM without CAP_NET_ADMIN, or where another socket has the group. */
export function subscribeToLog(socket: NetlinkSocket, group: number): void {
  if (!trySetOption(socket.fd, SOL_SOCKET, SO_RCVBUFFORCE, QUEUE_BYTES)) {
    trySetOption(socket.fd, SOL_SOCKET, SO_RCVBUF, QUEUE_BYTES);
  }
  trySetOption(socket.fd, SOL_NETLINK, NETLINK_NO_ENOBUFS, 1);
  askNetfilter(socket, {
    type: NFULNL_MSG_CONFIG,
    resource: group,
    attributes: [
      encodeAttribute(CONFIG.command, Buffer.of(COMMAND_BIND)),
      encodeAttribute(CONFIG.mode, Buffer.concat([bigEndian(COPIED_BYTES, 4), Buffer.of(COPY_PACKET, 0)])),
      // One packet to a datagram: each is seen while its sender may still live, and each lost datagram is one packet.
      encodeAttribute(CONFIG.queueThreshold, bigEndian(1, 4)),
    ],
  });
}

/** Returns nothing for any other kind of message. Never throws. */
export function decodeLoggedPacket({ type, payload }: NetlinkMessage): IpPacket | undefined {
  if (type !== NFULNL_MSG_PACKET) return undefined;
  const packet = decodeAttributes(payload, NETFILTER_HEADER_BYTES).get(NFULA_PAYLOAD);
  return packet && decodeIpPacket(packet);
}

/** How many packets have found the socket's queue full since it was opened. */
export function packetsNotLogged(socket: NetlinkSocket): number {
  const figures = new Uint32Array(MEMINFO_DROPS + 1);
  libc('getsockopt', socket.fd, SOL_SOCKET, SO_MEMINFO, figures, Uint32Array.of(figures.byteLength));
  return figures[MEMINFO_DROPS] ?? 0;
}
