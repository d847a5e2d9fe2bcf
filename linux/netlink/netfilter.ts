// What the netfilter subsystems have in common on a netlink socket. Their attribute values are big-endian.
import ipaddr from 'ipaddr.js';
import { systemError } from '../libc.ts';
import { NLM_F_ACK, NLM_F_DUMP, NLMSG_DONE, NLMSG_ERROR, reportedError } from './message.ts';
import type { NetlinkSocket } from './socket.ts';

/** `struct nfgenmsg`, which comes before the attributes of every message. */
export const NETFILTER_HEADER_BYTES = 4;

interface NetfilterRequest {
  /** The subsystem in the high byte, its message in the low. */
  type: number;
  family?: number;
  resource?: number;
  attributes: Buffer[];
  dump?: boolean;
}

/** Sends a request and yields the attributes of each reply, or throws the kernel's error. */
export function askNetfilter(socket: NetlinkSocket, request: NetfilterRequest): Buffer[] {
  const header = Buffer.concat([Buffer.of(request.family ?? 0, 0), bigEndian(request.resource ?? 0, 2)]);
  const flags = request.dump ? NLM_F_DUMP : NLM_F_ACK;
  const sequence = socket.request(request.type, flags, Buffer.concat([header, ...request.attributes]));
  const replies: Buffer[] = [];
  for (let messages = socket.receive(); messages.length > 0; messages = socket.receive()) {
    for (const message of messages) {
      if (message.sequence !== sequence) continue;
      if (reportedError(message)) throw systemError('a netfilter request', reportedError(message));
      if (message.type === NLMSG_ERROR || message.type === NLMSG_DONE) return replies;
      replies.push(Buffer.from(message.payload.subarray(NETFILTER_HEADER_BYTES)));
    }
  }
  return replies;
}

export function bigEndian(value: number, length: number): Buffer {
  const bytes = Buffer.alloc(length);
  bytes.writeUIntBE(value, 0, length);
  return bytes;
}

/** Of 4 or 16 bytes. */
export function addressText(bytes: Buffer): string {
  return bytes.length === 4 ? bytes.join('.') : ipaddr.fromByteArray([...bytes]).toString();
}
