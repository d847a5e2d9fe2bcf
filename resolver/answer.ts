import { encode, type Answer as ResourceRecord } from 'dns-packet';
import { type Host, parseHost } from '../policy/host.ts';
import { HEADER_BYTES, POINTER, TYPE } from './wire.ts';

/** What is known about one name and type, ready to be copied into a reply. */
export interface Answer {
  /** False for NXDOMAIN. */
  readonly exists: boolean;
  /** True where no record has the type asked for, though there may be aliases. */
  readonly empty: boolean;
  /** The answer section, with owner names compressed against a question for this name. */
  readonly section: Buffer;
  /** Where each record ends in `section`. */
  readonly recordEnds: readonly number[];
  readonly addresses: readonly Host[];
  /** On the resolver's clock, in milliseconds. */
  readonly expiresAt: number;
}

/** Every record of a section starts with a pointer, a type and a class. */
export const TTL_OFFSET = 6;
const DATA_OFFSET = 12;

interface AnswerParts {
  name: string;
  type: number;
  exists: boolean;
  /** The aliases in the order in which they lead on from the name, then the records of the last one. */
  records: readonly ResourceRecord[];
  expiresAt: number;
}

export function buildAnswer({ name, type, exists, records, expiresAt }: AnswerParts): Answer {
  const sectionStart = HEADER_BYTES + name.length + 2 + 4;
  const encoded: Buffer[] = [];
  const recordEnds: number[] = [];
  const addresses: Host[] = [];
  let owner = HEADER_BYTES;
  let length = 0;
  for (const record of records) {
    // dns-packet never compresses. Encoded under the root, a record has a one-byte name for a pointer to replace.
    const bytes = encode({ answers: [{ ...record, name: '.' }] }).subarray(HEADER_BYTES - 1);
    bytes.writeUInt16BE(POINTER | owner);
    if (record.type === 'CNAME') owner = sectionStart + length + DATA_OFFSET;
    const address = record.type === 'A' || record.type === 'AAAA' ? parseHost(record.data) : undefined;
    if (address) addresses.push(address);
    length += bytes.length;
    encoded.push(bytes);
    recordEnds.push(length);
  }
  // Not from Node's shared pool, where one long-lived answer would keep 8 KB alive.
  const section = Buffer.alloc(length, Buffer.concat(encoded));
  const last = records.at(-1);
  const empty = !last || (last.type === 'CNAME' && type !== TYPE.CNAME);
  return { exists, empty, section, recordEnds, addresses, expiresAt };
}
