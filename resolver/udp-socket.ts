import { createSocket, type Socket } from 'node:dgram';
import { isIPv6 } from 'node:net';

/** A socket of this address's family, for numeric addresses only: Node's own resolution would defer every send a tick. */
export function udpSocketFor(address: string): Socket {
  const family = isIPv6(address) ? 6 : 4;
  return createSocket({ type: `udp${family}`, lookup: (host, _options, done) => done(null, host, family) });
}
