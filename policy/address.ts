import ipaddr from 'ipaddr.js';
import { LRUCache } from 'lru-cache';

/** Four bytes or sixteen. */
export type AddressBytes = readonly number[];

export interface AddressRange {
  /** The first address. */
  readonly bytes: AddressBytes;
  readonly prefix: number;
}

/** Far more addresses than an agent talks to; a flood of new ones only costs their parsing. */
const recentlyParsed = new LRUCache<string, AddressBytes>({
  max: 4096,
  memoMethod: (text) => ipaddr.parse(text).toByteArray(),
});

/** The bytes of a canonical address. */
export function addressBytes(text: string): AddressBytes {
  return recentlyParsed.get(text) ?? recentlyParsed.memo(text);
}

/** The range of this size around an address. */
export function rangeAround(bytes: AddressBytes, prefix: number): AddressRange {
  const mask = (index: number) => 0xff00 >> Math.min(8, Math.max(0, prefix - index * 8));
  return { bytes: bytes.map((byte, index) => byte & mask(index)), prefix };
}

/** Reads a canonical address, or a range written `ADDRESS/PREFIX` that is known to be well formed. */
export function rangeOf(text: string): AddressRange {
  const [address = '', prefix] = text.split('/');
  const bytes = addressBytes(address);
  return { bytes, prefix: prefix === undefined ? bytes.length * 8 : Number(prefix) };
}

export function formatRange({ bytes, prefix }: AddressRange): string {
  return `${ipaddr.fromByteArray([...bytes])}/${prefix}`;
}
