import { encodeAttribute, listAttributes, nestedAttribute } from './message.ts';
import { askNetfilter } from './netfilter.ts';
import type { NetlinkSocket } from './socket.ts';

const NFT_MSG_GETSETELEM = 0xa0d;
const NFPROTO_INET = 1;
const LIST = { table: 1, set: 2, elements: 3 };
const KEY = [1, 1];
/** The element's expression, that expression's data, and the counter's packets. */
const PACKETS = [7, 2, 2];

const name = (type: number, text: string): Buffer => encodeAttribute(type, Buffer.from(`${text}\0`));

export interface CountedElement {
  /** Its fields are padded to 4 bytes. */
  key: Buffer;
  packets: number;
}

/** The elements of a set in an `inet` table, each of which holds a counter. */
export function readCountingSet(socket: NetlinkSocket, table: string, set: string): CountedElement[] {
  const attributes = [name(LIST.table, table), name(LIST.set, set)];
  const replies = askNetfilter(socket, { type: NFT_MSG_GETSETELEM, family: NFPROTO_INET, attributes, dump: true });
  return replies.flatMap(decodeElements);
}

export function decodeElements(reply: Buffer): CountedElement[] {
  return listAttributes(nestedAttribute(reply, LIST.elements) ?? Buffer.alloc(0)).flatMap(([, element]) => {
    const key = nestedAttribute(element, ...KEY);
    const packets = nestedAttribute(element, ...PACKETS);
    return key && packets?.length === 8 ? { key, packets: Number(packets.readBigUInt64BE()) } : [];
  });
}
