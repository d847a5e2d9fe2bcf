// The parts of the DNS wire format (RFC 1035, 6891) that the stub and the upstream client both need.

export const HEADER_BYTES = 12;
export const CLASS_IN = 1;
/** Fits one packet on any path, so that no answer depends on fragments (DNS Flag Day 2020). */
export const EDNS_PAYLOAD_BYTES = 1232;
/** The top bits of a two-byte pointer to a name earlier in the message. */
export const POINTER = 0xc000;

export const FLAG = {
  response: 0x8000,
  opcode: 0x7800,
  truncated: 0x0200,
  recursionDesired: 0x0100,
  recursionAvailable: 0x0080,
  checkingDisabled: 0x0010,
  rcode: 0x000f,
} as const;

export const RCODE = {
  noError: 0,
  formatError: 1,
  serverFailure: 2,
  noSuchName: 3,
  notImplemented: 4,
  refused: 5,
  badVersion: 16,
} as const;

export const TYPE = {
  A: 1,
  NS: 2,
  CNAME: 5,
  SOA: 6,
  NULL: 10,
  PTR: 12,
  MX: 15,
  TXT: 16,
  AAAA: 28,
  SRV: 33,
  NAPTR: 35,
  OPT: 41,
  DS: 43,
  SSHFP: 44,
  DNSKEY: 48,
  TLSA: 52,
  SVCB: 64,
  HTTPS: 65,
  IXFR: 251,
  AXFR: 252,
  ANY: 255,
  CAA: 257,
} as const;

const TYPE_NAMES = new Map<number, string>(Object.entries(TYPE).map(([name, type]) => [type, name]));

export function typeName(type: number): string {
  return TYPE_NAMES.get(type) ?? `TYPE${type}`;
}

/** Over TCP each message follows its length. */
export function framed(message: Buffer): Buffer {
  const frame = Buffer.allocUnsafe(2 + message.length);
  frame.writeUInt16BE(message.length);
  frame.set(message, 2);
  return frame;
}

/** Cuts a TCP stream into messages, wherever its chunks happen to end. */
export class FrameReader {
  #unread: Buffer = Buffer.alloc(0);

  get unreadBytes(): number {
    return this.#unread.length;
  }

  push(chunk: Buffer): void {
    this.#unread = this.#unread.length === 0 ? chunk : Buffer.concat([this.#unread, chunk]);
  }

  next(): Buffer | undefined {
    if (this.#unread.length < 2) return undefined;
    const end = 2 + this.#unread.readUInt16BE(0);
    if (this.#unread.length < end) return undefined;
    const message = this.#unread.subarray(2, end);
    this.#unread = this.#unread.subarray(end);
    return message;
  }
}
