// `struct sockaddr_in` and `struct sockaddr_in6`.
import ipaddr from 'ipaddr.js';
import { LRUCache } from 'lru-cache';
import type { Endpoint } from '../core/endpoint.ts';

export const AF_INET = 2;
export const AF_INET6 = 10;
export const SOCKET_ADDRESS_BYTES = { 4: 16, 6: 28 };

const PORT_AT = 2;
const IPV4_AT = 4;
const IPV6_AT = 8;

/** Every dial, and every search for a socket, needs the same few addresses. */
const parsedAddresses = new LRUCache<string, Buffer>({
  max: 256,
  memoMethod: (address) => Buffer.from(ipaddr.parse(address.replace(/%.*/, '')).toByteArray()),
});

/** Four or sixteen bytes, in network order. They are shared, and must not be changed. */
export function encodeAddress(address: string): Buffer {
  return parsedAddresses.get(address) ?? parsedAddresses.memo(address);
}

export function encodeSocketAddress({ address, port }: Endpoint): Buffer {
  const isIpv6 = address.includes(':');
  const bytes = Buffer.allocUnsafe(SOCKET_ADDRESS_BYTES[isIpv6 ? 6 : 4]).fill(0);
  bytes.writeUInt16LE(isIpv6 ? AF_INET6 : AF_INET, 0);
  bytes.writeUInt16BE(port, PORT_AT);
  bytes.set(encodeAddress(address), isIpv6 ? IPV6_AT : IPV4_AT);
  return bytes;
}

export function familyOf(socketAddress: Buffer): number {
  return socketAddress.readUInt16LE(0);
}

/** IPv4 that came mapped into IPv6 is given as IPv4. */
export function decodeSocketAddress(bytes: Buffer): Endpoint {
  const port = bytes.readUInt16BE(PORT_AT);
  if (familyOf(bytes) === AF_INET) {
    const at = IPV4_AT;
    return { address: `${bytes[at]}.${bytes[at + 1]}.${bytes[at + 2]}.${bytes[at + 3]}`, port };
  }
  const ipv6 = new ipaddr.IPv6([...bytes.subarray(IPV6_AT, IPV6_AT + 16)]);
  return { address: String(ipv6.isIPv4MappedAddress() ? ipv6.toIPv4Address() : ipv6), port };
}

/** The text of an IP address of 4 or 16 bytes. */
export function addressText(bytes: Buffer): string {
  return bytes.length === 4 ? bytes.join('.') : ipaddr.fromByteArray([...bytes]).toString();
}
