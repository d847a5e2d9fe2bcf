import assert from 'node:assert/strict';
import { isIP } from 'node:net';
import { decodeOriginal } from '../../linux/netlink/conntrack.ts';
import {
  decodeMessages,
  encodeAttribute,
  encodeMessage,
  encodeNested,
  NLMSG_ERROR,
  reportedError,
} from '../../linux/netlink/message.ts';
import { decodeLoggedPacket } from '../../linux/netlink/nflog.ts';
import { decodeElements } from '../../linux/netlink/nft-set.ts';
import { decodeEntry } from '../../linux/netlink/sock-diag.ts';
import type { Target } from './fuzz.ts';

const LOGGED_PACKET = 0x400;
const PACKET_ATTRIBUTE = 9;
const SOCKET_ENTRY = 20;
const FLOW = 0x100;
const SET_ELEMENTS = 0xa0c;

const message = (type: number, ...parts: Buffer[]) =>
  encodeMessage({ type, flags: 0, sequence: 1, payload: Buffer.concat(parts) });
const attribute = (type: number, hex: string) => encodeAttribute(type, Buffer.from(hex.replaceAll(' ', ''), 'hex'));
const logged = (hex: string) => message(LOGGED_PACKET, Buffer.alloc(4), attribute(PACKET_ATTRIBUTE, hex));
const flow = (...addresses: Buffer[]) =>
  message(
    FLOW,
    encodeNested(1, encodeNested(1, ...addresses), encodeNested(2, attribute(2, 'c000'), attribute(3, '01bb'))),
  );
const counted = (key: string, packets: string) =>
  encodeNested(1, encodeNested(1, attribute(1, key)), encodeNested(7, encodeNested(2, attribute(2, packets))));
const IPV6_ADDRESS = '20010db8000000000000000000000007';

/** The kernel frames these messages, but the sandboxed command writes the packets inside them. */
export const netlink: Target = {
  name: 'netlink',
  samples: [
    logged('4500001c 00000000 40110000 c6336401 c6336407 c0000035 00080000'),
    logged(`60000000 00100040 ${IPV6_ADDRESS} ${IPV6_ADDRESS} 1100000000000000 c00001bb 00080000`),
    Buffer.concat([message(SOCKET_ENTRY, Buffer.alloc(72, 2)), message(NLMSG_ERROR, Buffer.alloc(4, 0xff))]),
    flow(attribute(1, 'c6336401'), attribute(2, 'c6336407')),
    flow(attribute(3, IPV6_ADDRESS), attribute(4, IPV6_ADDRESS)),
    message(SET_ELEMENTS, encodeNested(3, counted('c6336407 11000000 01bb0000', '00000000 000000c0'))),
  ],
  check(input) {
    const messages = decodeMessages(input);
    assert.ok(messages.reduce((sum, { payload }) => sum + 16 + payload.length, 0) <= input.length, 'messages overlap');
    let outcome = messages.length > 0 ? 'framed' : 'no message';
    for (const each of messages) {
      assert.ok(reportedError(each) <= 0);
      if (decodeEntry(each.payload)) outcome = 'socket';
      if (decodeElements(each.payload).length > 0) outcome = 'counters';
      const peer = decodeOriginal(each.payload, 'tcp');
      if (peer) {
        assert.ok(isIP(peer.localAddress) && isIP(peer.remoteAddress), 'a flow has no address');
        outcome = 'flow';
      }
      const packet = decodeLoggedPacket(each);
      if (!packet) continue;
      assert.ok(isIP(packet.source) && isIP(packet.destination), 'a packet has no address');
      outcome = `IPv${isIP(packet.destination)} packet${packet.destinationPort === undefined ? '' : ' with ports'}`;
    }
    return outcome;
  },
};
