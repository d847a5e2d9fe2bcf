import { addressText } from './socket-address.ts';

export const IP_PROTOCOL = { icmp: 1, tcp: 6, udp: 17, icmpv6: 58 } as const;

/** Hop-by-hop options, routing and destination options: the extension headers that a sender's own stack adds. */
const IPV6_EXTENSIONS = new Set([0, 43, 60]);

export interface IpPacket {
  protocol: number;
  source: string;
  destination: string;
  /** TCP and UDP only. */
  sourcePort?: number;
  destinationPort?: number;
}

export function protocolName(protocol: number): string {
  return Object.entries(IP_PROTOCOL).find(([, number]) => number === protocol)?.[0] ?? String(protocol);
}

/** Reads the head of an IPv4 or IPv6 packet, which may be cut short. Never throws. */
export function decodeIpPacket(bytes: Buffer): IpPacket | undefined {
  const version = (bytes[0] ?? 0) >> 4;
  if (version === 4 && bytes.length >= 20) {
    const transport = bytes.subarray((bytes.readUInt8(0) & 0xf) * 4);
    return packet(bytes.readUInt8(9), bytes.subarray(12, 16), bytes.subarray(16, 20), transport);
  }
  if (version !== 6 || bytes.length < 40) return undefined;
  let protocol = bytes.readUInt8(6);
  let rest = bytes.subarray(40);
  while (IPV6_EXTENSIONS.has(protocol) && rest.length >= 2) {
    protocol = rest.readUInt8(0);
    rest = rest.subarray((rest.readUInt8(1) + 1) * 8);
  }
  return packet(protocol, bytes.subarray(8, 24), bytes.subarray(24, 40), rest);
}

function packet(protocol: number, source: Buffer, destination: Buffer, transport: Buffer): IpPacket {
  const hasPorts = (protocol === IP_PROTOCOL.tcp || protocol === IP_PROTOCOL.udp) && transport.length >= 4;
  return {
    protocol,
    source: addressText(source),
    destination: addressText(destination),
    sourcePort: hasPorts ? transport.readUInt16BE(0) : undefined,
    destinationPort: hasPorts ? transport.readUInt16BE(2) : undefined,
  };
}
