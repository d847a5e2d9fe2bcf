// What the netfilter subsystems have in common on a netlink socket. Their attribute values are big-endian.
import { systemError } from '../libc.ts';
import { NLM_F_ACK, NLM_F_DUMP } from './message.ts';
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
  const replies = socket.ask(request.type, flags, Buffer.concat([header, ...request.attributes]), (payload) =>
    Buffer.from(payload.subarray(NETFILTER_HEADER_BYTES)),
  );
  if (typeof replies === 'number') throw systemError('a netfilter request', replies);
  return replies;
}

export function bigEndian(value: number, length: number): Buffer {
  const bytes = Buffer.alloc(length);
  bytes.writeUIntBE(value, 0, length);
  return bytes;
}
