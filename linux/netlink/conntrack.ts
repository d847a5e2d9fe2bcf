import { errorCode } from '../../core/errors.ts';
import type { Peer } from '../../core/peer.ts';
import { IP_PROTOCOL } from '../ip-packet.ts';
import { AF_INET, AF_INET6, addressText } from '../socket-address.ts';
import { addressBytes } from '../socket-entry.ts';
import { encodeAttribute, encodeNested, nestedAttribute } from './message.ts';
import { askNetfilter, bigEndian } from './netfilter.ts';
import type { NetlinkSocket } from './socket.ts';

const IPCTNL_MSG_CT_GET = 0x101;
const TUPLE = { original: 1, reply: 2 };
const TUPLE_IP = 1;
const TUPLE_PROTO = 2;
const IPV4 = { family: AF_INET, source: 1, destination: 2 };
const IPV6 = { family: AF_INET6, source: 3, destination: 4 };
const PROTO = { number: 1, sourcePort: 2, destinationPort: 3 };

/**
 * Undoes address translation: from a client as a listener sees it, to the client as it sees itself. That gives the
 * original destination, and also its own port, which a redirect changes when two flows would otherwise collide.
 */
export function beforeTranslation(socket: NetlinkSocket, seen: Peer): Peer | undefined {
  const ip = seen.localAddress.includes(':') ? IPV6 : IPV4;
  const replyTuple = encodeNested(
    TUPLE.reply,
    encodeNested(
      TUPLE_IP,
      encodeAttribute(ip.source, addressBytes(seen.remoteAddress)),
      encodeAttribute(ip.destination, addressBytes(seen.localAddress)),
    ),
    encodeNested(
      TUPLE_PROTO,
      encodeAttribute(PROTO.number, Buffer.of(IP_PROTOCOL[seen.transport])),
      encodeAttribute(PROTO.sourcePort, bigEndian(seen.remotePort, 2)),
      encodeAttribute(PROTO.destinationPort, bigEndian(seen.localPort, 2)),
    ),
  );
  let flow: Buffer | undefined;
  try {
    [flow] = askNetfilter(socket, { type: IPCTNL_MSG_CT_GET, family: ip.family, attributes: [replyTuple] });
  } catch (error) {
    if (errorCode(error) !== 'ENOENT') throw error;
  }
  return flow && decodeOriginal(flow, seen.transport);
}

/** A flow as its client sent it. */
export function decodeOriginal(flow: Buffer, transport: Peer['transport']): Peer | undefined {
  const original = nestedAttribute(flow, TUPLE.original);
  const address = (end: 'source' | 'destination'): string | undefined => {
    const bytes = nestedAttribute(original, TUPLE_IP, IPV4[end]) ?? nestedAttribute(original, TUPLE_IP, IPV6[end]);
    return bytes?.length === 4 || bytes?.length === 16 ? addressText(bytes) : undefined;
  };
  const port = (type: number): number | undefined => {
    const bytes = nestedAttribute(original, TUPLE_PROTO, type);
    return bytes?.length === 2 ? bytes.readUInt16BE() : undefined;
  };
  const [localAddress, localPort] = [address('source'), port(PROTO.sourcePort)];
  const [remoteAddress, remotePort] = [address('destination'), port(PROTO.destinationPort)];
  if (!localAddress || !remoteAddress || localPort === undefined || remotePort === undefined) return undefined;
  return { transport, localAddress, localPort, remoteAddress, remotePort };
}
