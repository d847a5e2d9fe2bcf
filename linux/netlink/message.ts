// Netlink framing: bytes to values and back. Headers are in host order, which is little-endian on x64 and arm64.

export const NLMSG_ERROR = 2;
export const NLMSG_DONE = 3;

export const NLM_F_REQUEST = 0x1;
export const NLM_F_ACK = 0x4;
export const NLM_F_DUMP = 0x300;

const MESSAGE_HEADER_BYTES = 16;
const ATTRIBUTE_HEADER_BYTES = 4;
/** The top two bits of an attribute's type only say how its value is laid out. */
const ATTRIBUTE_TYPE_MASK = 0x3fff;
const NLA_F_NESTED = 0x8000;

export interface NetlinkMessage {
  type: number;
  flags: number;
  sequence: number;
  payload: Buffer;
}

const aligned = (length: number): number => Math.ceil(length / 4) * 4;

export function encodeMessage({ type, flags, sequence, payload }: NetlinkMessage): Buffer {
  const length = MESSAGE_HEADER_BYTES + payload.length;
  const bytes = Buffer.allocUnsafe(aligned(length)).fill(0);
  bytes.writeUInt32LE(length, 0);
  bytes.writeUInt16LE(type, 4);
  bytes.writeUInt16LE(flags, 6);
  bytes.writeUInt32LE(sequence, 8);
  bytes.set(payload, MESSAGE_HEADER_BYTES);
  return bytes;
}

/** The whole messages at the start of a datagram. Payloads are views of it. Never throws. */
export function decodeMessages(datagram: Buffer): NetlinkMessage[] {
  const messages: NetlinkMessage[] = [];
  for (let offset = 0; offset + MESSAGE_HEADER_BYTES <= datagram.length; ) {
    const length = datagram.readUInt32LE(offset);
    if (length < MESSAGE_HEADER_BYTES || offset + length > datagram.length) break;
    messages.push({
      type: datagram.readUInt16LE(offset + 4),
      flags: datagram.readUInt16LE(offset + 6),
      sequence: datagram.readUInt32LE(offset + 8),
      payload: datagram.subarray(offset + MESSAGE_HEADER_BYTES, offset + length),
    });
    offset += aligned(length);
  }
  return messages;
}

/** The negated errno that a message reports: 0 for an acknowledgement, a whole dump and every other kind of message. */
export function reportedError({ type, payload }: NetlinkMessage): number {
  return (type === NLMSG_ERROR || type === NLMSG_DONE) && payload.length >= 4 ? Math.min(payload.readInt32LE(0), 0) : 0;
}

export function encodeAttribute(type: number, value: Uint8Array): Buffer {
  const length = ATTRIBUTE_HEADER_BYTES + value.length;
  const bytes = Buffer.alloc(aligned(length));
  bytes.writeUInt16LE(length, 0);
  bytes.writeUInt16LE(type, 2);
  bytes.set(value, ATTRIBUTE_HEADER_BYTES);
  return bytes;
}

export function encodeNested(type: number, ...attributes: Buffer[]): Buffer {
  return encodeAttribute(type | NLA_F_NESTED, Buffer.concat(attributes));
}

/** The whole attributes from `start` on, in order. Values are views of `bytes`. Never throws. */
export function listAttributes(bytes: Buffer, start = 0): [type: number, value: Buffer][] {
  const attributes: [number, Buffer][] = [];
  for (let offset = start; offset + ATTRIBUTE_HEADER_BYTES <= bytes.length; ) {
    const length = bytes.readUInt16LE(offset);
    if (length < ATTRIBUTE_HEADER_BYTES || offset + length > bytes.length) break;
    const type = bytes.readUInt16LE(offset + 2) & ATTRIBUTE_TYPE_MASK;
    attributes.push([type, bytes.subarray(offset + ATTRIBUTE_HEADER_BYTES, offset + length)]);
    offset += aligned(length);
  }
  return attributes;
}

export function decodeAttributes(bytes: Buffer, start = 0): Map<number, Buffer> {
  return new Map(listAttributes(bytes, start));
}

/** The value at the end of a path of nested attribute types. */
export function nestedAttribute(bytes: Buffer | undefined, ...path: number[]): Buffer | undefined {
  return path.reduce((outer, type) => outer && decodeAttributes(outer).get(type), bytes);
}
