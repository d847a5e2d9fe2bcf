import { DNS_PORT, isLoopback } from '../core/endpoint.ts';
import type { Peer } from '../core/peer.ts';
import { encodeAddress } from './socket-address.ts';

/** One socket in the kernel's tables. Addresses are 4 or 16 bytes, in network order. */
export interface SocketEntry {
  localAddress: Buffer;
  localPort: number;
  remotePort: number;
  uid: number;
  /** Zero once no process holds the socket. */
  inode: number;
}

const MAPPED_PREFIX = Buffer.from('00000000000000000000ffff', 'hex');

/** Four bytes for IPv4, also where it came mapped into IPv6. The bytes are shared, and must not be changed. */
export function addressBytes(address: string): Buffer {
  const bytes = encodeAddress(address);
  const isMapped = bytes.length === 16 && MAPPED_PREFIX.equals(bytes.subarray(0, MAPPED_PREFIX.length));
  return isMapped ? bytes.subarray(MAPPED_PREFIX.length) : bytes;
}

/**
 * The entry of this peer's socket. Its far end may differ from the peer's: the socket may be unconnected, or a
 * firewall may have redirected it. If two entries match, the result is undefined.
 */
export function chooseEntry(entries: readonly SocketEntry[], peer: Peer): SocketEntry | undefined {
  const address = addressBytes(peer.localAddress);
  const mapped = Buffer.concat([MAPPED_PREFIX, address]);
  const isAtAddress = ({ localAddress, remotePort }: SocketEntry) =>
    localAddress.equals(address) ||
    localAddress.equals(mapped) ||
    localAddress.every((byte) => byte === 0) ||
    // A DNS query that the firewall sends to the stub is given a loopback source as well.
    (remotePort === DNS_PORT && isLoopback(peer.localAddress));
  const candidates = entries
    .filter(({ localPort, inode }) => localPort === peer.localPort && inode !== 0)
    .filter((entry) => isAtAddress(entry) && (peer.transport === 'udp' || entry.remotePort !== 0));
  const exact = candidates.filter(({ remotePort }) => remotePort === peer.remotePort);
  const best = exact.length > 0 ? exact : candidates;
  return best.length === 1 ? best[0] : undefined;
}
