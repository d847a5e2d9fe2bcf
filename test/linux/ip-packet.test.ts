import { isIP } from 'node:net';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { decodeIpPacket } from '../../linux/ip-packet.ts';
import { encodeAttribute } from '../../linux/netlink/message.ts';
import { decodeLoggedPacket } from '../../linux/netlink/nflog.ts';
import { addressBytes } from '../../linux/socket-entry.ts';

const hex = (text: string) => Buffer.from(text.replaceAll(' ', ''), 'hex');
const ports = hex('9c40 01bb');
const ipv4 = (first: string, protocol: string, ...rest: Buffer[]) =>
  Buffer.concat([hex(`${first}00 0000 0000 0000 40${protocol} 0000 cb007102 c6336407`), ...rest]);
const ipv6 = (next: string, ...rest: Buffer[]) =>
  Buffer.concat([hex(`6000 0000 0000 ${next}40`), addressBytes('2001:db8::1'), addressBytes('2001:db8::7'), ...rest]);

test.each([
  ['UDP', ipv4('45', '11', ports), { protocol: 17, destination: '198.51.100.7', destinationPort: 443 }],
  ['IPv4 options', ipv4('46', '06', hex('01010101'), ports), { protocol: 6, sourcePort: 40_000 }],
  ['ICMP', ipv4('45', '01', ports), { protocol: 1, destinationPort: undefined }],
  ['a cut transport header', ipv4('45', '11', hex('9c40')), { protocol: 17, sourcePort: undefined }],
  ['IPv6', ipv6('11', ports), { source: '2001:db8::1', destination: '2001:db8::7', destinationPort: 443 }],
  ['IPv6 options', ipv6('00', hex('1100 0000 0000 0000'), ports), { protocol: 17, destinationPort: 443 }],
])('reads %s', (_, bytes, expected) => {
  expect(decodeIpPacket(bytes)).toMatchObject(expected);
});

test('any logged bytes give a packet with two addresses, or nothing', () => {
  const packets = fc.tuple(fc.constantFrom(0x40, 0x45, 0x4f, 0x60, 0), fc.uint8Array({ maxLength: 128, size: 'max' }));
  fc.assert(
    fc.property(packets, ([first, rest]) => {
      const payload = Buffer.concat([Buffer.alloc(4), encodeAttribute(9, Buffer.of(first, ...rest))]);
      const packet = decodeLoggedPacket({ type: 0x400, flags: 0, sequence: 0, payload });
      const headerBytes = { 4: 20, 6: 40 }[first >> 4] ?? Number.POSITIVE_INFINITY;
      expect(packet !== undefined).toBe(1 + rest.length >= headerBytes);
      if (packet) expect([isIP(packet.source), isIP(packet.destination)]).toEqual([first >> 4, first >> 4]);
    }),
    { seed: 4, numRuns: 2000 },
  );
});
