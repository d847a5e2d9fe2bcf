import fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  decodeAttributes,
  decodeMessages,
  encodeAttribute,
  encodeMessage,
  NLM_F_ACK,
} from '../../../linux/netlink/message.ts';
import { NETLINK_SOCK_DIAG, NetlinkSocket } from '../../../linux/netlink/socket.ts';

const seeded = { seed: 16, numRuns: 500 };
const bytes = fc.uint8Array({ maxLength: 80 }).map((array) => Buffer.from(array));
const message = fc.record(
  { type: fc.nat(0xffff), flags: fc.nat(0xffff), sequence: fc.nat(), payload: bytes },
  { noNullPrototype: true },
);

test('messages survive a round trip, and a cut datagram yields only the whole ones', () => {
  fc.assert(
    fc.property(fc.array(message), fc.nat(), (messages, cut) => {
      const datagram = Buffer.concat(messages.map(encodeMessage));
      expect(decodeMessages(datagram)).toEqual(messages);
      const whole = decodeMessages(datagram.subarray(0, cut % (datagram.length + 1)));
      expect(whole).toEqual(messages.slice(0, whole.length));
    }),
    seeded,
  );
});

test('attributes survive a round trip, whatever their layout bits', () => {
  fc.assert(
    fc.property(fc.array(fc.tuple(fc.nat(0x3fff), bytes)), (pairs) => {
      const encoded = Buffer.concat(pairs.map(([type, value]) => encodeAttribute(type | 0x8000, value)));
      expect(decodeAttributes(encoded)).toEqual(new Map(pairs));
    }),
    seeded,
  );
});

test('a length of zero ends decoding instead of looping', () => {
  expect(decodeMessages(Buffer.alloc(64))).toEqual([]);
  expect(decodeAttributes(Buffer.alloc(64)).size).toBe(0);
});

test.runIf(process.platform === 'linux')("the kernel's answer is there as soon as a request returns", () => {
  const socket = NetlinkSocket.open(NETLINK_SOCK_DIAG);
  expect(socket.receive()).toEqual([]);
  expect(socket.ask(999, NLM_F_ACK, Buffer.alloc(4), (payload) => payload)).toBe(-22);
  socket.close();
});
